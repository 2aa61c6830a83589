#include <future>
#include <set>
#include <thread>

#include "api/fixtures.hpp"
#include "support/scratch.hpp"

namespace weir::test {
namespace {

/// Row i of each side has the time i × 700 ms, and meets its partner one or two rows later.
void push_side(Producer& producer, int shift, std::uint64_t row) {
  producer.push({"k" + std::to_string((row + shift) / 2), row, row * 700});
}

}  // namespace

TEST_CASE("stop delivers the closed windows and leaves the open ones", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Engine engine = start(totals(results.callback()), {.mode = mode});
  Producer events = engine.producer("events");
  events.push({"k", 1, 1000});
  events.push({"k", 2, 11'000});
  engine.flush();
  CHECK_FALSE(engine.wait_for(0s));
  std::thread([&] { engine.stop(); }).join();
  CHECK(engine.wait_for(1min));
  engine.finish();
  CHECK(results.take() == Lines{"0,10000,1,1"});
  CHECK(events.acknowledged() == 1);
}

TEST_CASE("an engine ends by itself when its last producer is closed, or with its files", "[threads]") {
  IN_BOTH_MODES();
  const Scratch scratch;
  Results results;
  PipelineSpec spec = totals(results.callback());
  const bool from_file = GENERATE(false, true);
  if (from_file) spec.sources[0].file.path = scratch.write("events.csv", "key,n,t\nk,1,1000\n");
  Engine engine = start(spec, {.mode = mode});
  if (from_file) {
    CHECK(error_of([&] { return engine.producer("events"); }) == ErrorKind::usage);
  } else {
    Producer events = engine.producer("events");
    events.push({"k", 1, 1000});
    events.close();
  }
  CHECK(engine.wait_for(1min));
  CHECK(results.take() == Lines{"0,10000,1,1"});
}

TEST_CASE("stop delivers a window that has closed and is not yet written", "[threads]") {
  IN_BOTH_MODES();
  std::size_t rows = 0;
  Engine engine = start(pairs([&](const RowView&) { ++rows; }, Emit::per_window), {.mode = mode, .push_budget = 1});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  for (int i = 0; i < 50; ++i) {
    a.push({"k", i, 1000});
    b.push({"k", i, 1000});
  }
  engine.advance_time(Timestamp{10'000});
  engine.stop();
  engine.finish();
  CHECK(rows == 2500);
}

TEST_CASE("a file's rows can wait for a pushed table", "[threads]") {
  IN_BOTH_MODES();
  const Scratch scratch;
  Results results;
  PipelineSpec spec = totals({});
  spec.sources[0].file.path = scratch.write("events.csv", "key,n,t\nk,1,1000\n");
  spec.tables = {{.name = "users", .fields = {"key:string", "level:string"}, .key = {"key"}}};
  spec.joins = {{.with = "users", .on = "events.key = users.key", .wait = 1h}};
  spec.outputs = {{.name = "out", .select = {"n", "level"}, .on_row = results.callback()}};
  Engine engine = start(spec, {.mode = mode});
  engine.flush();
  engine.table("users").upsert({"k", "gold"});
  CHECK(engine.wait_for(1min));
  CHECK(results.take() == Lines{"1,gold"});
}

TEST_CASE("engines and producers can be moved, and an unfinished engine dropped", "[threads]") {
  IN_BOTH_MODES();
  Results kept;
  Results dropped;
  Engine engine = start(totals(dropped.callback()), {.mode = mode});
  engine = start(totals(kept.callback()), {.mode = mode});
  Producer events = engine.producer("events");
  events.push({"k", 1, 1000});
  // The producer that is replaced holds no window back.
  events = engine.producer("events");
  Producer moved = std::move(events);
  moved.push({"k", 2, 10'000});
  CHECK(kept.take_after_flush(engine) == Lines{"0,10000,1,1"});
  CHECK(dropped.take().empty());
}

TEST_CASE("a source for which no producer was taken is empty at the finish", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = pairs(results.callback());
  spec.joins[0].kind = JoinKind::left;
  Engine engine = start(spec, {.mode = mode});
  engine.producer("a").push({"k", 1, 1000});
  CHECK(results.take_after_flush(engine).empty());
  engine.finish();
  CHECK(results.take() == Lines{"1,"});
}

TEST_CASE("replaying what was not acknowledged loses no result", "[threads]") {
  IN_BOTH_MODES();
  constexpr std::uint64_t rows = 200;
  const std::uint64_t crash_at = GENERATE(31, 150);
  const int shape = GENERATE(0, 1, 2);
  std::set<std::string> seen;
  PipelineSpec spec = pairs([&](const RowView& row) { seen.insert(line_of(row)); });
  spec.time.lag = 3s;
  spec.window = sliding(10s, 5s);
  if (shape == 1) {
    spec.window.reset();
    spec.outputs[0].emit.reset();
    spec.joins[0].within = Within{-3s, 3s};
  } else if (shape == 2) {
    spec.outputs[0] = {.name = "out", .aggregate = {"sum(a.n + b.n) as total"}, .on_row = spec.outputs[0].on_row};
  }
  using Positions = std::pair<std::uint64_t, std::uint64_t>;
  const auto run = [&](Positions from, std::uint64_t to) {
    Engine engine = start(spec, {.mode = mode});
    Producer a = engine.producer("a");
    Producer b = engine.producer("b");
    for (std::uint64_t i = 0; i < to; ++i) {
      if (i >= from.first) push_side(a, 0, i);
      if (i >= from.second) push_side(b, 1, i);
    }
    to == rows ? engine.finish() : engine.flush();
    const Positions acknowledged{a.acknowledged(), b.acknowledged()};
    engine.stop();
    engine.finish();
    return acknowledged;
  };

  CHECK(run({0, 0}, rows) == Positions{rows, rows});
  const std::set<std::string> unbroken = std::exchange(seen, {});
  const Positions acknowledged = run({0, 0}, crash_at);
  CHECK(acknowledged.first < crash_at);
  CHECK(acknowledged.first + 40 > crash_at);
  run(acknowledged, rows);
  CHECK(std::ranges::includes(seen, unbroken));
}

TEST_CASE("with no window, a row is acknowledged once it is written", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = totals({});
  spec.window.reset();
  spec.outputs = {{.name = "out", .select = {"n"}, .on_row = results.callback()}};
  Engine engine = start(spec, {.mode = mode});
  Producer events = engine.producer("events");
  events.push({"k", 1, 5000});
  events.push({"k", 2, 1000});
  CHECK(results.take_after_flush(engine) == Lines{"1", "2"});
  CHECK(events.acknowledged() == 2);
}

TEST_CASE("sharded, a lone row is delivered with no flush", "[threads]") {
  std::promise<std::thread::id> delivered;
  Engine engine = start(pairs([&](const RowView&) { delivered.set_value(std::this_thread::get_id()); }),
                        {.mode = Mode::sharded, .wait = GENERATE(Wait::park, Wait::spin)});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  a.push({"k", 1, 1000});
  b.push({"k", 2, 1000});
  std::future<std::thread::id> thread = delivered.get_future();
  REQUIRE(thread.wait_for(1min) == std::future_status::ready);
  CHECK(thread.get() != std::this_thread::get_id());
}

TEST_CASE("try_push fails at max_pending and takes nothing", "[threads]") {
  std::atomic<bool> entered = false;
  std::atomic<bool> released = false;
  std::uint64_t delivered = 0;
  PipelineSpec spec = totals({});
  spec.window.reset();
  spec.engine = {.shards = 1, .max_pending = 16, .pin = false};
  spec.outputs = {{.name = "out", .select = {"n"}, .on_row = [&](const RowView&) {
                     entered = true;
                     entered.notify_one();
                     released.wait(false);
                     ++delivered;
                   }}};
  Engine engine = start(spec, {.mode = Mode::sharded});
  Producer events = engine.producer("events");
  events.push({"k", 0, 0});
  entered.wait(false);

  std::uint64_t taken = 0;
  while (taken < 1000 && events.try_push({"k", 1, 0})) ++taken;
  // The row in the callback may still count.
  CHECK(taken >= 15);
  CHECK(taken <= 16);
  CHECK(events.pushed() == taken + 1);

  released = true;
  released.notify_one();
  for (int i = 0; i < 100; ++i) events.push({"k", 2, 0});
  engine.finish();
  CHECK(delivered == taken + 101);
}

TEST_CASE("one thread may push all of one stream and then the other", "[threads]") {
  IN_BOTH_MODES();
  constexpr std::uint64_t rows = 5000;
  std::uint64_t matches = 0;
  PipelineSpec spec = pairs([&](const RowView&) { ++matches; }, GENERATE(Emit::once, Emit::per_window));
  spec.engine.max_pending = 32;
  Engine engine = start(spec, {.mode = mode, .ring_batches = 1});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  for (Producer* side : {&a, &b}) {
    for (std::uint64_t i = 0; i < rows; ++i) side->push({"k" + std::to_string(i), i, i * 100});
  }
  engine.finish();
  CHECK(matches == rows);
}

TEST_CASE("any thread may read the counters while rows flow", "[threads]") {
  IN_BOTH_MODES();
  constexpr std::uint64_t rows = 3000;
  Engine engine = start(pairs([](const RowView&) {}), {.mode = mode});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  std::atomic<bool> done = false;
  std::future<bool> only_rose = std::async(std::launch::async, [&] {
    std::pair<std::uint64_t, std::uint64_t> last;
    while (!done) {
      const std::pair now{engine.stats().sources[0].read, a.acknowledged()};
      if (now.first < last.first || now.second < last.second) return false;
      last = now;
      std::this_thread::yield();
    }
    return true;
  });
  for (std::uint64_t i = 0; i < rows; ++i) {
    push_side(a, 0, i);
    push_side(b, 1, i);
  }
  engine.finish();
  done = true;
  CHECK(only_rose.get());
  CHECK(engine.stats().sources[0].accepted == rows);
  CHECK(engine.stats().shards == (mode == Mode::inlined ? 1 : 2));
}

}  // namespace weir::test
