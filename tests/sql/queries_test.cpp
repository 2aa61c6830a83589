#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>
#include <weir/connectors.hpp>
#include <weir/engine.hpp>

#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/says.hpp"

namespace weir::test::queries {
namespace {

using NetRows = std::map<std::string, int>;

struct Tables : Scratch {
  Tables() {
    std::filesystem::copy("tests/sql/queries", path(""), std::filesystem::copy_options::recursive);
    const std::string fill = "sqlite3 -csv d.db 'CREATE TABLE d (k INT PRIMARY KEY, name TEXT, w)' '.import d.csv d'";
    REQUIRE(run_shell(fill, path("")).status == 0);
  }

  Outcome run(const std::string& query, const std::string& shards = "1") const {
    return run_weir({"run", write("job.sql", read("tables.sql") + query), "--shards", shards});
  }
};

NetRows net_rows_of(const std::string& csv) {
  NetRows rows;
  std::istringstream lines(csv);
  std::string line;
  std::getline(lines, line);
  for (const bool has_op = line.starts_with("op,"); std::getline(lines, line);) {
    const std::string row = line.substr(has_op ? 2 : 0);
    if ((rows[row == "\"\"" ? "" : row] += has_op && line[0] == '-' ? -1 : 1) < 0) FAIL("taken back early: " << row);
  }
  std::erase_if(rows, [](const auto& row) { return row.second == 0; });
  return rows;
}

TEST_CASE("Subqueries, set operations, lookups and limits give DuckDB's rows") {
  const Tables tables;
  std::istringstream answers(tables.read("answers.txt") + "\n");
  std::string query;
  NetRows expected;
  std::size_t tried = 0;
  for (std::string line; std::getline(answers, line);) {
    if (line.starts_with('>')) ++expected[line.size() > 2 ? line.substr(2) : ""];
    if (!line.empty() && line[0] != '>' && line[0] != '#') query += line + '\n';
    if (!line.empty() || query.empty()) continue;
    const Outcome outcome = tables.run(query, ++tried % 2 == 0 ? "1" : "3");
    CAPTURE(query, outcome.err);
    CHECK(outcome.status == 0);
    CHECK(net_rows_of(outcome.out) == expected);
    query.clear();
    expected.clear();
  }
  CHECK(tried > 40);
}

TEST_CASE("A query that cannot be run is refused at its place") {
  const auto [query, words] = GENERATE(table<std::string, std::string>({
      {"SELECT nme FROM d", R"(job.sql:6:8: unknown column "nme". Did you mean "name"?)"},
      {"SELECT k FROM a, b", "job.sql:6:8: k is ambiguous. Write a.k or b.k."},
      {"SELECT k, v FROM a GROUP BY k", "job.sql:6:11: v differs among a group's rows"},
      {"SELECT id FROM a ORDER BY v", "job.sql:6:27: a stream has no end"},
      {"SELECT ROW_NUMBER() OVER (ORDER BY v) FROM a", "job.sql:6:8: every new row could change the place"},
      {"SELECT SUM(v) OVER (ORDER BY id) FROM a", "job.sql:6:30: OVER goes by an event time"},
      {"SELECT name FROM stored", "job.sql:6:18: this table can only be asked for keys"},
  }));
  const Outcome outcome = Tables().run(query);
  CHECK(outcome.status == 2);
  CHECK_SAYS(outcome.err, words);
}

TEST_CASE("A padded title above a table's header is no row, and the same line without a header is one") {
  const Tables tables;
  tables.write("d.csv", "Report,,\n,,\nname,k,w\nann,1,2\n");
  const std::string query =
      "CREATE TABLE t (name STRING, k INT, w INT) WITH ('connector' = 'filesystem', "
      "'format' = 'csv', 'path' = 'd.csv'); SELECT name FROM t";
  CHECK(tables.run(query).out == "name\nann\n");
  tables.write("d.csv", "Report,,\nann,1,2\n");
  CHECK(tables.run(query).out == "name\nReport\nann\n");
  tables.write("d.csv", "Report,,\n");
  CHECK(tables.run(query).out == "name\nReport\n");
}

TEST_CASE("Of rows that are only added to a keyed table, the last one stays, on any shard") {
  const Tables tables;
  std::string rows;
  for (int row = 0; row < 3000; ++row)
    rows += std::to_string(row % 2) + "," + std::string(500, 'n') + std::to_string(row) + ",\n";
  tables.write("d.csv", rows);
  const std::string job =
      "CREATE TABLE last (k INT PRIMARY KEY NOT ENFORCED, name STRING) WITH ('connector' = 'jdbc', "
      "'url' = 'jdbc:sqlite:d.db', 'table-name' = 'last'); INSERT INTO last SELECT k, name FROM d";
  CHECK(tables.run(job, "3").status == 0);
  CHECK(run_shell("sqlite3 d.db 'SELECT substr(name, 501) FROM last ORDER BY k'", tables.path("")).out ==
        "2998\n2999\n");
}

TEST_CASE("A row that is taken back finds what it found before, though the store has changed since a restart") {
  const Tables tables;
  std::string rows;
  for (int row = 0; row < 200; ++row) rows += "1,,\n";
  tables.write("d.csv", rows);
  const std::string query =
      "SELECT name, n FROM (SELECT k, COUNT(*) AS n FROM d GROUP BY k) x "
      "JOIN stored FOR SYSTEM_TIME AS OF PROCTIME() s ON x.k = s.k";
  const std::string job = tables.write("job.sql", tables.read("tables.sql") + query);
  const std::vector<std::string> output{"output.select.path=" + tables.path("out.csv")};
  {
    Engine engine(Pipeline(load_spec(job, output)),
                  {.chunk_bytes = 100, .connectors = all_connectors(), .checkpoint_folder = tables.path("saved")});
    while (engine.stats().outputs[0].rows == 0) engine.poll(TimePoint());
    engine.stop();
    engine.finish();
    REQUIRE(engine.stats().sources[0].read < 200);
  }
  REQUIRE(run_shell("sqlite3 d.db \"UPDATE d SET name = 'changed'\"", tables.path("")).status == 0);
  const Outcome resumed =
      run_weir({"run", job, "--set", output[0], "--checkpoint", tables.path("saved"), "--shards", "3"});
  CAPTURE(resumed.err);
  CHECK(net_rows_of(tables.read("out.csv")) == NetRows{{"one,200", 1}});
}

TEST_CASE("A key that comes twice in a looked-up file stops the run, unless it is a primary key") {
  const Tables tables;
  const std::string join = " FOR SYSTEM_TIME AS OF PROCTIME() x ON d.k = x.k";
  const Outcome refused = tables.run("SELECT x.id FROM d JOIN a" + join);
  CHECK(refused.status == 1);
  CHECK_SAYS(refused.err, "an earlier row has the same key");

  const Outcome last =
      tables.run("CREATE TABLE c (PRIMARY KEY (k) NOT ENFORCED) LIKE a; SELECT x.id FROM d JOIN c" + join);
  CHECK(net_rows_of(last.out) == net_rows_of(tables.run("SELECT MAX(id) FROM a JOIN d USING (k) GROUP BY k").out));
  CHECK(!net_rows_of(last.out).empty());
}

}  // namespace
}  // namespace weir::test::queries
