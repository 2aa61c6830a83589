CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT shop, item, SUM(n) AS total, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY SUM(n) DESC) AS place
FROM sales GROUP BY shop, item HAVING total > 2 QUALIFY place <= 2;
