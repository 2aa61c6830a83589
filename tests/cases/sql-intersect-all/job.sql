CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT COUNT(*) AS n FROM sales GROUP BY shop, item INTERSECT ALL SELECT MOD(id, 4) FROM sales WHERE id < 7;
