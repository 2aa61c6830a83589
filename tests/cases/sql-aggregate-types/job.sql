-- The types and the rounding of each aggregate, over integers, decimals and floats.
-- The answers are Flink 2.1's, but for one: it leaves the filter off the squares, and gives 14 as a's samp_filtered.
CREATE TABLE readings (
  sensor STRING, n INT, small SMALLINT, big BIGINT, price DECIMAL(8, 2), fine DECIMAL(12, 9), level FLOAT, tag STRING
) WITH ('connector' = 'filesystem', 'path' = 'readings.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT sensor,
  SUM(n) AS sum_n, SUM(DISTINCT n) AS sum_distinct, AVG(n) AS mean_n, AVG(DISTINCT n) AS mean_distinct,
  AVG(small) AS mean_small, AVG(big) FILTER (WHERE big < 100) AS mean_big,
  VAR_POP(n) AS pop_n, VARIANCE(n) AS samp_n, STDDEV_POP(n) AS dev_n, STDDEV(big) AS dev_big,
  VAR_POP(DISTINCT n) AS pop_distinct, VAR_SAMP(n) FILTER (WHERE n > 2) AS samp_filtered,
  SUM(price) AS sum_price, SUM(DISTINCT price) AS sum_prices, AVG(price) AS mean_price, AVG(fine) AS mean_fine,
  VAR_POP(price) AS pop_price, VAR_SAMP(price) AS samp_price, STDDEV_SAMP(price) AS dev_price,
  VAR_POP(fine) AS pop_fine, STDDEV_POP(fine) AS dev_fine,
  SUM(level) AS avg_sum_level, AVG(level) AS avg_level,
  COUNT(DISTINCT tag) FILTER (WHERE n > 2) AS tags,
  FIRST_VALUE(tag) AS first_tag, LAST_VALUE(tag) AS last_tag, LAST_VALUE(price) AS last_price,
  LISTAGG(tag) AS all_tags, LISTAGG(DISTINCT tag, ' / ') AS each_tag,
  PERCENTILE(n, 0.5) AS avg_median, PERCENTILE(price, 0.95) AS avg_p95
FROM readings
GROUP BY sensor;
