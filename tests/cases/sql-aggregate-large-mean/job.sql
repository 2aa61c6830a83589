-- A variance loses no digits to a large mean, also when rows are taken back.
CREATE TABLE readings (sensor STRING, level DOUBLE, stamp BIGINT)
  WITH ('connector' = 'filesystem', 'path' = 'readings.csv', 'format' = 'csv');

SELECT VAR_SAMP(level) AS avg_spread, STDDEV_POP(stamp) AS deviation, VAR_POP(DISTINCT sign) AS of_signs
FROM (SELECT MIN(level) AS level, MAX(stamp) AS stamp, MAX(stamp) - 1700000000000000000 AS sign
      FROM readings GROUP BY sensor);
