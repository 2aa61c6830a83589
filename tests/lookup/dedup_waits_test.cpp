// Chunks that wait for a shared dedup store, with stores that answer when the test says so.

#include <fmt/core.h>

#include <array>
#include <map>
#include <random>

#include "api/assemble.hpp"
#include "api/fixtures.hpp"
#include "runtime/driver.hpp"
#include "support/scratch.hpp"

namespace weir::test {
namespace {

/// What the stores of one source share. A key's first row is its only one.
struct KeyServer {
  std::map<std::string, std::uint64_t> first_lines;
  std::atomic<bool> is_asked{false};
  std::atomic<bool> is_held{true};
};

class HeldStore final : public DedupStore {
 public:
  explicit HeldStore(KeyServer& server) : server_(server) {}

  void ask(std::size_t /*partition*/, std::span<const Question> questions) override {
    answers_.clear();
    for (const Question& row : questions)
      answers_.push_back(server_.first_lines.emplace(row.key, row.line).first->second != row.line ? 1 : 0);
    server_.is_asked = true;
  }
  [[nodiscard]] bool has_answered() const noexcept override { return !server_.is_held; }
  [[nodiscard]] std::span<const std::uint8_t> answers() override {
    server_.is_asked = false;
    return answers_;
  }

 private:
  KeyServer& server_;
  std::vector<std::uint8_t> answers_;
};

/// Joins the files "a" and "b", each of which has every key twice.
class HeldJob final : public Driver {
 public:
  static constexpr int keys = 300;

  HeldJob() {
    std::string rows = "key,n,t\n";
    for (int n = 0; n < 2 * keys; ++n) rows += fmt::format("k{},{},{}\n", n / 2, n, n * 100);
    for (SourceSpec& source : spec.sources) {
      source.file.path = scratch.write(source.name + ".csv", rows);
      source.dedup = {.key = {"key"}, .ttl = 1h, .url = "redis://held"};
    }
    spec.time.lag = 1s;
  }

  [[nodiscard]] std::string_view scheme() const noexcept override { return "redis"; }
  [[nodiscard]] std::unique_ptr<DedupStore> open_dedup(const Plan& /*plan*/, std::size_t stream,
                                                       const EngineContext& /*context*/) const override {
    return std::make_unique<HeldStore>(servers[stream]);
  }

  [[nodiscard]] std::unique_ptr<Runtime> start(std::string checkpoints = "") const {
    return assemble(Pipeline(spec),
                    {.mode = Mode::sharded,
                     .chunk_bytes = 256,
                     .connectors = {Connector(*this)},
                     .checkpoint_folder = std::move(checkpoints)},
                    Threads::manual);
  }

  /// One step of a worker, and now and then a store begins or ceases to answer.
  void step(Runtime& runtime) {
    runtime.step(random_() % runtime.workers(), 100);
    runtime.rethrow();
    if (random_() % 4 == 0) servers[random_() % 2].is_held = random_() % 2 == 0;
  }

  [[nodiscard]] static Lines answer() {
    Lines lines;
    for (int key = 0; key < keys; ++key) lines.push_back(fmt::format("{0},{0}", 2 * key));
    return sorted(lines);
  }

  Scratch scratch;
  Results results;
  PipelineSpec spec = pairs(results.callback());
  mutable std::array<KeyServer, 2> servers;

 private:
  std::mt19937 random_{1};
};

void step_until_at_rest(Runtime& runtime) {
  for (std::size_t step = 0; step < 200; ++step) runtime.step(step % runtime.workers(), 1000);
}

TEST_CASE("while a chunk waits for its dedup store, other sources are read and ask theirs") {
  HeldJob job;
  job.spec.engine.shards = GENERATE(1U, 3U);
  const std::unique_ptr<Runtime> runtime = job.start();
  step_until_at_rest(*runtime);
  CHECK((job.servers[0].is_asked && job.servers[1].is_asked));
  CHECK(runtime->stats().sources[1].read == 0);

  job.servers[1].is_held = false;
  step_until_at_rest(*runtime);
  const Stats stats = runtime->stats();
  CHECK(stats.sources[0].read == 0);
  CHECK(stats.sources[1].read > 0);
  // A file still does not run ahead.
  CHECK(stats.sources[1].read < 100);

  while (!runtime->ended()) job.step(*runtime);
  CHECK(job.results.take() == HeldJob::answer());
  CHECK(runtime->stats().sources[0].duplicate == HeldJob::keys);
}

TEST_CASE("a stop or a checkpoint loses no chunk that waits for a dedup store", "[threads]") {
  HeldJob job;
  job.spec.checkpoint.every = 1ms;
  for (const std::uint64_t rows : {50, 200, 350, 500, 1000}) {
    const std::unique_ptr<Runtime> runtime = job.start(job.scratch.path("saved"));
    while (!runtime->ended()) {
      job.step(*runtime);
      if (job.servers[0].is_asked && runtime->stats().sources[0].read >= rows) runtime->stop();
    }
  }
  CHECK(job.results.take() == HeldJob::answer());
}

TEST_CASE("a table's change does not overtake pushed rows that wait for a dedup store") {
  HeldJob job;
  job.spec.sources.pop_back();
  job.spec.sources[0].file = {};
  job.spec.tables = {{.name = "b", .fields = {"key:string", "n:int"}, .key = {"key"}}};
  job.spec.window.reset();
  job.spec.time.lag.reset();
  job.spec.outputs[0].emit = OutputSpec().emit;
  const std::unique_ptr<Runtime> runtime = job.start();
  Inlet& table = runtime->open_inlet("b", true);
  Inlet& rows = runtime->open_inlet("a", false);
  REQUIRE(runtime->call(table, PushCall::row, std::array<Value, 2>{"k", 10}, false));
  REQUIRE(runtime->call(rows, PushCall::row, std::array<Value, 3>{"k", 1, Timestamp{0}}, false));
  REQUIRE(runtime->call(table, PushCall::row, std::array<Value, 2>{"k", 20}, false));
  step_until_at_rest(*runtime);
  CHECK(job.servers[0].is_asked);
  job.servers[0].is_held = false;
  step_until_at_rest(*runtime);
  CHECK(job.results.take() == Lines{"1,10"});
  CHECK(runtime->stats().tables[0].read == 2);
}

}  // namespace
}  // namespace weir::test
