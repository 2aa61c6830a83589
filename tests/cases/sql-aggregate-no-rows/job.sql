-- An aggregate without groups has one row, whatever its input.
CREATE TABLE trades (
  symbol STRING, price DECIMAL(8, 2), size INT, traded TIMESTAMP(3), WATERMARK FOR traded AS traded - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'trades.csv', 'format' = 'csv');

SELECT COUNT(*) AS n, SUM(size) AS shares, SUM0(size) AS shares0, LAST_VALUE(symbol) AS latest FROM trades;
