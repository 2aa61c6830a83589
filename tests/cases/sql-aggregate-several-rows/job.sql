-- A subquery that stands for a value has one row.
CREATE TABLE trades (
  symbol STRING, price DECIMAL(8, 2), size INT, traded TIMESTAMP(3), WATERMARK FOR traded AS traded - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'trades.csv', 'format' = 'csv');

SELECT symbol FROM trades WHERE price = (SELECT price FROM trades WHERE symbol = 'B');
