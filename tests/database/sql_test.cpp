#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <thread>

#include "database/databases.hpp"
#include "plan/url.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"

// The `jdbc` tables of SQL jobs.

namespace weir::test::jdbc {
namespace {

std::string options_for(const Database& database, const std::string& table) {
  const std::string start = fmt::format("'connector' = 'jdbc', 'table-name' = '{}', ", table);
  if (database.is_sqlite()) return start + "'url' = 'jdbc:sqlite:out.db'";
  const Url url = Url::parse(database.url());
  return start + fmt::format("'url' = 'jdbc:mysql://{}:{}/{}?serverTimezone=UTC', 'username' = '{}', 'password' = '{}'",
                             url.host, url.port.value_or(0), url.path, url.user, url.password);
}

std::vector<std::string> command_for(const Database& database, const std::string& job) {
  return {weir_path(), "run", database.scratch().write("job.sql", job), "--shards", "2"};
}

std::string run_job(const Database& database, const std::string& job) {
  const Outcome outcome = Process(command_for(database, job)).wait();
  CAPTURE(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

const std::string orders = R"(CREATE TABLE orders (id INT, buyer STRING, placed TIMESTAMP(3), now AS PROCTIME())
  WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv');)";

TEST_CASE("A SQL job upserts dates and times, and looks them up again") {
  const Database database(GENERATE(from_range(all_kinds())));
  const bool is_own_table = GENERATE(false, true);
  if (is_own_table)
    database.run("CREATE TABLE buyers (buyer VARCHAR(20) PRIMARY KEY, day DATE, placed DATETIME(6), share FLOAT)");
  database.scratch().write("orders.csv",
                           "1,ann,2024-03-01 06:00:00\n2,bo,2024-03-02 07:00:00.25\n3,ann,2024-03-03 08:00:00\n");
  const std::string tables =
      orders + fmt::format(R"(CREATE TABLE buyers (buyer STRING, `day` DATE, placed TIMESTAMP(3), share FLOAT,
    PRIMARY KEY (buyer) NOT ENFORCED) WITH ({});)",
                           options_for(database, "buyers"));
  for (int run = 0; run < 2; ++run) {
    run_job(
        database,
        tables + "INSERT INTO buyers SELECT buyer, CAST(placed AS DATE), placed, CAST(id AS FLOAT) / 10 FROM orders;");
  }
  const std::string zeros = is_own_table && !database.is_sqlite() ? "000" : "";
  CHECK(database.run("SELECT buyer, day, placed, share FROM buyers") ==
        Lines{"ann|2024-03-03|2024-03-03 08:00:00.000" + zeros + "|0.3",
              "bo|2024-03-02|2024-03-02 07:00:00.250" + zeros + "|0.2"});
  CHECK(sorted_lines(run_job(database, tables + R"(SELECT id, b.`day`, b.placed, share FROM orders AS o
    JOIN buyers FOR SYSTEM_TIME AS OF o.now AS b ON o.buyer = b.buyer WHERE id < 3;)")) ==
        Lines{"1,2024-03-03,2024-03-03 08:00:00.000,0.3", "2,2024-03-02,2024-03-02 07:00:00.250,0.2",
              "id,day,placed,share"});
}

TEST_CASE("A SQL job's updates and deletes leave the batch answer, however often it is killed") {
  const Database database(GENERATE("sqlite", "mariadb"));
  std::string input;
  std::map<int, int> counts;
  std::map<int, int> lasts;
  for (int id = 0; id < 30'000; ++id) {
    const int buyer = (id / 100) + (id * id % 47);
    input += fmt::format("{},{},\n", id, buyer);
    ++counts[buyer];
    lasts[buyer] = id;
  }
  database.scratch().write("orders.csv", input);
  const auto table = [&](const char* name) {
    return fmt::format("CREATE TABLE {} (buyer STRING PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ({});", name,
                       options_for(database, name));
  };
  std::vector<std::string> words = command_for(database, orders + table("odd") + table("last") + R"(
    INSERT INTO odd SELECT buyer, COUNT(*) FROM orders GROUP BY buyer HAVING COUNT(*) % 2 = 1;
    INSERT INTO `last` SELECT buyer, id FROM orders;)");
  const std::string state = database.scratch().path("state");
  words.insert(words.end(), {"--checkpoint", state, "--set", "checkpoint.every=1ms"});
  const auto newest_file = [&] {
    std::string name;
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(state, missing)) {
      if (entry.path().filename().string().starts_with("checkpoint-")) name = std::max(name, entry.path().string());
    }
    return name;
  };
  for (int kill = 0; kill < 2; ++kill) {
    const std::string before = newest_file();
    Process process(words);
    while (!process.has_ended() && newest_file() == before) std::this_thread::yield();
    process.signal(SIGKILL);
  }
  const Outcome outcome = Process(words).wait();
  CAPTURE(outcome.err);
  REQUIRE(outcome.status == 0);
  std::string odd;
  std::string last;
  for (const auto& [buyer, count] : counts) {
    if (count % 2 == 1) odd += fmt::format("{}|{}\n", buyer, count);
    last += fmt::format("{}|{}\n", buyer, lasts[buyer]);
  }
  CHECK(database.run("SELECT buyer, n FROM odd") == sorted_lines(odd));
  CHECK(database.run("SELECT buyer, n FROM `last`") == sorted_lines(last));
}

}  // namespace
}  // namespace weir::test::jdbc
