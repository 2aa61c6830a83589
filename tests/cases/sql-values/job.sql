CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT id, label FROM sales JOIN (VALUES ('tea', 'drink'), ('jam', 'food')) AS kinds (item, label) USING (item)
UNION ALL SELECT 6 * 7, 'none';
