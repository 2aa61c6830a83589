-- Where Flink would wrap an INT round, the run stops.
CREATE TABLE splits (total INT, parts INT) WITH ('connector' = 'filesystem', 'path' = 'splits.csv', 'format' = 'csv');

SELECT total + parts FROM splits;
