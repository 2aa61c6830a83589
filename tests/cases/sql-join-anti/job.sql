-- NOT EXISTS over a result that changes. A null key matches nothing, so its rows stay.
CREATE TABLE asks (
  item INT,
  ask INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'asks.csv', 'format' = 'csv');

CREATE TABLE bids (
  item INT,
  bid INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'bids.csv', 'format' = 'csv');

SELECT item, ask FROM asks a
WHERE NOT EXISTS (SELECT 1 FROM (SELECT item, COUNT(*) AS n FROM bids GROUP BY item) b WHERE b.item = a.item AND b.n < 5);
