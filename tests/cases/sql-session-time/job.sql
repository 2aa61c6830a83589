-- A session's window_time is a millisecond before its end, though another column has microseconds.
CREATE TABLE clicks (ts TIMESTAMP(3), logged TIMESTAMP(6), WATERMARK FOR ts AS ts)
  WITH ('connector' = 'filesystem', 'path' = 'clicks.csv', 'format' = 'csv');

SELECT window_time, TIMESTAMPDIFF(SECOND, window_start, window_time + INTERVAL '0.001' SECOND) AS seconds,
  window_time = TIMESTAMP '2024-03-01 06:00:10.999' AS is_exact
FROM TABLE(SESSION(TABLE clicks, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end, window_time;
