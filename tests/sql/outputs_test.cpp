#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/says.hpp"

namespace weir::test::written {
namespace {

using Texts = std::map<std::string, std::string>;

const std::string columns =
    "i INT, s STRING, d DECIMAL(10, 2), f FLOAT, b BOOLEAN, dt DATE, ts TIMESTAMP(3), lz TIMESTAMP_LTZ(3)";
const std::string everything =
    "SELECT i, s, d, f, i = 1 AS b, CAST(ts AS DATE) AS dt, ts, CAST(ts AS TIMESTAMP_LTZ(3)) AS lz FROM src";

/// A folder with the table `src`.
struct Job : Scratch {
  Job() {
    write("in.json", R"({"i":1,"s":"a \"b\",c","d":100,"f":0.1,"ts":"2024-03-01 06:00:00.25"}
{"i":2,"s":"","d":-0.5,"f":3,"ts":"2024-03-01 06:00:00"}
{"i":3}
)");
  }

  [[nodiscard]] std::vector<std::string> command(const std::string& statements, std::vector<std::string> more) const {
    more.insert(more.begin(), {"run", write("job.sql", R"(SET 'table.local-time-zone' = 'Asia/Tokyo';
CREATE TABLE src (i INT, s STRING, d DECIMAL(10, 2), f FLOAT, ts TIMESTAMP(3))
  WITH ('connector' = 'filesystem', 'path' = 'in.json', 'format' = 'json');
)" + statements)});
    return more;
  }
  Outcome run(const std::string& statements, std::vector<std::string> more = {"--shards", "1"}) const {
    return run_weir(command(statements, std::move(more)));
  }

  /// By folder below this one: what its files hold.
  [[nodiscard]] Texts parts(const std::string& folder) const {
    Texts texts;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path(folder))) {
      const std::filesystem::path name = entry.path().lexically_relative(path(folder));
      if (entry.is_regular_file()) texts[name.parent_path()] += read(folder + "/" + name.string());
    }
    return texts;
  }
};

std::string insert(const std::string& declared, const std::string& options, const std::string& query,
                   const std::string& clause = "") {
  const char* connector = options.find("'connector'") == std::string::npos ? "'connector' = 'filesystem', " : "";
  return fmt::format("CREATE TABLE dst ({}) {} WITH ({}{});\nINSERT INTO dst {};\n", declared, clause, connector,
                     options, query);
}

std::vector<std::string> sorted_lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  std::ranges::sort(lines);
  return lines;
}

TEST_CASE("A bare SELECT writes a header, and times in the job's zone") {
  const Outcome outcome = Job().run(everything + ";");
  CHECK(outcome.out == R"(i,s,d,f,b,dt,ts,lz
1,"a ""b"",c",100.00,0.1,true,2024-03-01,2024-03-01 06:00:00.250,2024-03-01 06:00:00.250
2,"",-0.50,3,false,2024-03-01,2024-03-01 06:00:00.000,2024-03-01 06:00:00.000
3,,,,false,,,
)");
}

TEST_CASE("Each format writes a file as its options say") {
  struct Example {
    std::string declared, options, query, text;
  };
  const std::string nested = "SELECT i, CASE WHEN i < 3 THEN ROW(s, ts) END FROM src";
  const std::string row = "i INT, r ROW<s STRING, ts TIMESTAMP(3)>";
  const std::vector<Example> examples{
      {columns, "'csv'", everything + " WHERE i <> 2",
       "1,\"a \"\"b\"\",c\",100.00,0.1,true,2024-03-01,2024-03-01 06:00:00.250,2024-02-29 "
       "21:00:00.250Z\n3,,,,false,,,\n"},
      {"i INT, s STRING",
       "'csv', 'csv.header' = 'true', 'csv.field-delimiter' = ' ', 'csv.null-literal' = 'N', 'csv.quote-character' = "
       "''''",
       "SELECT i, s FROM src", "i s\n1 'a \"b\",c'\n2 ''\n3 N\n"},
      {"i INT, s STRING", "'csv', 'csv.disable-quote-character' = 'true', 'csv.escape-character' = '\\'",
       "SELECT i, s FROM src WHERE i = 1", "1,a \"b\"\\,c\n"},
      {columns, "'json', 'json.timestamp-format.standard' = 'ISO-8601'", everything + " WHERE i = 1",
       R"({"i":1,"s":"a \"b\",c","d":100.00,"f":0.1,"b":true,"dt":"2024-03-01","ts":"2024-03-01T06:00:00.250","lz":"2024-02-29T21:00:00.250Z"})"
       "\n"},
      {row, "'json'", nested + " WHERE i > 1",
       R"({"i":2,"r":{"s":"","ts":"2024-03-01 06:00:00.000"}})"
       "\n"
       R"({"i":3,"r":null})"
       "\n"},
      {row, "'json', 'json.encode.ignore-null-fields' = 'true'", nested + " WHERE i = 3", "{\"i\":3}\n"},
      {"i INT", "'debezium-json'", "SELECT i FROM src WHERE i = 1",
       R"({"before":null,"after":{"i":1},"op":"c"})"
       "\n"},
      {"x DOUBLE, y DOUBLE", "'csv'", "SELECT (i - 2) / 0e0, f FROM src WHERE i > 1", "NaN,3\nInfinity,\n"},
      {"x DOUBLE", "'json'", "SELECT -i / 0e0 FROM src WHERE i = 1", "{\"x\":\"-Infinity\"}\n"},
      {"s STRING", "'raw'", "SELECT s FROM src WHERE i < 3", "a \"b\",c\n\n"},
      {"ts TIMESTAMP(3)", "'csv', 'weir.times' = 'epoch'", "SELECT ts FROM src WHERE i = 1", "1709272800250\n"},
      {"b BOOLEAN, n BIGINT", "'json'", "SELECT i = 1, COUNT(*) FROM src WHERE i = 1 GROUP BY i = 1",
       R"({"op":"+","b":true,"n":1})"
       "\n"},
  };
  for (const auto& [declared, options, query, text] : examples) {
    const Job job;
    const Outcome outcome = job.run(insert(declared, "'path' = 'new/out.txt', 'format' = " + options, query));
    CAPTURE(options, outcome.err);
    CHECK(job.read("new/out.txt") == text);
  }
}

TEST_CASE("What a job has written, another reads back the same") {
  for (const char* format : {"csv", "json", "debezium-json"}) {
    const Job job;
    const std::string options = fmt::format("'connector' = 'filesystem', 'path' = 'out', 'format' = '{}'", format);
    const std::string filter = " WHERE i < 3";
    REQUIRE(job.run(insert(columns, options, everything + filter)).status == 0);
    std::string again =
        job.run(fmt::format("CREATE TABLE dst ({}) WITH ({}); SELECT * FROM dst;", columns, options)).out;
    for (const std::string op : {"op,", "+,"}) {
      for (std::size_t at = again.find(op); at != std::string::npos; at = again.find(op)) again.erase(at, op.size());
    }
    CHECK(again == job.run(everything + filter + ";").out);
  }
}

TEST_CASE("A row of nulls is still a row when it is read back") {
  const Job job;
  const std::string statements =
      insert("d DECIMAL(10, 2), f FLOAT", "'path' = 'out', 'format' = 'csv'", "SELECT d, f FROM src");
  REQUIRE(job.run(statements).status == 0);
  CHECK_SAYS(job.run(statements.substr(0, statements.find("INSERT")) + "SELECT COUNT(*) FROM dst;").out, "+,3\n");
}

TEST_CASE("Print tables share standard output, and a blackhole only counts") {
  const Job job;
  const Outcome outcome = job.run(insert(columns, "'connector' = 'print', 'print-identifier' = 'p'", everything) + R"(
CREATE TABLE plain (i INT, r ROW<d DECIMAL(10, 2)>) WITH ('connector' = 'print');
CREATE TABLE nowhere (ts TIMESTAMP(3)) WITH ('connector' = 'blackhole');
INSERT INTO plain SELECT i, ROW(d) FROM src WHERE i = 2;
INSERT INTO nowhere SELECT ts FROM src;)",
                                  {"--report", job.path("report.json")});
  CAPTURE(outcome.err);
  CHECK(sorted_lines_of(outcome.out) ==
        std::vector<std::string>{
            "+I[2, +I[-0.50]]",
            R"(p> +I[1, a "b",c, 100.00, 0.1, true, 2024-03-01, 2024-03-01T06:00:00.250, 2024-02-29T21:00:00.250Z])",
            "p> +I[2, , -0.50, 3.0, false, 2024-03-01, 2024-03-01T06:00, 2024-02-29T21:00:00Z]",
            "p> +I[3, null, null, null, false, null, null, null]"});
  std::string report = job.read("report.json");
  std::erase_if(report, [](char letter) { return letter == ' ' || letter == '\n'; });
  CHECK_SAYS(report.substr(report.find("\"nowhere\"")), "\"rows\":3");
}

TEST_CASE("Partitions are folders with escaped names, and each job adds its own files") {
  const Job job;
  const std::string statements =
      insert("s STRING, i INT, dt DATE",
             "'path' = 'out', 'format' = 'csv', 'sink.partition-commit.policy.kind' = 'success-file', "
             "'sink.partition-commit.delay' = '1 min', 'sink.rolling-policy.rollover-interval' = '1min'",
             "SELECT CASE WHEN i = 2 THEN '../x' ELSE s END, i, CAST(ts AS DATE) FROM src", "PARTITIONED BY (dt, s)");
  for (int run = 0; run < 2; ++run) REQUIRE(job.run(statements).status == 0);
  CHECK(job.parts("out") == Texts{{"dt=2024-03-01/s=a %22b%22,c", "1\n1\n"},
                                  {"dt=2024-03-01/s=..%2Fx", "2\n2\n"},
                                  {"dt=__DEFAULT_PARTITION__/s=__DEFAULT_PARTITION__", "3\n3\n"}});
  CHECK(std::filesystem::exists(job.path("out/dt=2024-03-01/s=..%2Fx/_SUCCESS")));

  const Texts before = job.parts("out");
  job.write("in.json", job.read("in.json") + "{\"i\":\"many\"}\n");
  CHECK(job.run(statements).status == 1);
  CHECK(job.parts("out") == before);
}

TEST_CASE("A killed job's partitions end up with each row once, with few descriptors") {
  constexpr int rows = 30'000;
  const Job job;
  std::string input;
  std::map<std::string, std::vector<std::string>> wanted;
  for (int row = 0; row < rows; ++row) {
    input += fmt::format("{{\"i\":{}}}\n", row);
    wanted[fmt::format("p={}", (row / 400) + (row % 3))].push_back(std::to_string(row));
  }
  job.write("in.json", input);
  std::vector<std::string> words =
      job.command(insert("i INT, p INT", "'path' = 'out', 'format' = 'csv'", "SELECT i, i / 400 + i % 3 FROM src",
                         "PARTITIONED BY (p)"),
                  {"--shards", "2", "--checkpoint", job.path("state"), "--set", "checkpoint.every=1ms"});
  words.insert(words.begin(), {"/bin/bash", "-c", "ulimit -n 48; exec \"$@\"", "bash", weir_path()});
  for (const char* awaited : {"out/p=3", "out/p=40"}) {
    Process process(words);
    while (!process.has_ended() && !std::filesystem::exists(job.path(awaited))) std::this_thread::yield();
    process.signal(SIGKILL);
  }
  for (int run = 0; run < 2; ++run) {
    const Outcome outcome = Process(words).wait();
    CAPTURE(outcome.err);
    REQUIRE(outcome.status == 0);
    Texts found = job.parts("out");
    REQUIRE(found.size() == wanted.size());
    for (auto& [partition, lines] : wanted) {
      std::ranges::sort(lines);
      REQUIRE(sorted_lines_of(found[partition]) == lines);
    }
  }
  std::filesystem::remove_all(job.path("out/p=7"));
  CHECK_SAYS(Process(words).wait().err, "has gone since the checkpoint");
}

TEST_CASE("A checkpoint takes a job that is spelled otherwise, and no other job") {
  const Job job;
  const auto run = [&](const std::string& declared, const std::string& options, const std::string& query) {
    return job.run(insert(declared, options, query), {"--checkpoint", job.path("state")});
  };
  const std::string options = "'connector' = 'jdbc', 'url' = 'jdbc:sqlite:out.db', 'table-name' = 't', 'password' = ";
  const std::string declared = "i INT, n BIGINT, PRIMARY KEY (i) NOT ENFORCED";
  REQUIRE(run(declared, options + "'hunter2'", "SELECT i, COUNT(*) FROM src GROUP BY i").status == 0);
  CHECK(run(declared, options + "'other', 'sink.max-retries' = '1'",
            "select  `i`, -- a comment\n count( * ) from src group by i")
            .status == 0);
  for (const Outcome& outcome : {run(declared, options + "''", "SELECT i, COUNT(s) FROM src GROUP BY i"),
                                 run("i INT, n INT, PRIMARY KEY (i) NOT ENFORCED", options + "''",
                                     "SELECT i, CAST(COUNT(*) AS INT) FROM src GROUP BY i")}) {
    CHECK(outcome.status != 0);
    CHECK_SAYS(outcome.err, "sql.");
  }
  CHECK(job.parts("state")[""].find("hunter2") == std::string::npos);
}

TEST_CASE("A table that cannot be written as declared is refused at its place") {
  const std::string file = "'path' = 'out.txt', 'format' = ";
  const std::string topic = "'topic' = 't', 'properties.bootstrap.servers' = '127.0.0.1:1', ";
  const std::string one = "SELECT s FROM src";
  const std::vector<std::pair<std::string, std::string>> examples{
      {insert("s STRING", file + "'parquet'", one), "does not have \"parquet\""},
      {insert("s STRING", file + "'csv', 'csv.field-delimeter' = ';'", one), "csv.field-delimiter"},
      {insert("r ROW<s STRING>", file + "'csv'", "SELECT ROW(s) FROM src"), "does not fit into one cell"},
      {insert("i INT", file + "'raw'", "SELECT i FROM src"), "one STRING column"},
      {insert("s STRING", file + "'raw'", "SELECT MAX(s) FROM src"), "takes rows back"},
      {insert("op STRING", file + "'json'", "SELECT MAX(s) FROM src"), "Rename this"},
      {insert("s STRING", file + "'csv'", one, "PARTITIONED BY (s)"), "no column is left"},
      {insert("s STRING", file + "'csv', 'sink.partition-commit.policy.kind' = 'metastore'", one), "success-file"},
      {insert("s STRING", "'path' = 'in.json', 'format' = 'csv'", one), "would overwrite"},
      {insert("s STRING", "'path' = '-', 'format' = 'csv'", one) + one + ";", "is written there already"},
      {insert("s STRING", "'connector' = 'jdbc', 'url' = 'jdbc:sqlite:o.db', 'table-name' = 't'", one), "PRIMARY KEY"},
      {insert("s STRING PRIMARY KEY NOT ENFORCED",
              "'connector' = 'jdbc', 'url' = 'jdbc:postgresql://me:hunter2@127.0.0.1/d', 'table-name' = 't'", one),
       "MySQL, MariaDB and SQLite"},
      {insert("s STRING",
              "'connector' = 'kafka', " + topic + "'format' = 'json', 'sink.delivery-guarantee' = 'exactly-once'", one),
       "at-least-once"},
      {insert("s STRING",
              "'connector' = 'kafka', " + topic + "'format' = 'json', 'key.format' = 'raw', 'key.fields' = 'ss'", one),
       "no column \"ss\""},
      {insert("s STRING", "'connector' = 'redis'", one), "only read"},
  };
  const Job job;
  for (const auto& [statements, words] : examples) {
    const Outcome outcome = job.run(statements);
    CAPTURE(statements);
    CHECK(outcome.status == 2);
    CHECK_SAYS(outcome.err, words);
    CHECK_SAYS(outcome.err, "job.sql:");
    CHECK(outcome.err.find("hunter2") == std::string::npos);
  }
}

}  // namespace
}  // namespace weir::test::written
