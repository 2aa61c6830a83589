#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>
#include <weir/error.hpp>

#include "lookup/stores.hpp"
#include "random/dice.hpp"
#include "runtime/driver.hpp"
#include "support/catch.hpp"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

/// Keys come back within the ttl and after it, and some rows are late.
std::string random_orders(std::uint64_t seed, std::size_t count, std::int64_t first_time, std::size_t note_bytes = 0) {
  reference::Dice dice(seed);
  std::string text = "shop,id,n,t,note\n";
  for (std::size_t row = 0; row < count; ++row) {
    // The two parts of a key must not run together.
    text += fmt::format("{},{},{},{},{}\n", dice.pick({"a", "a:id:1", "a\\", ""}), dice.below(25), row,
                        first_time + (static_cast<std::int64_t>(row) * 1000) + dice.between(0, 30'000),
                        std::string(note_bytes, '.'));
  }
  return text;
}

std::string dedup_pipeline(std::string_view url, std::string_view input = "orders.csv", std::string_view more = "") {
  return fmt::format(R"([[source]]
name = "orders"
path = "{}"
fields = ["shop:string", "id:int", "n:int", "t:timestamp"]
time = "t"
lag = "20s"
dedup = {{ key = ["shop", "id"], ttl = "1m"{} }}
[window]
length = "10s"
[[output]]
name = "out"
select = ["n"]
path = "out.csv"
[late]
path = "late.jsonl"
{})",
                     input, url.empty() ? "" : fmt::format(", url = \"{}\"", url), more);
}

Lines results_in(const Scratch& scratch, const std::string& folder = "") {
  return sorted_lines(scratch.read(folder + "out.csv") + scratch.read(folder + "late.jsonl"));
}

/// Asks a store directly, about rows of a topic.
class Asker {
 public:
  explicit Asker(const RedisServer& redis)
      : pipeline_(PipelineSpec{.sources = {{.name = "orders",
                                            .fields = {"id:string", "t:timestamp"},
                                            .time = "t",
                                            .dedup = DedupSpec{{"id"}, 10s, redis.url()},
                                            .kafka = KafkaSpec{"unused", "orders", "group"}}},
                               .outputs = {{.name = "out", .select = {"id"}, .path = "-"}}}),
        store_(redis_connector().driver().open_dedup(plan_of(pipeline_), 0, context_)) {}

  /// The rows all have the key "x", and come in the order of their times.
  std::string verdicts(std::size_t partition, std::uint64_t first_offset, const std::vector<std::int64_t>& seconds) {
    std::vector<DedupStore::Question> questions;
    for (const std::int64_t second : seconds) {
      questions.push_back({"\x01x", second * 1000, (second - 10) * 1000, first_offset++});
    }
    store_->ask(partition, questions);
    std::unique_lock lock(mutex_);
    woken_.wait(lock, [this] { return store_->has_answered(); });
    std::string text;
    for (const std::uint8_t is_duplicate : store_->answers()) text += is_duplicate != 0 ? 'D' : '.';
    return text;
  }

 private:
  void wake() {
    const std::scoped_lock lock(mutex_);
    woken_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable woken_;
  EngineContext context_{[](LogLevel, std::string_view) {}, [this] { wake(); }, [] { return false; }};
  Pipeline pipeline_;
  std::unique_ptr<DedupStore> store_;
};

}  // namespace

TEST_CASE("shared dedup judges one process's rows as local dedup does, also when they are read again", "[threads]") {
  const Scratch scratch;
  const RedisServer redis("a secret");
  scratch.write("orders.csv",
                random_orders(1, 2000, GENERATE(std::int64_t{-1'000'000}, std::int64_t{1'700'000'000'000})));
  const SourceStats local = run_pipeline(scratch, dedup_pipeline("")).sources[0];
  const Lines expected = results_in(scratch);
  REQUIRE(local.duplicate > 100);
  REQUIRE(local.late > 10);

  for (const Mode mode : {Mode::sharded, Mode::inlined}) {
    CHECK(run_pipeline(scratch, dedup_pipeline(redis.url()), mode).sources[0].duplicate == local.duplicate);
    CHECK(results_in(scratch) == expected);
  }
  const int seconds_left = std::stoi(redis.run("TTL weir:dedup::orders(id,shop)out:7:a"));
  CHECK((seconds_left > 0 && seconds_left <= 60));
}

TEST_CASE("a replayed row gets its first verdict, and the same offset of another partition is another row",
          "[threads]") {
  const RedisServer redis;
  CHECK(Asker(redis).verdicts(0, 0, {0, 10, 11, 12, 30, 30}) == ".D.D.D");
  Asker next_owner(redis);
  CHECK(next_owner.verdicts(1, 4, {30, 41}) == "D.");
  CHECK(next_owner.verdicts(0, 0, {0, 10, 11}) == ".D.");
  CHECK(next_owner.verdicts(0, 3, {12, 30, 30, 45, 52}) == "D.DD.");
}

TEST_CASE("the first format of a dedup key is read, and a later one is refused", "[threads]") {
  const RedisServer redis;
  Asker asker(redis);
  redis.run("ZADD weir:dedup:orders:id:x 0 1:10000000000000100000000000 4000000000 4bd4545ecfd583f3");
  CHECK(asker.verdicts(2, 5, {90, 110, 111}) == ".D.");
  const std::string name = GENERATE("weir:dedup:orders:id:x", "weir:dedup::orders(id)out:x");
  redis.run(fmt::format(fmt::runtime(GENERATE("ZADD {} -9999999999 3:later", "SET {} text")), name));
  CHECK_THROWS_WITH(asker.verdicts(0, 0, {200}),
                    fmt::format("dedup of \"orders\" ({}): \"{}\" was written by a later weir or by another program. "
                                "Upgrade, or add ?prefix=name: to the URL to keep these keys apart.",
                                redis.url(), name));
}

TEST_CASE("the second format of a dedup key is read", "[threads]") {
  const RedisServer redis;
  redis.run(
      "ZADD weir:dedup::orders(id)out:x -4000000000 2:10000000000000100000000000aadb8d226120c3b60000000000000000 "
      "4000000000 4bd4545ecfd583f3");
  CHECK(Asker(redis).verdicts(3, 5, {90, 110}) == "DD");
  CHECK(Asker(redis).verdicts(2, 5, {90, 110, 111}) == ".D.");
  // The partition has taken that head for its own.
  CHECK(redis.run("ZCOUNT weir:dedup::orders(id)out:x -inf 0") == "1\n");
}

TEST_CASE("a server that loses or evicts keys ends the run", "[threads]") {
  const RedisServer redis;
  Asker asker(redis);
  CHECK(asker.verdicts(0, 0, {0}) == ".");
  const auto [commands, cause] = GENERATE(
      table<std::string, std::string>({{"FLUSHALL", "has lost keys of this run"},
                                       {"SETRANGE large 9000000 x\nCONFIG SET maxmemory-policy allkeys-lru\nCONFIG SET "
                                        "maxmemory 8mb\nSET a b\nCONFIG SET maxmemory 0",
                                        "is evicting keys"}}));
  redis.run(commands);
  std::string message;
  try {
    asker.verdicts(0, 1, {1});
  } catch (const Error& error) {
    message = error.what();
  }
  CHECK_SAYS(message, cause);
}

TEST_CASE("two processes accept each key once between them, even from equal files") {
  const Scratch first;
  const Scratch second;
  const RedisServer redis;
  std::string orders = "shop,id,n,t\n";
  for (int id = 0; id < 3000; ++id) orders += fmt::format("a,{0},{0},5\n", id);
  for (const Scratch* scratch : {&first, &second}) {
    scratch->write("orders.csv", orders);
    scratch->write("p.toml", dedup_pipeline(redis.url()));
  }
  Process beside({weir_path(), "run", first.path("p.toml")});
  REQUIRE(run_weir({"run", second.path("p.toml")}).status == 0);
  REQUIRE(beside.wait().status == 0);
  Lines both = sorted_lines(first.read("out.csv") + second.read("out.csv"));
  std::erase(both, "n");
  CHECK(both.size() == 3000);
  CHECK(std::ranges::adjacent_find(both) == both.end());

  const auto accepted_of = [&](const std::string& url, const std::string& input, const std::string& rows) {
    CHECK(run_weir({"run", first.write("p.toml", dedup_pipeline(url, input))}, rows).status == 0);
    return first.read("out.csv");
  };
  // Each pipe is a new input.
  const std::string one_new = "shop,id,n,t\nb,1,1,5\n";
  CHECK(accepted_of(redis.url() + "?prefix=other:", "-", one_new) == "n\n1\n");
  CHECK(accepted_of(redis.url() + "?prefix=other:", "-", one_new) == "n\n");
}

TEST_CASE("a file knows its rows in keys of the first format, and both versions of its note are read") {
  const RedisServer redis;
  redis.run("ZADD weir:dedup:orders:shop:b:id:1 0 1:10000000000000000005000000 4000000000 520460bb723539af");
  // Copies of a file are different inputs, unless their notes say that they are one.
  const auto accepted_with = [&](std::string_view note, std::string_view row) {
    const Scratch job;
    job.write("orders.csv", fmt::format("shop,id,n,t\n{}\n", row));
    job.write("p.toml", dedup_pipeline(redis.url()));
    std::filesystem::create_directory(job.path("saved"));
    job.write("saved/dedup-0", note);
    CHECK(run_weir({"run", "p.toml", "--checkpoint", "saved"}, "", job.path("")).status == 0);
    return job.read("out.csv");
  };
  CHECK(accepted_with("1 17606954401583111983 78\n", "b,1,1,5") == "n\n");
  CHECK(accepted_with("1 17606954401583111983 77\n", "b,1,1,5") == "n\n1\n");
  CHECK(accepted_with("2 5 77\n", "b,2,2,5") == "n\n2\n");
  CHECK(accepted_with("2 5 77\n", "b,2,2,5") == "n\n2\n");
  CHECK(accepted_with("2 6 77\n", "b,2,2,5") == "n\n");
}

TEST_CASE("shared dedup outlasts kill -9, a restart of Redis and a move of the job's folder") {
  const Scratch scratch;
  RedisServer redis;
  std::filesystem::create_directory(scratch.path("job"));
  scratch.write("job/orders.csv", random_orders(2, 20'000, 0, 1000));
  REQUIRE(run_weir({"run", scratch.write("job/p.toml", dedup_pipeline(""))}).status == 0);
  const Lines expected = results_in(scratch, "job/");
  // A run cannot get far ahead of the reader of this output, and so cannot end before the test lets it.
  const std::string brake =
      fmt::format("[[output]]\nname = 'brake'\nselect = ['windowStart', \"'{}' as wide\"]\n", std::string(1000, '.'));
  scratch.write("job/p.toml", dedup_pipeline(redis.url(), "orders.csv", brake + "[checkpoint]\nevery = '20ms'"));
  const std::vector<std::string> command{weir_path(), "run", "p.toml", "--checkpoint", "checkpoints"};
  reference::Dice dice(3);
  const auto reaches_leg = [&](Process& run, std::int64_t leg) {
    return run.wait_for_output(fmt::format("\n{},", ((leg * 250) - dice.between(0, 100)) * 10'000));
  };

  for (int crash = 1; crash <= 4; ++crash) {
    Process run(command, scratch.path("job"));
    REQUIRE(reaches_leg(run, crash));
    run.signal(SIGKILL);
    REQUIRE(run.wait().status == 128 + SIGKILL);
  }
  std::filesystem::rename(scratch.path("job"), scratch.path("moved"));
  Process last(command, scratch.path("moved"));
  REQUIRE(reaches_leg(last, 5));
  redis.stop();
  redis.start();
  const Outcome outcome = last.wait();
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  // It counts its calls anew at a restart, so there were rows left to judge.
  CHECK_SAYS(redis.run("INFO commandstats"), "cmdstat_eval");
  CHECK((results_in(scratch, "moved/") == expected));
}

}  // namespace weir::test
