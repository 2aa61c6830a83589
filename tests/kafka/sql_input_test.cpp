#include "kafka/cluster.hpp"
#include "kafka/pipelines.hpp"
#include "support/catch.hpp"

// Topics as the tables of SQL jobs.

namespace weir::test {
namespace {

Outcome run_on_topic(const Cluster& cluster, const std::string& columns, const std::string& options,
                     const std::string& query) {
  const std::string job = fmt::format(
      "CREATE TABLE t ({}) WITH ('topic' = 'in', 'properties.bootstrap.servers' = '{}', 'scan.bounded.mode' = "
      "'latest-offset', {}); {}",
      columns, cluster.brokers(), options, query);
  const Outcome outcome = run_weir({"run", cluster.folder().write("job.sql", job), "--shards", "1"});
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  return outcome;
}

TEST_CASE("A SQL table reads a topic's keys and metadata") {
  Cluster cluster;
  cluster.create("in", 2);
  cluster.send("in", 1, "one, \"1\"\n", R"({"id":7})", 2000);
  cluster.send("in", 1, "", std::nullopt, 3000);
  cluster.flush();
  const Outcome outcome = run_on_topic(
      cluster,
      "k_id INT, line STRING, sent TIMESTAMP(3) METADATA FROM 'timestamp', `partition` INT METADATA VIRTUAL, "
      "`offset` BIGINT METADATA VIRTUAL, topic STRING METADATA VIRTUAL, WATERMARK FOR sent AS sent",
      "'connector' = 'kafka', 'value.format' = 'raw', 'key.format' = 'json', 'key.fields' = 'k_id', "
      "'key.fields-prefix' = 'k_', 'value.fields-include' = 'EXCEPT_KEY'",
      "SELECT k_id, CHAR_LENGTH(line) AS n, SECOND(window_start) AS s, `partition`, `offset`, topic "
      "FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(sent), INTERVAL '1' SECOND))");
  CHECK(sorted_lines(outcome.out) == Rows{",0,3,1,1,in", "7,9,2,1,0,in", "k_id,n,s,partition,offset,topic"});
}

TEST_CASE("A SQL table reads from its group's offsets only in that mode") {
  Cluster cluster;
  cluster.create("in", 1);
  cluster.send_all("in", 0, {"1, a", "2,"});
  cluster.commit("g", "in", 0, {1});
  const auto rows_from = [&](const std::string& mode) {
    const std::string options =
        "'connector' = 'kafka', 'format' = 'csv', 'properties.group.id' = 'g', 'scan.startup.mode' = '";
    return sorted_lines(run_on_topic(cluster, "n INT, s STRING", options + mode + "'",
                                     "SELECT n, s || '.' AS s FROM t WHERE n > 0")
                            .out)
               .size() -
           1;
  };
  CHECK(rows_from("earliest-offset") == 2);
  CHECK(rows_from("latest-offset") == 0);
  CHECK(rows_from("group-offsets") == 1);
}

TEST_CASE("A SQL table of upserts replaces and deletes rows") {
  Cluster cluster;
  cluster.create("in", 1);
  cluster.send("in", 0, R"({"id":"a","n":1})", "a");
  cluster.send("in", 0, R"({"id":"{b}","n":2})", "{b}");
  cluster.send("in", 0, R"({"id":"a","n":4})", "a");
  cluster.send("in", 0, std::nullopt, "{b}");
  cluster.flush();
  const Outcome outcome = run_on_topic(cluster, "id STRING, n INT NOT NULL, PRIMARY KEY (id) NOT ENFORCED",
                                       "'connector' = 'upsert-kafka', 'key.format' = 'raw', 'value.format' = 'json'",
                                       "SELECT SUM(n) AS n FROM t");
  CHECK(outcome.out.starts_with("op,n\n"));
  CHECK(outcome.out.ends_with("+,4\n"));
}

}  // namespace
}  // namespace weir::test
