CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT item FROM sales EXCEPT ALL SELECT item FROM sales WHERE id IN (1, 3, 5) EXCEPT ALL SELECT item FROM sales WHERE id = 2;
