-- Writes the expected answer with DuckDB: duckdb < batch.sql

CREATE MACRO shown(t) AS strftime(t, '%Y-%m-%d %H:%M:%S.%g');

COPY (
  SELECT account, shown(min(tried) OVER recent) AS since, shown(tried) AS tried
  FROM read_json('logins.jsonl', columns = {account: 'VARCHAR', ok: 'BOOLEAN', tried: 'TIMESTAMP'}) AS logins
  WHERE NOT ok
  WINDOW recent AS (PARTITION BY account ORDER BY logins.tried RANGE INTERVAL 10 MINUTE PRECEDING)
  QUALIFY count(*) OVER recent = 5
  ORDER BY 3
) TO 'expected.csv';
