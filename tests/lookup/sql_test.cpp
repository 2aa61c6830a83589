#include <fmt/core.h>

#include <string>

#include "lookup/hbase_gateway.hpp"
#include "lookup/stores.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"

// HBase in both kinds of job, and Redis in SQL.

namespace weir::test::stores_in_sql {
namespace {

using namespace std::string_literals;

Outcome look_up(const std::string& address, const std::string& keys, const std::string& table_keys = "",
                const std::string& fields = "'info.name:string', 'more.n:int'",
                const std::string& table = "shop:users") {
  const Scratch folder;
  folder.write("in.csv", "id\n" + keys);
  return run_weir({"run", folder.write("p.toml", fmt::format(R"(
source = [{{ name = 'orders', path = 'in.csv', fields = ['id:string'] }}]
join = [{{ with = 'users', on = 'orders.id = users.id' }}]
output = [{{ name = 'o', select = ['info.name as name', 'more.n as n'] }}]
engine = {{ retry_for = '3s' }}
[[table]]
name = 'users'
fields = ['id:string', {}]
key = ['id']
lookup = {{ url = 'hbase://{}', table = '{}' }}
{})",
                                                             fields, address, table, table_keys))});
}

Outcome join_in_sql(const std::string& input, const std::string& table, const std::string& columns) {
  const Scratch folder;
  folder.write("in.csv", input);
  return run_weir({"run", folder.write("job.sql", fmt::format(R"(
CREATE TABLE orders (id INT, now AS PROCTIME()) WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');
CREATE TABLE users {};
SELECT o.id, {} FROM orders AS o LEFT JOIN users FOR SYSTEM_TIME AS OF o.now AS u ON o.id = u.id;)",
                                                              table, columns))});
}

TEST_CASE("HBase finds rows under any key, in batches, on old and new gateways", "[threads]") {
  const bool takes_base64 = GENERATE(true, false);
  const std::string cache = GENERATE("", "cache = { prewarm = true, size = 20 }");
  std::vector<std::string> keys{
      "a", "a*", "a/b", "/a", "a,b", "a b", "a+b", "a%2Fb", "a&row=a", "é?#", std::string(7000, 'k')};
  for (int key = 0; key < 1000; ++key) keys.push_back(fmt::format("a-key-that-makes-for-a-long-address-{}", key));
  HBaseGateway::Table table{{"other", {{"info:undeclared", "x"}}}};
  std::string input = "missing\nmissing*\nother\n\"\"\n";
  std::string wanted = "name,n\n";
  for (std::size_t row = 0; row < keys.size(); ++row) {
    table[keys[row]] = {{"info:name", fmt::format("u{}", row)}, {"more:n", std::to_string(row)}};
    input += '"' + keys[row] + "\"\n";
    wanted += fmt::format("u{0},{0}\n", row);
  }
  HBaseGateway gateway(table, takes_base64);
  gateway.failures = 2;
  const Outcome outcome = look_up(gateway.address(), input, cache);
  CAPTURE(outcome.err);
  CHECK(sorted_lines(outcome.out) == sorted_lines(wanted));
  CHECK(gateway.multigets < 30);
  if (cache.empty()) CHECK(gateway.scans == (takes_base64 ? 1U : 3U));
  if (!cache.empty()) CHECK_SAYS(outcome.err, "20 rows from the cache");
  CHECK(gateway.open_scanners == 0);
}

TEST_CASE("HBase's failures are never taken for misses", "[threads]") {
  HBaseGateway gateway({{"a", {{"info:name", "ann"}, {"more:n", "many"}}}}, true);
  const auto fails = [](const Outcome& outcome, const char* words) {
    CHECK(outcome.status != 0);
    CHECK_SAYS(outcome.err, words);
  };
  const std::string fields = "'info.name:string', 'more.n:int'";
  fails(look_up(gateway.address(), "a\n"), "\"many\" is not an int");
  fails(look_up(gateway.address(), "b\n", "", fields, "users"), "there is no table \"users\"");
  fails(look_up(gateway.address(), "b\n", "", fields + ", 'infos.x:int'"), "no column family \"infos\"");
  fails(look_up(gateway.address(), "b\n", "", fields + ", 'x:int'"), "has a family");
  gateway.failures = 1'000'000;
  fails(look_up(gateway.address(), "b\n"), "status 503");
  gateway.failures = 0;
  gateway.gets_before_drop = 1;
  fails(look_up(gateway.address(), "b\n"), "there is no table");
}

TEST_CASE("In SQL, HBase's keys and values are as Java encodes them", "[threads]") {
  const HBaseGateway gateway({{"\0\0\0\xC8"s,
                               {{"info:name", "ann"},
                                {"info:ok", "\xFF"},
                                {"info:small", "\xFF\xFE"},
                                {"info:share", "\x3D\xCC\xCC\xCD"},
                                {"more:credit", "\0\0\0\3\xCF\xC7"s},
                                {"more:born", "\0\0\x4D\x47"s},
                                {"more:seen", "\0\0\x01\x8D\xF8\x99\x1B\xFA"s}}},
                              {"\0\0\0\7"s, {{"info:name", "null"}, {"info:small", ""}}},
                              {"\0\0\0\x09"s, {{"info:small", "123"}}}},
                             GENERATE(true, false));
  const std::string table = R"((id INT, info ROW<name STRING, ok BOOLEAN, small SMALLINT, share FLOAT>,
    more ROW<credit DECIMAL(6, 2), born DATE, seen TIMESTAMP(3)>)
    WITH ('connector' = 'hbase-2.2', 'table-name' = 'shop:users', 'zookeeper.quorum' = '127.0.0.1:1')";
  const std::string reachable = table + ", 'rest.url' = 'http://" + gateway.address() + "')";
  const std::string columns =
      "u.id AS found, u.info.name, info.ok, info.small, info.share, more.credit, more.born, more.seen";
  const Outcome outcome = join_in_sql("200\n7\n-1\n", reachable, columns);
  CAPTURE(outcome.err);
  CHECK(sorted_lines(outcome.out) == Lines{"-1,,,,,,,,",
                                           "200,200,ann,true,-2,0.1,-12.35,2024-03-01,2024-03-01 06:00:00.250",
                                           "7,7,,,,,,,", "id,found,name,ok,small,share,credit,born,seen"});
  CHECK_SAYS(join_in_sql("9\n", reachable, columns).err, "its 3 bytes are not how Java encodes a SMALLINT");
  CHECK_SAYS(join_in_sql("9\n", table + ")", columns).err, "'rest.url' = 'http://host:8080'");
}

TEST_CASE("A SQL job looks hashes up in Redis, with and without a cache") {
  const RedisServer redis("p@ss word");
  redis.run("HSET user:1 name ann born 2024-03-01\n");
  for (const char* cache : {"", ", 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '1'",
                            ", 'weir.cache.prewarm' = 'true', 'weir.lookup.batch' = '1'"}) {
    const Outcome outcome = join_in_sql(
        "1\n2\n1\n",
        fmt::format("(id INT, name STRING, born DATE) WITH ('connector' = 'redis', 'url' = 'redis://127.0.0.1:{}', "
                    "'password' = 'p@ss word', 'key' = 'user:{{id}}'{})",
                    redis.port(), cache),
        "name, born");
    CAPTURE(outcome.err);
    CHECK(sorted_lines(outcome.out) == Lines{"1,ann,2024-03-01", "1,ann,2024-03-01", "2,,", "id,name,born"});
  }
}

}  // namespace
}  // namespace weir::test::stores_in_sql
