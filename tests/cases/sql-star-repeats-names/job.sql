CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT * FROM (SELECT * FROM (SELECT id, n FROM sales) a JOIN (SELECT id, n FROM sales) b ON a.n = b.id) WHERE id0 < 3;
