-- A full join of two results that change: pairs and padded rows are taken back, and null keys stay apart.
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

SELECT a.item AS asked, a.total AS asks, b.item AS offered, b.total AS bids
FROM (SELECT item, SUM(ask) AS total FROM asks GROUP BY item) a
FULL JOIN (SELECT item, SUM(bid) AS total FROM bids GROUP BY item) b ON a.item = b.item AND a.total <= b.total + 5;
