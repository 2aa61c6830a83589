-- Paid orders by user level: each minute for a dashboard, and each hour from those minutes.

CREATE TABLE orders (
  order_id BIGINT,
  user_id STRING,
  amount DECIMAL(10, 2),
  placed TIMESTAMP(3),
  read_at AS PROCTIME(),
  WATERMARK FOR placed AS placed - INTERVAL '10' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv');

CREATE TABLE payments (
  order_id BIGINT,
  paid TIMESTAMP(3),
  WATERMARK FOR paid AS paid - INTERVAL '10' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'payments.csv', 'format' = 'csv');

CREATE TABLE users (user_id STRING, level STRING)
  WITH ('connector' = 'filesystem', 'path' = 'users.csv', 'format' = 'csv');

CREATE TABLE dashboard (starts TIMESTAMP(3), level STRING, orders BIGINT, revenue DECIMAL(18, 2))
  WITH ('connector' = 'filesystem', 'path' = 'minutes.csv', 'format' = 'csv');

-- An order counts if it is paid within a quarter of an hour.
CREATE VIEW paid_orders AS
SELECT o.placed, o.amount, COALESCE(u.level, 'unknown') AS level
FROM orders AS o
LEFT JOIN users FOR SYSTEM_TIME AS OF o.read_at AS u ON o.user_id = u.user_id
JOIN payments AS p ON o.order_id = p.order_id AND p.paid BETWEEN o.placed AND o.placed + INTERVAL '15' MINUTE;

CREATE VIEW by_minute AS
SELECT window_start AS starts, window_time AS closes, level, COUNT(*) AS orders, SUM(amount) AS revenue
FROM TABLE(TUMBLE(TABLE paid_orders, DESCRIPTOR(placed), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end, window_time, level;

INSERT INTO dashboard SELECT starts, level, orders, revenue FROM by_minute;

SELECT window_start AS starts, level, SUM(orders) AS orders, SUM(revenue) AS revenue, MAX(revenue) AS best_minute
FROM TABLE(TUMBLE(TABLE by_minute, DESCRIPTOR(closes), INTERVAL '1' HOUR))
GROUP BY window_start, window_end, level;
