-- Writes the expected answer with DuckDB: duckdb < batch.sql

CREATE MACRO shown(t) AS strftime(t, '%Y-%m-%d %H:%M:%S.%g');

COPY (
  SELECT shown(date_trunc('minute', traded)) AS starts, symbol,
         arg_min(price, traded) AS open, max(price) AS high, min(price) AS low, arg_max(price, traded) AS close,
         sum(shares) AS volume, (sum(price * shares) / sum(shares))::DECIMAL(10, 2) AS vwap
  FROM read_csv('trades.csv', types = {'price': 'DECIMAL(10, 2)'}) GROUP BY ALL ORDER BY ALL
) TO 'expected.csv';
