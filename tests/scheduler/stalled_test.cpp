#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <latch>
#include <optional>
#include <thread>
#include <weir/file_handle.hpp>

#include "api/assemble.hpp"
#include "random/dice.hpp"
#include "scheduler/files.hpp"

namespace weir::test {
namespace {

constexpr std::size_t workers = 3;

/// Each row of "a" has one partner. The caller steps the workers, of which the first also runs the merger.
struct SteppedJoin {
  explicit SteppedJoin(std::size_t rows) : times_found(rows) {
    PipelineSpec spec = pairs([this](const RowView& row) {
      times_found[static_cast<std::size_t>(row[0].as_int())] += row[0].as_int() == row[1].as_int() ? 1 : 2;
    });
    read_numbered_rows(spec, scratch, rows, rows);
    spec.engine.shards = workers;
    runtime = assemble(Pipeline(spec), {.mode = Mode::sharded, .chunk_bytes = 512, .ring_batches = 4}, Threads::manual);
  }

  [[nodiscard]] bool has_each_match_once() const {
    runtime->rethrow();
    return std::ranges::all_of(times_found, [](int times) { return times == 1; });
  }

  Scratch scratch;
  std::vector<int> times_found;
  std::unique_ptr<Runtime> runtime;
};

/// Holds a thread wherever a signal finds it.
struct Brake {
  static void hold(int /*signal*/) {
    const int saved = errno;
    is_held = true;
    pollfd release{event, POLLIN, 0};
    // Gives way in the end, so that a thread that waits for this one fails the test and does not hang it.
    if (poll(&release, 1, 10'000) != 1) ++times_given_way;
    is_held = false;
    errno = saved;
  }

  static inline std::atomic<int> event;
  static inline std::atomic<bool> is_held;
  static inline std::atomic<int> times_given_way;
};

template <typename Condition>
void yield_until(Condition condition) {
  while (!condition()) std::this_thread::yield();
}

}  // namespace

TEST_CASE("beside a worker that takes no steps, the others read up to their credits and store all that is theirs") {
  reference::Dice dice(GENERATE(1, 2, 3));
  SteppedJoin join(6000);
  Runtime& runtime = *join.runtime;
  for (int round = 0; round < 5; ++round) {
    for (std::size_t steps = dice.below(60); steps > 0; --steps)
      runtime.step(dice.below(workers), dice.between(1, 300));
    const std::size_t stopped = 1 + dice.below(workers - 1);
    const std::size_t other = workers - stopped;
    for (bool moved = true; moved;) {
      moved = runtime.step(0, dice.between(1, 300));
      moved = runtime.step(other, dice.between(1, 300)) || moved;
    }
    const Stats stats = runtime.stats();
    CHECK(stats.by_shard[stopped].ring_fill == 1);
    CHECK(stats.by_shard[0].ring_fill == 0);
    CHECK(stats.by_shard[other].ring_fill == 0);
  }
  while (!runtime.ended()) runtime.step(dice.below(workers), 1000);
  CHECK(join.has_each_match_once());
}

TEST_CASE("a worker that is stopped in the middle of a step blocks no other thread", "[threads]") {
  SteppedJoin join(20'000);
  Runtime& runtime = *join.runtime;
  const FileHandle event(eventfd(0, EFD_CLOEXEC));
  Brake::event = event.get();
  const auto old_handler = std::signal(SIGUSR1, Brake::hold);
  std::array<std::atomic<std::size_t>, workers> steps{};
  std::atomic<bool> is_over = false;
  std::vector<std::thread> threads;
  threads.reserve(workers);
  for (std::size_t worker = 0; worker < workers; ++worker) {
    threads.emplace_back([&, worker] {
      for (; !is_over; ++steps[worker]) {
        if (!runtime.step(worker, 500)) std::this_thread::yield();
      }
    });
  }
  reference::Dice dice(1);
  for (int round = 0; round < 60 && Brake::times_given_way < 2; ++round) {
    const std::size_t stopped = dice.below(workers);
    pthread_kill(threads[stopped].native_handle(), SIGUSR1);
    yield_until([] { return Brake::is_held.load(); });
    for (std::size_t worker = 0; worker < workers; ++worker) {
      const std::size_t enough = steps[worker] + (worker == stopped ? 0 : 3);
      yield_until([&] { return steps[worker] >= enough; });
    }
    CHECK(runtime.stats().shards == workers);
    eventfd_t count = 1;
    eventfd_write(event.get(), count);
    yield_until([] { return !Brake::is_held; });
    eventfd_read(event.get(), &count);
  }
  yield_until([&] { return runtime.ended(); });
  is_over = true;
  for (std::thread& thread : threads) thread.join();
  std::signal(SIGUSR1, old_handler);
  // Once in a long while, the signal finds a worker inside the allocator, which has locks of its own.
  CHECK(Brake::times_given_way < 2);
  CHECK(join.has_each_match_once());
}

TEST_CASE("a sink that blocks holds up no worker until its buffers are full", "[threads]") {
  const Scratch scratch;
  PipelineSpec spec = pairs({});
  spec.outputs[0].path = scratch.path("out");
  spec.engine.max_pending = 4096;
  const std::string_view callback = GENERATE("none", "on_row", "on_window_close", "late");
  CAPTURE(callback);
  if (callback == "on_row")
    spec.outputs.push_back({.name = "counts", .aggregate = {"count(*) as n"}, .on_row = [](const RowView&) {}});
  if (callback == "on_window_close") spec.on_window_close = [](const WindowBounds&) {};
  if (callback == "late") spec.late.on_row = [](const LateRow&) {};
  REQUIRE(mkfifo(spec.outputs[0].path.c_str(), 0600) == 0);
  const FileHandle pipe(open(spec.outputs[0].path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  Engine engine = start(spec, {.mode = Mode::sharded});
  std::array producers{engine.producer("a"), engine.producer("b")};
  engine.flush();
  while (write(pipe.get(), " ", 1) == 1) {
  }

  std::int64_t pairs_pushed = 0;
  for (const std::int64_t rows : {1, 1000, 1000}) {
    std::vector<std::string> keys;
    std::vector<Value> values;
    keys.reserve(static_cast<std::size_t>(rows));
    for (; std::ssize(keys) < rows; ++pairs_pushed)
      values.insert(values.end(), {keys.emplace_back(std::to_string(pairs_pushed)), pairs_pushed, 1});
    for (Producer& producer : producers) producer.push_batch(values);
    yield_until([&] { return std::cmp_equal(engine.stats().joins[0].matched, pairs_pushed); });
  }

  std::int64_t lines = 0;
  for (std::array<char, 4096> bytes; lines < 1 + pairs_pushed; std::this_thread::yield()) {
    lines += std::count(bytes.data(), bytes.data() + std::max<ssize_t>(read(pipe.get(), bytes.data(), bytes.size()), 0),
                        '\n');
  }
  engine.finish();
  CHECK(std::cmp_equal(engine.stats().outputs[0].rows, pairs_pushed));
}

TEST_CASE("a log that blocks holds up no worker and no result", "[threads]") {
  std::latch may_return(1);
  Lines logged;
  std::atomic<int> matches = 0;
  PipelineSpec spec = pairs([&](const RowView&) { ++matches; });
  spec.time.lag = 0ms;
  const auto log = [&](LogLevel, std::string_view message) {
    may_return.wait();
    logged.emplace_back(message);
  };
  Engine engine = start(spec, {.mode = Mode::sharded, .log = log});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  for (int n = 0; n < 100; ++n) {
    a.push({std::to_string(n), n, 1000});
    a.push({"late", n, 0});
    b.push({std::to_string(n), n, 1000});
    yield_until([&] { return matches > n; });
  }
  may_return.count_down();
  GENERATE(true, false) ? engine.flush() : engine.finish();
  // The first three late rows, the 10th and the 100th.
  REQUIRE(logged.size() == 5);
  for (std::size_t index = 0; const char* place : {"a:2:", "a:4:", "a:6:", "a:20:", "a:200:"})
    CHECK(logged[index++].starts_with(place));
}

TEST_CASE("the debug log loses no window to a reader that is far behind", "[threads]") {
  constexpr std::int64_t windows = Log::capacity + 100;
  std::latch may_return(1);
  std::int64_t logged = 0;
  PipelineSpec spec = totals([](const RowView&) {});
  spec.window = tumbling(1ms);
  const auto log = [&](LogLevel, std::string_view message) {
    may_return.wait();
    logged += message.starts_with("closed ") ? 1 : 0;
  };
  Engine engine = start(spec, {.mode = Mode::sharded, .log = log, .log_level = LogLevel::debug});
  Producer events = engine.producer("events");
  for (std::int64_t n = 0; n < windows; ++n) events.push({"k", n, n});
  yield_until([&] { return std::cmp_greater_equal(engine.stats().windows_closed, Log::capacity / 2); });
  may_return.count_down();
  engine.finish();
  CHECK(logged == windows);
}

TEST_CASE("a log callback that throws, or waits for its own engine, stops that engine", "[threads]") {
  const bool throws = GENERATE(true, false);
  PipelineSpec spec = totals([](const RowView&) {});
  spec.time.lag = 0ms;
  std::optional<Engine> engine;
  const auto log = [&](LogLevel, std::string_view) {
    if (throws) throw Error(ErrorKind::io, "no");
    engine->finish();
  };
  engine.emplace(Pipeline(spec), Options{.mode = Mode::sharded, .log = log});
  Producer events = engine->producer("events");
  const auto run = [&] {
    events.push({"k", 1, 1000});
    events.push({"late", 1, 0});
    engine->wait_for(1h);
  };
  CHECK(error_of(run) == (throws ? ErrorKind::io : ErrorKind::usage));
}

}  // namespace weir::test
