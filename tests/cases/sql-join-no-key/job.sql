-- A right join on no key at all.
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

SELECT a.ask AS ask, b.bid AS bid FROM asks a RIGHT JOIN bids b ON a.ask > b.bid + 6;
