-- Operators that two readings of a view share, and others that differ only in a limit or a frame.
CREATE TABLE t (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '3' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 't.csv', 'format' = 'csv', 'csv.null-literal' = '');

WITH ranked AS (SELECT id, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC, id) AS n FROM t),
  pairs AS (SELECT a.id, b.id AS n FROM t AS a JOIN t AS b ON a.k = b.k AND a.ts = b.ts AND a.id < b.id)
SELECT id, n FROM ranked WHERE n <= 2
UNION ALL SELECT id, n FROM ranked WHERE n <= 2
UNION ALL SELECT id, n FROM ranked WHERE n <= 3
UNION ALL SELECT a.id, b.n FROM pairs AS a JOIN pairs AS b ON a.n = b.id
UNION ALL SELECT id, COUNT(*) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '1' SECOND PRECEDING) FROM t
UNION ALL SELECT id, COUNT(*) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '2' SECOND PRECEDING) FROM t;
