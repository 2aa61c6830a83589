-- From a web server's log: each visitor's sessions, and each hour's 95th percentile of latency by URL prefix.

-- 192.0.2.10 - - [01/Mar/2024:09:24:11 +0000] "GET /shop/shoes HTTP/1.1" 200 5120 48
CREATE TABLE requests (
  line STRING,
  visitor AS SPLIT_INDEX(line, ' ', 0),
  seen AS TO_TIMESTAMP(REGEXP_EXTRACT(line, '\[(\S+)', 1), 'dd/MMM/yyyy:HH:mm:ss'),
  prefix AS REGEXP_EXTRACT(line, '"\w+ (/[^/? ]*)', 1),
  status AS CAST(SPLIT_INDEX(line, ' ', 8) AS INT),
  millis AS CAST(SPLIT_INDEX(line, ' ', 10) AS INT),
  WATERMARK FOR seen AS seen - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'access.log', 'format' = 'raw');

CREATE TABLE sessions (visitor STRING, starts TIMESTAMP(3), ends TIMESTAMP(3), requests BIGINT, failed BIGINT)
  WITH ('connector' = 'filesystem', 'path' = 'sessions.csv', 'format' = 'csv');

INSERT INTO sessions
SELECT visitor, window_start, window_end, COUNT(*), COUNT(*) FILTER (WHERE status >= 400)
FROM TABLE(SESSION(TABLE requests PARTITION BY visitor, DESCRIPTOR(seen), INTERVAL '30' MINUTE))
GROUP BY visitor, window_start, window_end;

SELECT window_start AS starts, prefix, COUNT(*) AS requests, CAST(PERCENTILE(millis, 0.95) AS DECIMAL(8, 2)) AS p95_millis
FROM TABLE(TUMBLE(TABLE requests, DESCRIPTOR(seen), INTERVAL '1' HOUR))
GROUP BY window_start, window_end, prefix;
