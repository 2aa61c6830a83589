-- QUALIFY may name a column of the result, and comes after GROUP BY. A place that is taken moves the others down.
CREATE TABLE sales (shop STRING, item STRING, amount INT)
  WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv');

SELECT shop, item, SUM(amount) AS total, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY SUM(amount) DESC) AS place
FROM sales
GROUP BY shop, item
QUALIFY place <= 2;
