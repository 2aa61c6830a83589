-- The sum of an INT is an INT.
CREATE TABLE trades (
  symbol STRING, price DECIMAL(8, 2), size INT, traded TIMESTAMP(3), WATERMARK FOR traded AS traded - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'trades.csv', 'format' = 'csv');

SELECT symbol, SUM(size) AS shares FROM trades GROUP BY symbol;
