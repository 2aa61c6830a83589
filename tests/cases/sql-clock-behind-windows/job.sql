CREATE TABLE sales (id INT, shop STRING, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE shops (shop STRING, city STRING) WITH ('connector' = 'filesystem', 'path' = 'shops.csv', 'format' = 'csv');

CREATE VIEW totals AS
SELECT shop, SUM(n) AS total, PROCTIME() AS seen
FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, shop;

SELECT city, total FROM totals t JOIN shops FOR SYSTEM_TIME AS OF t.seen AS s ON t.shop = s.shop
QUALIFY ROW_NUMBER() OVER (PARTITION BY city ORDER BY seen DESC) = 1;
