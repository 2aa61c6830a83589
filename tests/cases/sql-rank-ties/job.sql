-- RANK keeps all rows that tie with the last place. Nulls are lowest.
CREATE TABLE t (id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '3' SECOND)
  WITH ('connector' = 'filesystem', 'path' = 't.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT id, k, v, place FROM (SELECT *, RANK() OVER (PARTITION BY k ORDER BY v) AS place FROM t) WHERE place <= 3;
