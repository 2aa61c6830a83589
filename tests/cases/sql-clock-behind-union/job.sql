CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT MAX(place) AS places
FROM (SELECT COUNT(*) OVER (ORDER BY PROCTIME() ROWS UNBOUNDED PRECEDING) AS place
      FROM (SELECT id FROM sales UNION ALL SELECT n FROM sales));
