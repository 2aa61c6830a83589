-- A RANGE frame has all rows of its time, and a row exactly its length before.
CREATE TABLE t (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '3' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 't.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT id, COUNT(*) OVER w AS n, SUM(v) OVER w AS total, MIN(v) OVER w AS low, COUNT(DISTINCT v) OVER w AS kinds
FROM t WINDOW w AS (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL '2' SECOND PRECEDING AND CURRENT ROW);
