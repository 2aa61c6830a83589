-- A full interval join that lies wholly in the future, under a second stage.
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

SELECT a.item AS asked, b.item AS offered, COUNT(*) AS pairs, SUM(a.ask) AS asks, SUM(b.bid) AS bids
FROM asks a FULL JOIN bids b
  ON a.item = b.item AND b.bid >= a.ask - 2 AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '9' SECOND
GROUP BY a.item, b.item;
