-- Infinities and NaN go through sums as they do through arithmetic.
CREATE TABLE shares (kind STRING, part DOUBLE, whole DOUBLE)
  WITH ('connector' = 'filesystem', 'path' = 'shares.csv', 'format' = 'csv');

SELECT kind, CAST(SUM(part / whole) AS STRING) AS total, CAST(AVG(part / whole) AS STRING) AS mean,
  CAST(STDDEV_POP(part / whole) AS STRING) AS spread
FROM shares GROUP BY kind;
