-- EXISTS with a further term writes a row once, however many match, and takes nothing back.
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

SELECT item, ask FROM asks a WHERE EXISTS (SELECT 1 FROM bids b WHERE b.item = a.item AND b.bid > a.ask);
