-- Places 2 to 4 of sums that rise and fall, so that rows come back into the ranking.
CREATE TABLE t (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '3' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 't.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT part, total, place FROM (
  SELECT part, total, ROW_NUMBER() OVER (ORDER BY total DESC, part) AS place
  FROM (SELECT MOD(id, 9) AS part, SUM(v) AS total FROM t GROUP BY MOD(id, 9)))
WHERE place BETWEEN 2 AND 4;
