-- Each minute's open, high, low and close for each symbol, with its volume and its average price by volume.

CREATE TABLE trades (
  symbol STRING,
  price DECIMAL(10, 2),
  shares INT,
  traded TIMESTAMP(3),
  WATERMARK FOR traded AS traded - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'trades.csv', 'format' = 'csv');

SELECT window_start AS starts, symbol,
       FIRST_VALUE(price) AS `open`, MAX(price) AS high, MIN(price) AS low, LAST_VALUE(price) AS `close`,
       SUM(shares) AS volume, CAST(SUM(price * shares) / SUM(shares) AS DECIMAL(10, 2)) AS vwap
FROM TABLE(TUMBLE(TABLE trades, DESCRIPTOR(traded), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end, symbol;
