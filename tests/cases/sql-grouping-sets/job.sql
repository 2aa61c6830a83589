CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT shop, COALESCE(item, '?') AS what, GROUPING(shop, item) AS level, COUNT(item) AS named, SUM(n) AS total
FROM sales GROUP BY CUBE (shop, item)
UNION ALL SELECT shop, item, GROUPING(item), MOD(n, 2), SUM(n) FROM sales GROUP BY MOD(n, 2), ROLLUP (shop, item)
UNION ALL SELECT shop, item, 9, 9, SUM(n) FROM sales GROUP BY GROUPING SETS ((shop, item), item, ()) HAVING SUM(n) > 12;
