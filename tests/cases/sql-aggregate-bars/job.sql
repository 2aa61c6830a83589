-- First and last go by time and skip nulls, also in windows that overlap and lie years apart.
CREATE TABLE trades (
  symbol STRING, price DECIMAL(8, 2), size INT, traded TIMESTAMP(3), WATERMARK FOR traded AS traded - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'trades.csv', 'format' = 'csv');

SELECT window_start, symbol, FIRST_VALUE(price) AS opened, MAX(price) AS high, MIN(price) AS low,
  LAST_VALUE(price) AS closed, PERCENTILE(price, 0.5) AS avg_median, COUNT(DISTINCT price, size) AS kinds
FROM TABLE(HOP(TABLE trades, DESCRIPTOR(traded), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE))
GROUP BY window_start, window_end, symbol;
