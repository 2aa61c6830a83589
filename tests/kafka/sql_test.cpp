#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "kafka/cluster.hpp"
#include "support/catch.hpp"

// The topics that SQL jobs write, and their stages after a restart.

namespace weir::test::sql_topics {
namespace {

std::string table_on(const Cluster& cluster, const std::string& name, const std::string& columns,
                     const std::string& options) {
  return fmt::format("CREATE TABLE {0} ({1}) WITH ('topic' = '{0}', 'properties.bootstrap.servers' = '{2}', {3});\n",
                     name, columns, cluster.brokers(), options);
}

Rows command_for(const Cluster& cluster, const std::string& name, const std::string& job) {
  return {weir_path(), "run", cluster.folder().write(name + ".sql", job), "--shards", "2"};
}

/// A row is a user and a second.
std::string clicks(const Cluster& cluster, const std::string& options) {
  return table_on(cluster, "clicks",
                  "who STRING, n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND",
                  "'connector' = 'kafka', 'format' = 'csv', " + options);
}

std::string in_group(const std::string& name) {
  return fmt::format(
      "'properties.group.id' = '{}', 'properties.session.timeout.ms' = '5000', 'properties.max.poll.interval.ms' = "
      "'20000'",
      name);
}

void send_clicks(Cluster& cluster, int from, int to) {
  for (int second = from; second < to; ++second) {
    for (int partition = 0; partition < 2; ++partition) {
      cluster.send("clicks", partition, fmt::format("u{},{}", (second + partition) % 3, second));
    }
  }
  cluster.flush();
}

Rows keys_and_payloads(const Cluster& cluster, const std::string& topic) {
  Rows rows;
  for (const Message& message : cluster.messages(topic)) rows.push_back(message.key + " " + message.payload);
  return rows;
}

TEST_CASE("A SQL job writes keys, timestamps, upserts and tombstones") {
  Cluster cluster;
  for (const char* topic : {"clicks", "counts", "copies", "events"}) cluster.create(topic, 1);
  const std::string count = " SELECT who, COUNT(*) FROM clicks GROUP BY who HAVING COUNT(*) < 3;\n";
  Process process(command_for(
      cluster, "job",
      clicks(cluster, "'scan.startup.mode' = 'earliest-offset'") +
          table_on(cluster, "counts", "who STRING PRIMARY KEY NOT ENFORCED, n BIGINT",
                   "'connector' = 'upsert-kafka', 'key.format' = 'json', 'value.format' = 'json'") +
          table_on(cluster, "events", "who STRING, n BIGINT", "'connector' = 'kafka', 'format' = 'debezium-json'") +
          table_on(cluster, "copies", "who STRING, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', n INT",
                   "'connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'who', 'value.format' = 'csv', "
                   "'value.fields-include' = 'EXCEPT_KEY'") +
          "INSERT INTO counts" + count + "INSERT INTO events" + count +
          "INSERT INTO copies SELECT who, ts, n FROM clicks;"));
  for (std::size_t row = 1; row <= 3; ++row) {
    cluster.send_all("clicks", 0, {fmt::format("ann,{}", row)});
    REQUIRE(eventually([&] { return process.has_ended() || cluster.messages("counts").size() >= row; }));
  }
  stop(process);
  CHECK(keys_and_payloads(cluster, "counts") ==
        Rows{R"({"who":"ann"} {"who":"ann","n":1})", R"({"who":"ann"} {"who":"ann","n":2})", R"({"who":"ann"} )"});
  CHECK(keys_and_payloads(cluster, "events") == Rows{R"( {"before":null,"after":{"who":"ann","n":1},"op":"c"})",
                                                     R"( {"before":{"who":"ann","n":1},"after":null,"op":"d"})",
                                                     R"( {"before":null,"after":{"who":"ann","n":2},"op":"c"})",
                                                     R"( {"before":{"who":"ann","n":2},"after":null,"op":"d"})"});
  const auto shown = [&](const char* topic, const char* format) {
    return run_shell(fmt::format("kcat -C -e -q -b {} -t {} -f '{}'", cluster.brokers(), topic, format)).out;
  };
  CHECK(shown("copies", "%k %T %s;") == "ann 1000 1;ann 2000 2;ann 3000 3;");
  CHECK(shown("counts", "%S;") == "19;19;-1;");
}

TEST_CASE("Stages go on from a group's offsets with the unbroken answer") {
  Cluster cluster;
  cluster.create("clicks", 2);
  const std::map<std::string, std::string> queries{
      {"windows", R"(SELECT window_end, MAX(n), SUM(n) FROM TABLE(HOP((SELECT window_time AS closed, COUNT(*) AS n
         FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '4' SECOND)) GROUP BY window_start, window_end, window_time, who),
         DESCRIPTOR(closed), INTERVAL '8' SECOND, INTERVAL '16' SECOND)) GROUP BY window_start, window_end)"},
      {"frames",
       R"(SELECT who, n, SUM(n) OVER (PARTITION BY who ORDER BY ts RANGE INTERVAL '7' SECOND PRECEDING) FROM clicks)"},
      {"pairs", R"(SELECT a.who, a.n, b.n FROM clicks AS a LEFT JOIN clicks AS b ON a.who = b.who AND b.n % 5 = 0
         AND b.ts BETWEEN a.ts - INTERVAL '2' SECOND AND a.ts + INTERVAL '3' SECOND)"},
      {"totals", R"(SELECT who, n, SUM(n) OVER (PARTITION BY who ORDER BY ts) FROM clicks)"},
      {"firsts", R"(SELECT DISTINCT n / 10 FROM clicks)"}};
  std::map<std::string, Rows> found;
  const auto run_up_to = [&](int second, const std::string& group) {
    std::map<std::string, Process> processes;
    for (const auto& [name, query] : queries) {
      processes.try_emplace(name, command_for(cluster, name, clicks(cluster, in_group(group + name)) + query + ";"));
    }
    for (auto& [name, process] : processes) {
      const auto has_read_all = [&, own = group + name](int partition) {
        return cluster.committed(own, "clicks", partition).metadata.find(fmt::format(" {} ", second)) !=
               std::string::npos;
      };
      REQUIRE(eventually([&, &own = process] { return own.has_ended() || (has_read_all(0) && has_read_all(1)); }));
      process.signal(SIGTERM);
      const Outcome outcome = process.wait();
      CAPTURE(name, outcome.err);
      REQUIRE(outcome.status == 128 + SIGTERM);
      const Rows lines = sorted_lines(outcome.out.substr(outcome.out.find('\n') + 1));
      found[group + name].insert(found[group + name].end(), lines.begin(), lines.end());
      std::ranges::sort(found[group + name]);
    }
  };
  send_clicks(cluster, 0, 55);
  run_up_to(55, "broken-");
  CHECK(cluster.committed("broken-windows", "clicks", 0).offset > 20);
  CHECK(cluster.committed("broken-totals", "clicks", 0).offset == 0);
  send_clicks(cluster, 55, 100);
  run_up_to(100, "broken-");
  run_up_to(100, "whole-");
  for (const auto& [name, query] : queries) {
    CAPTURE(name);
    CHECK(found["whole-" + name].size() >= 10);
    CHECK(found["broken-" + name] == found["whole-" + name]);
  }
}

TEST_CASE("A second process is refused for a job with stages, and the first goes on") {
  Cluster cluster;
  cluster.create("clicks", 2);
  send_clicks(cluster, 0, 3);
  const Rows words = command_for(cluster, "job", clicks(cluster, in_group("one")) + "SELECT SUM(n) FROM clicks;");
  Process first(words);
  REQUIRE(first.wait_for_output("+,6\n"));
  const Outcome second = Process(words).wait();
  CHECK(second.status != 0);
  CHECK(says(second.err, "another process is in this group"));
  send_clicks(cluster, 3, 4);
  CHECK(first.wait_for_output("+,12\n"));
  stop(first);
}

TEST_CASE("Stages do not go on from offsets behind windows that the end of input has closed") {
  Cluster cluster;
  cluster.create("clicks", 2);
  send_clicks(cluster, 0, 3);
  const Rows words =
      command_for(cluster, "job",
                  clicks(cluster, in_group("one") + ", 'scan.bounded.mode' = 'latest-offset'") +
                      "SELECT who, COUNT(*) FROM clicks GROUP BY who, SESSION(ts, INTERVAL '5' SECOND);");
  CHECK(sorted_lines(Process(words).wait().out) == Rows{"u0,2", "u1,2", "u2,2", "who,EXPR$1"});
  CHECK(says(Process(words).wait().err, "cannot be rebuilt"));
}

}  // namespace
}  // namespace weir::test::sql_topics
