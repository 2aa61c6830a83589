-- A division is not computed for the rows that a condition before it has settled.
CREATE TABLE splits (total INT, parts INT) WITH ('connector' = 'filesystem', 'path' = 'splits.csv', 'format' = 'csv');

SELECT total, CASE WHEN parts = 0 THEN -1 ELSE total / parts END AS share
FROM splits
WHERE parts = 0 OR (parts <> 0 AND total / parts < 100);
