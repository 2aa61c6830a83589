CREATE TABLE orders (id INT, item STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
  WITH ('connector' = 'filesystem', 'path' = 'orders.json', 'format' = 'debezium-json');
CREATE TABLE prices (item STRING, price INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR,
                     PRIMARY KEY (item) NOT ENFORCED)
  WITH ('connector' = 'filesystem', 'path' = 'prices.json', 'format' = 'debezium-json');

SELECT o.id, o.n * p.price AS total FROM orders o LEFT JOIN prices FOR SYSTEM_TIME AS OF o.ts AS p ON o.item = p.item;
