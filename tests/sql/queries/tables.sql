CREATE TABLE a (id INT, k INT, v INT, s STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
  WITH ('connector' = 'filesystem', 'format' = 'csv', 'csv.null-literal' = '', 'path' = 'a.csv');
CREATE TABLE b WITH ('path' = 'b.csv') LIKE a;
CREATE TABLE d (k INT, name STRING, w DECIMAL(4, 1)) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'd.csv');
CREATE TABLE stored WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:d.db', 'table-name' = 'd') LIKE d (EXCLUDING OPTIONS);
