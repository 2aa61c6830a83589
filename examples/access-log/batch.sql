-- Writes the expected answers with DuckDB: duckdb < batch.sql

CREATE MACRO shown(t) AS strftime(t, '%Y-%m-%d %H:%M:%S.%g');

CREATE VIEW requests AS
SELECT column0 AS visitor, strptime(column3, '[%d/%b/%Y:%H:%M:%S') AS seen,
       regexp_extract(column5, '/[^/? ]*') AS prefix, column6 AS status, column8 AS millis
FROM read_csv('access.log', delim = ' ', quote = '"', header = false);

COPY (
  WITH marked AS (
    SELECT *, seen > lag(seen) OVER (PARTITION BY visitor ORDER BY seen) + INTERVAL 30 MINUTE AS is_first FROM requests
  ), numbered AS (
    SELECT *, count(*) FILTER (is_first) OVER (PARTITION BY visitor ORDER BY seen) AS session FROM marked
  )
  SELECT visitor, shown(min(seen)), shown(max(seen) + INTERVAL 30 MINUTE), count(*), count(*) FILTER (status >= 400)
  FROM numbered GROUP BY visitor, session ORDER BY 3
) TO 'expected-sessions.csv' (HEADER false);

COPY (
  SELECT shown(date_trunc('hour', seen)) AS starts, prefix, count(*) AS requests,
         quantile_cont(millis, 0.95)::DECIMAL(8, 2) AS p95_millis
  FROM requests GROUP BY ALL ORDER BY ALL
) TO 'expected.csv';
