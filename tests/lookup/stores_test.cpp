// Each store against a file that holds the same table.

#include "lookup/stores.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>
#include <weir/error.hpp>

#include "random/dice.hpp"
#include "support/catch.hpp"

namespace weir::test {
namespace {

/// Orders name a user, whose row names a region, and an item in a size that is finer than the price list's.
struct Shop {
  explicit Shop(const Scratch& scratch) {
    reference::Dice dice(7);
    const auto or_null = [&](const std::string& text) { return dice.chance(10) ? "" : text; };
    for (int user = 0; user < 150; ++user) {
      users.rows.push_back({fmt::format("u{}", user), or_null(dice.pick({"gold", "silver", "très bien"})),
                            or_null(std::to_string(dice.between(-3, 9))),
                            or_null(fmt::format("{}.{:02}", dice.between(-900, 900), dice.below(100))),
                            or_null(dice.pick({"0", "1"})), or_null(std::to_string(1'700'000'000'000 + user)),
                            or_null(dice.pick({"0.1", "-2.5", "1e+21", "3"}))});
    }
    for (int region = -2; region < 8; ++region)
      regions.rows.push_back({std::to_string(region), fmt::format("r{}", region)});
    for (int item = 0; item < 20; ++item) {
      for (const char* size : {"-0.5", "1.0", "2.5"}) {
        prices.rows.push_back({std::to_string(item), size, fmt::format("{}.99", dice.below(50))});
      }
    }
    std::string orders = "orderId,userId,itemId,size,t\n";
    std::string payments = "paidId,paidAt\n";
    for (int order = 0; order < 1200; ++order) {
      // MySQL's collation takes U7 for u7.
      const std::string user = fmt::format("{}{}", dice.chance(5) ? 'U' : 'u', dice.below(170));
      orders += fmt::format("{},{},{},{},{}\n", order, or_null(user), or_null(std::to_string(dice.below(22))),
                            dice.pick({"-0.5", "1", "2.50", "2.55"}), (order * 10) + dice.below(600));
      if (dice.chance(70)) payments += fmt::format("{},{}\n", order, (order * 10) + 300);
    }
    scratch.write("orders.csv", orders);
    scratch.write("payments.csv", payments);
  }

  void load_into(const Store& store) const {
    for (const TableRows* table : {&users, &regions, &prices}) store.load(*table);
  }

  TableRows users{"users",
                  {"userId:string", "level:string", "regionId:int", "credit:decimal(2)", "vip:bool", "joined:timestamp",
                   "score:float"}};
  TableRows regions{"regions", {"regionId:int", "region:string"}};
  TableRows prices{"prices", {"itemId:int", "size:decimal(1)", "price:decimal(2)"}, 2};
};

struct Query {
  std::string_view title;
  std::string_view time;
  std::string_view rest;
};

constexpr std::string_view event_time = "time = \"t\"\nlag = \"500ms\"";
constexpr std::array queries{
    Query{"no window", event_time,
          R"(select = ["orderId", "level", "region", "credit", "vip", "joined", "score", "price"])"},
    Query{"time windows", event_time, R"toml(group_by = ["level", "region"]
aggregate = ["count(*) as orders", "sum(price) as total"]
dedup = ["orders.itemId"]
[window]
length = "1s"
slide = "500ms")toml"},
    Query{"count windows", event_time, R"(select = ["windowStart", "orderId", "region", "price"]
[window]
length = 7)"},
    Query{"count windows in processing time", "", R"(select = ["windowStart", "orderId", "region", "price"]
[window]
length = 7)"},
    Query{"a join of streams", event_time, R"(select = ["windowStart", "orderId", "region", "paidAt"]
[[source]]
name = "payments"
path = "payments.csv"
fields = ["paidId:int", "paidAt:timestamp"]
time = "paidAt"
[[join]]
with = "payments"
on = "orderId = paidId"
kind = "left"
[window]
length = "1s")"},
};

std::string shop_pipeline(const Shop& shop, const Store& store, const Query& query, std::string_view cache) {
  return fmt::format(R"toml([engine]
max_pending = 300
[[source]]
name = "orders"
path = "orders.csv"
fields = ["orderId:int", "userId:string", "itemId:int", "size:decimal(2)", "t:timestamp"]
{}
{}default = {{ level = "unknown", regionId = 0 }}
{}{}
[[join]]
with = "users"
on = "orders.userId = users.userId"
kind = "left"
[[join]]
with = "regions"
on = "users.regionId = regions.regionId"
kind = "left"
[[join]]
with = "prices"
on = "orders.itemId = prices.itemId and orders.size = prices.size"
[[output]]
name = "out"
path = "out.csv"
{}
)toml",
                     query.time, store.declare(shop.users, cache), store.declare(shop.regions, cache),
                     store.declare(shop.prices, cache, "batch = 7"), query.rest);
}

const TableRows two_users{"users", {"userId:string", "credit:decimal(2)"}, 1, {{"ann", "1.50"}, {"bob", "2.00"}}};

/// Writes `n,credit` for each `n,userId`.
std::string credit_pipeline(std::string_view table, std::string_view path, std::string_view engine = "") {
  return fmt::format(R"([[source]]
name = "orders"
path = "{}"
header = false
fields = ["n:int", "userId:string"]
{}[[join]]
with = "users"
on = "orders.userId = users.userId"
kind = "left"
[[output]]
name = "out"
select = ["n", "credit"]
path = "{}"
[engine]
{}
)",
                     path, table, path == "-" ? "-" : "out.csv", engine);
}

/// The first may come before any row.
void await_later_checkpoint(const std::string& folder) {
  pollfd renames{::inotify_init1(IN_CLOEXEC), POLLIN, 0};
  REQUIRE(::inotify_add_watch(renames.fd, folder.c_str(), IN_MOVED_TO) >= 0);
  while (run_shell("ls | grep -E '^checkpoint-[0-9]+$' | grep -v '01$'", folder).out.empty()) {
    std::array<char, 4096> events{};
    REQUIRE(::poll(&renames, 1, 120'000) == 1);
    REQUIRE(::read(renames.fd, events.data(), events.size()) > 0);
  }
  ::close(renames.fd);
}

}  // namespace

TEST_CASE("a lookup table gives a file table's results, whatever its cache", "[threads]") {
  const Scratch scratch;
  const Shop shop(scratch);
  const Store file(Backend::file, scratch);
  const Store store(GENERATE(Backend::redis, Backend::sqlite, Backend::mysql), scratch);
  shop.load_into(file);
  shop.load_into(store);
  constexpr std::array caches{"", "size = 1", "size = 40, prewarm = true", "expire = \"1ns\"", "refresh = \"1ns\""};

  for (std::size_t query = 0; query < queries.size(); ++query) {
    const Stats expected_stats = run_pipeline(scratch, shop_pipeline(shop, file, queries[query], ""));
    const Lines expected = sorted_lines(scratch.read("out.csv"));
    REQUIRE(expected.size() > 100);
    // Between them, the stores try every cache on every query.
    for (std::size_t cache = (query + store.name().size()) % 2; cache < caches.size(); cache += 2) {
      INFO(store.name() << ", " << queries[query].title << ", cache: " << caches[cache]);
      const Stats stats = run_pipeline(scratch, shop_pipeline(shop, store, queries[query], caches[cache]),
                                       (query + cache) % 3 == 0 ? Mode::inlined : Mode::sharded);
      CHECK(sorted_lines(scratch.read("out.csv")) == expected);
      CHECK(stats.sources[0].late == expected_stats.sources[0].late);
      for (std::size_t join = 0; join < 3; ++join) {
        CHECK(stats.joins[join].matched == expected_stats.joins[join].matched);
        CHECK(stats.joins[join].unmatched == expected_stats.joins[join].unmatched);
      }
    }
  }
}

TEST_CASE("a server that restarts or hangs mid-run loses no row, and one that stays away ends the run") {
  const Scratch scratch;
  Store store(GENERATE(Backend::redis, Backend::mysql), scratch);
  INFO(store.name());
  store.load(two_users);
  const std::string table = store.declare(two_users, "expire = \"1ns\"", "timeout = \"200ms\"");

  scratch.write("patient.toml", credit_pipeline(table, "-", "retry_for = \"5m\""));
  for (const bool hangs : {false, true}) {
    CAPTURE(hangs);
    Process run({"bash", "-c", "exec \"$0\" run patient.toml 2>&1", weir_path()}, scratch.path(""));
    run.send("1,ann\n");
    REQUIRE(run.wait_for_output("1,1.50\n"));
    hangs ? store.server().freeze() : store.server().kill();
    run.send("2,bob\n3,eve\n4,ann\n");
    REQUIRE(run.wait_for_output("Trying again"));
    hangs ? store.server().thaw() : store.server().start();
    run.close_input();
    const Outcome outcome = run.wait();
    CHECK(outcome.status == 0);
    Lines rows = sorted_lines(outcome.out);
    std::erase_if(rows, [](const std::string& line) { return line.find(',') != 1; });
    CHECK(rows == Lines{"1,1.50", "2,2.00", "3,", "4,1.50", "n,credit"});
  }

  Process hasty({weir_path(), "run", scratch.write("hasty.toml", credit_pipeline(table, "-", "retry_for = \"2s\""))});
  hasty.send("1,ann\n");
  REQUIRE(hasty.wait_for_output("1,1.50\n"));
  store.server().freeze();
  hasty.send("2,bob\n");
  const Outcome given_up = hasty.wait();
  store.server().thaw();
  CHECK(given_up.status == 1);
  CHECK(given_up.out == "n,credit\n1,1.50\n");
  CHECK_SAYS(given_up.err, "Gave up after 2s");
  CHECK(given_up.err.find("secret") == std::string::npos);
}

TEST_CASE("rows that wait at a checkpoint get their answers after kill -9") {
  const Scratch scratch;
  const RedisServer redis;
  redis.run("HSET user:ann credit 1.5");
  scratch.write("orders.csv", "1,ann\n2,bob\n3,ann\n4,bob\n");
  const std::string table = fmt::format(R"toml([[table]]
name = "users"
fields = ["userId:string", "credit:decimal(2)"]
key = ["userId"]
lookup = {{ url = "{}", key = "user:{{userId}}" }}
)toml",
                                        redis.url());
  const std::vector<std::string> command{weir_path(),
                                         "run",
                                         scratch.write("p.toml", credit_pipeline(table, "orders.csv")),
                                         "--checkpoint",
                                         scratch.path("checkpoints"),
                                         "--set",
                                         "join.users.wait=1h",
                                         "--set",
                                         "checkpoint.every=100ms"};
  std::filesystem::create_directory(scratch.path("checkpoints"));
  Process first(command);
  await_later_checkpoint(scratch.path("checkpoints"));
  first.signal(SIGKILL);
  std::ignore = first.wait();

  redis.run("HSET user:bob credit 2");
  CHECK(Process(command).wait().status == 0);
  CHECK(sorted_lines(scratch.read("out.csv")) == Lines{"1,1.50", "2,2.00", "3,1.50", "4,2.00", "n,credit"});
}

TEST_CASE("a stored value that does not fit is an error that names its key and field", "[threads]") {
  const Scratch scratch;
  const Store store(GENERATE(Backend::redis, Backend::sqlite), scratch);
  const TableRows users{"users", two_users.fields, 1, {{"ann", "1.50"}, {"bob", "twelve"}}};
  store.load(users);
  const std::string pipeline = credit_pipeline(store.declare(users, "prewarm = true"), "orders.csv");

  scratch.write("orders.csv", "1,ann\n");
  CHECK(failure_of(scratch, pipeline).empty());
  scratch.write("orders.csv", "1,ann\n2,bob\n");
  CHECK_SAYS(failure_of(scratch, pipeline), R"(the row of userId = "bob": credit: "twelve" is not a decimal)");
  run_pipeline(scratch, credit_pipeline(store.declare(users) + "null = [\"twelve\"]\n", "orders.csv"));
  CHECK(sorted_lines(scratch.read("out.csv")) == Lines{"1,1.50", "2,", "n,credit"});
}

TEST_CASE("Redis is reached and searched as its URL and key say", "[threads]") {
  const Scratch scratch;
  const RedisServer redis("a secret");
  redis.run(R"(ACL SETUSER reader on >other ~* +hgetall +scan +select
SELECT 3
HSET "u[{7}]*" credit 1,5
HSET "u[{08}]*" credit 2
HSET "u[{9}]*" other 3
SET "u[{10}]*" text)");
  const auto pipeline = [&](std::string_view login, std::string_view path, std::string_view cache = "") {
    std::string text = credit_pipeline(fmt::format(R"toml([[table]]
name = "users"
fields = ["userId:int", "credit:decimal(2)"]
key = ["userId"]
decimal_mark = ","
default = {{ credit = "-1" }}
lookup = {{ url = "redis://{}127.0.0.1:{}{}", key = "u[{{{{userId}}}}]*" }}
cache = {{ {} }}
)toml",
                                                   login, redis.port(), path, cache),
                                       "orders.csv");
    return text.replace(text.find("userId:string"), 13, "userId:int");
  };

  scratch.write("orders.csv", "1,7\n2,8\n3,9\n");
  for (const bool prewarms : {false, true}) {
    const Stats stats = run_pipeline(scratch, pipeline("reader:other@", "/3", fmt::format("prewarm = {}", prewarms)));
    CHECK(sorted_lines(scratch.read("out.csv")) == Lines{"1,1.50", "2,-1.00", "3,", "n,credit"});
    CHECK(stats.tables[0].cache->lookups == (prewarms ? 1 : 3));
  }
  scratch.write("orders.csv", "1,10\n");
  CHECK_SAYS(failure_of(scratch, pipeline(":a%20secret@", "/3")), R"("u[{10}]*" is not a hash)");
  CHECK_SAYS(failure_of(scratch, pipeline("", "")), "the server wants a password");
  CHECK_SAYS(failure_of(scratch, pipeline(":wrong@", "")), "refused the user or password");
  CHECK_SAYS(failure_of(scratch, pipeline(":a%20secret@", "/99")), "out of range");
  CHECK_SAYS(failure_of(scratch, pipeline("", "/users")), "has no database number");
  CHECK_SAYS(failure_of(scratch, pipeline("", "?tls=1")), "has a parameter other than");
}

TEST_CASE("joins that a store cannot serve are refused") {
  const Scratch scratch;
  const auto refusal = [&](std::string_view table_keys, std::string_view on) -> std::string {
    const std::string text = fmt::format(R"(
source = [{{ name = "a", path = "a.csv", fields = ["k:int", "n:int", "t:timestamp"], time = "t" }},
          {{ name = "b", path = "b.csv", fields = ["k:int", "n:int", "t:timestamp"], time = "t" }}]
table = [{{ name = "c", key = ["id"], {} }}]
join = [{{ with = "b", on = "a.k = b.k" }}, {{ with = "c", on = "{}" }}]
window = {{ length = "1s" }}
output = [{{ name = "out", select = ["id"] }}])",
                                         table_keys, on);
    try {
      const Pipeline pipeline(load_spec(scratch.write("pipeline.toml", text)));
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  const std::string lookup = R"(lookup = { url = "redis://unused.invalid", key = "c:{id}" })";
  CHECK_SAYS(refusal(R"(fields = ["id:int"], )" + lookup, "id = a.n + b.n"),
             "a lookup table is looked up as a row arrives");
  CHECK_SAYS(refusal(R"(fields = ["id:timestamp"], time_format = "%Y", )" + lookup, "id = a.t"),
             "not in `time_format`");
}

}  // namespace weir::test
