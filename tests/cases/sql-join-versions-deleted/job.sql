-- A left temporal join on change events: an update counts from its own time, and leaves the version before it intact.
CREATE TABLE orders (
  id INT,
  item INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv');

CREATE TABLE prices (
  item INT,
  price INT,
  ts TIMESTAMP(3),
  PRIMARY KEY (item) NOT ENFORCED,
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = 'prices.json', 'format' = 'debezium-json');

SELECT o.id AS id, p.price AS price FROM orders o LEFT JOIN prices FOR SYSTEM_TIME AS OF o.ts AS p ON o.item = p.item;
