#include "io/read_ahead.hpp"

#include <atomic>
#include <string>
#include <thread>
#include <vector>
#include <weir/engine.hpp>

#include "inputs/job.hpp"
#include "io/open.hpp"
#include "support/catch.hpp"
#include "support/text_input.hpp"

namespace weir::test {
namespace {

/// Gives chunks of no rows whose first line is their number, and then fails.
class NumberedChunks final : public Reader {
 public:
  explicit NumberedChunks(std::uint64_t count) : count_(count) {}

  std::unique_ptr<Decoder> make_decoder() override { return ++decoders, std::make_unique<Numbered>(*this); }
  [[nodiscard]] bool is_live() const override { return false; }
  [[nodiscard]] bool is_file_set() const override { return is_set; }
  [[nodiscard]] std::string place() const override { return "numbers"; }

  bool is_set = false;
  /// A claim does not return while this is set.
  std::atomic<bool> is_stuck{false};
  std::atomic<std::uint64_t> claimed{0};
  std::atomic<std::size_t> decoders{0};
  std::atomic<std::thread::id> claimer;

 private:
  class Numbered final : public Decoder {
   public:
    explicit Numbered(NumberedChunks& reader) : reader_(reader) {}

    Claim claim() override {
      reader_.claimer = std::this_thread::get_id();
      if (reader_.claimed == reader_.count_) throw Error(ErrorKind::data, "damaged");
      number_ = ++reader_.claimed;
      reader_.claimed.notify_all();
      reader_.is_stuck.wait(true);
      return Claim::chunk;
    }
    void decode(RowBatch& /*batch*/) override {}
    void settle(RowBatch& batch) override { batch.first_line = number_; }
    void whole_row(const RowBatch& /*batch*/, std::size_t /*row*/, std::span<Value> /*values*/) override {}
    std::string text_of(const RowBatch& /*batch*/, std::size_t /*row*/) override { return ""; }

   private:
    NumberedChunks& reader_;
    std::uint64_t number_ = 0;
  };

  std::uint64_t count_;
};

/// Sleeps as a worker does, so that a wake-up that is lost hangs the test.
class Sleeper {
 public:
  [[nodiscard]] std::function<void()> waker() {
    return [this] { ++wakes_, wakes_.notify_all(); };
  }
  template <typename IsReady>
  void wait_until(IsReady is_ready) {
    for (unsigned seen = wakes_; !is_ready(); seen = wakes_) wakes_.wait(seen);
  }
  Claim claim(Decoder& decoder) {
    Claim claim = Claim::nothing_yet;
    wait_until([&] { return (claim = decoder.claim()) != Claim::nothing_yet; });
    return claim;
  }

 private:
  std::atomic<unsigned> wakes_{0};
};

TEST_CASE("a thread reads only a few chunks ahead, reuses its decoders, and gives its error after them", "[threads]") {
  constexpr std::uint64_t count = 5000;
  Sleeper sleeper;
  auto own = std::make_unique<NumberedChunks>(count);
  const NumberedChunks& numbers = *own;
  const auto reader = read_ahead(std::move(own), sleeper.waker());
  const std::array decoders{reader->make_decoder(), reader->make_decoder(), reader->make_decoder()};
  RowBatch batch;
  for (std::uint64_t number = 1; number <= count; ++number) {
    Decoder& decoder = *decoders[number % decoders.size()];
    REQUIRE(sleeper.claim(decoder) == Claim::chunk);
    decoder.decode(batch);
    decoder.settle(batch);
    REQUIRE(batch.first_line == number);
    REQUIRE(numbers.claimed <= number + 4);
  }
  CHECK(message_of([&] { sleeper.claim(*decoders[0]); }) == "damaged");
  CHECK(numbers.claimer != std::this_thread::get_id());
  CHECK(numbers.decoders <= decoders.size() + 4);
}

TEST_CASE("a checkpoint does not wait for the thread of a set, which pauses after its claim", "[threads]") {
  constexpr std::uint64_t count = 2000;
  Sleeper sleeper;
  auto own = std::make_unique<NumberedChunks>(count);
  NumberedChunks& numbers = *own;
  numbers.is_set = true;
  numbers.is_stuck = true;
  const auto reader = read_ahead(std::move(own), sleeper.waker());
  const auto decoder = reader->make_decoder();
  numbers.claimed.wait(0);
  CHECK(!reader->try_pause());
  numbers.is_stuck = false;
  numbers.is_stuck.notify_all();

  RowBatch batch;
  for (std::uint64_t taken = 0; taken < count;) {
    sleeper.wait_until([&] { return reader->try_pause(); });
    const std::uint64_t claimed = numbers.claimed;
    REQUIRE((taken > 0 || claimed == 1));
    for (; taken < claimed; ++taken) {
      REQUIRE(sleeper.claim(*decoder) == Claim::chunk);
      decoder->decode(batch);
    }
    REQUIRE(numbers.claimed == claimed);
    reader->unpause();
    if (claimed < count) numbers.claimed.wait(claimed);
  }
}

TEST_CASE("a pipe is not caught up until its rows are claimed, and may be dropped while it is silent", "[threads]") {
  Pipe pipe;
  Sleeper sleeper;
  const InputPlan input = input_of({{"n", int_type}}, {.path = pipe.path(), .format = Format::jsonl});
  const auto reader = open_reader_for_workers(
      input, {.chunk_bytes = 4096, .log = [](LogLevel, std::string_view) {}, .wake = sleeper.waker()});
  const auto decoder = reader->make_decoder();
  RowBatch batch;
  for (std::uint64_t line = 1; line <= 500; ++line) {
    pipe.write("{\"n\":");
    sleeper.wait_until([&] { return reader->is_caught_up(); });
    REQUIRE(decoder->claim() == Claim::nothing_yet);
    pipe.write("1}\n");
    for (int look = 0; look < 20; ++look) REQUIRE(!reader->is_caught_up());
    REQUIRE(sleeper.claim(*decoder) == Claim::chunk);
    decoder->decode(batch);
    decoder->settle(batch);
    REQUIRE(batch.rows == 1);
    REQUIRE(batch.first_line == line);
  }
}

TEST_CASE("a version in a piped table is there for the row that is written after it", "[threads]") {
  Pipe users;
  Pipe orders;
  const Scratch scratch;
  users.write("id,level\n");
  orders.write("id\n");
  PipelineSpec spec =
      load_spec(scratch.write("p.toml", R"(
    source = [{ name = "orders", path = ")" +
                                            orders.path() + R"(", fields = ["id:int"] }]
    table = [{ name = "users", path = ")" + users.path() +
                                            R"(", fields = ["id:int", "level:int"], key = ["id"], live = true }]
    join = [{ with = "users", on = "orders.id = users.id", kind = "left" }]
    output = [{ name = "out", select = ["level"] }]
    engine = { shards = 2, pin = false })"));
  std::atomic<int> level{0};
  spec.outputs.front().path.clear();
  spec.outputs.front().on_row = [&](const RowView& row) {
    level = row[0].is_null() ? -1 : static_cast<int>(row[0].raw_bits());
    level.notify_all();
  };
  const Engine engine(Pipeline(spec), {.mode = Mode::sharded});
  for (int round = 1; round <= 200; ++round) {
    const int before = level;
    for (int version = 1; version <= 10; ++version) users.write("7," + std::to_string((10 * round) + version) + "\n");
    orders.write("7\n");
    level.wait(before);
    REQUIRE(level == (10 * round) + 10);
  }
}

std::size_t threads_of_this_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST_CASE("an inline engine reads a pipe with no thread") {
  const CountingJob job;
  const Pipe pipe;
  PipelineSpec spec = load_spec(job.path("p.toml"));
  spec.sources.front().file.path = pipe.path();
  spec.outputs.front().path = job.path("out.csv");
  const std::size_t before = threads_of_this_process();
  const Engine engine{Pipeline(spec)};
  CHECK(threads_of_this_process() <= before);
}

}  // namespace
}  // namespace weir::test
