-- Writes the expected answers with DuckDB: duckdb < batch.sql

CREATE MACRO shown(t) AS strftime(t, '%Y-%m-%d %H:%M:%S.%g');

CREATE VIEW by_minute AS
SELECT date_trunc('minute', placed) AS starts, coalesce(level, 'unknown') AS level, count(*) AS orders,
       sum(amount::DECIMAL(10, 2)) AS revenue
FROM 'orders.csv' JOIN 'payments.csv' USING (order_id) LEFT JOIN 'users.csv' USING (user_id)
WHERE paid BETWEEN placed AND placed + INTERVAL 15 MINUTE
GROUP BY ALL;

COPY (SELECT shown(starts), level, orders, revenue FROM by_minute ORDER BY ALL) TO 'expected-minutes.csv' (HEADER false);

COPY (
  SELECT shown(date_trunc('hour', starts)) AS starts, level, sum(orders) AS orders, sum(revenue) AS revenue,
         max(revenue) AS best_minute
  FROM by_minute GROUP BY ALL ORDER BY ALL
) TO 'expected.csv';
