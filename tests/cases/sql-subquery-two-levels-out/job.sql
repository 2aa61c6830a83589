CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT id FROM sales a WHERE EXISTS (SELECT 1 FROM sales b WHERE EXISTS (SELECT 1 FROM sales c WHERE c.n = a.id));
