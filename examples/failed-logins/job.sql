-- An alert when an account has its fifth failed login within ten minutes.

CREATE TABLE logins (
  account STRING,
  ok BOOLEAN,
  tried TIMESTAMP(3),
  WATERMARK FOR tried AS tried - INTERVAL '10' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'logins.jsonl', 'format' = 'json');

CREATE VIEW failures AS
SELECT account, tried, COUNT(*) OVER recent AS number, MIN(tried) OVER recent AS since
FROM logins
WHERE NOT ok
WINDOW recent AS (PARTITION BY account ORDER BY tried RANGE BETWEEN INTERVAL '10' MINUTE PRECEDING AND CURRENT ROW);

SELECT account, since, tried FROM failures WHERE number = 5;
