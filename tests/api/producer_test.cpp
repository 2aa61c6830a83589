#include <future>
#include <memory>
#include <stdexcept>
#include <thread>

#include "api/fixtures.hpp"
#include "types/limits.hpp"

namespace weir::test {
namespace {

/// Writes `n, price` for each event, which waits for the watermark of the timed table "prices".
PipelineSpec priced_events(RowCallback on_row) {
  return {.sources = {stream("events")},
          .tables = {{.name = "prices",
                      .fields = {"key:string", "price:int", "since:timestamp"},
                      .key = {"key"},
                      .time = "since"}},
          .joins = {{.with = "prices", .on = "events.key = prices.key", .wait = 1h}},
          .outputs = {{.name = "out", .select = {"n", "price"}, .on_row = std::move(on_row)}},
          .engine = {.shards = 2, .max_pending = 16, .pin = false}};
}

}  // namespace

TEST_CASE("producers that an exception destroys close no window", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Engine engine = start(totals(results.callback()), {.mode = mode});
  const auto serve = [&] {
    Producer fast = engine.producer("events");
    Producer slow = engine.producer("events");
    fast.push({"k", 1, 25'000});
    slow.push({"k", 2, 1000});
    engine.flush();
    throw std::runtime_error("the connection broke");
  };
  CHECK_THROWS_AS(serve(), std::runtime_error);
  CHECK(results.take_after_flush(engine).empty());
  CHECK_FALSE(engine.wait_for(0s));
  const SourceStats source = engine.stats().sources[0];
  CHECK_FALSE(source.has_ended);
  CHECK(source.watermark.value_or(Timestamp{}).ticks == 1000);

  Producer next = engine.producer("events");
  next.push({"k", 4, 2000});
  next.close();
  CHECK(engine.wait_for(1min));
  CHECK(results.take() == Lines{"0,10000,2,6", "20000,30000,1,1"});
  CHECK(error_of([&] { return engine.producer("events"); }) == ErrorKind::usage);
}

TEST_CASE("a source with no producer keeps its time", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Engine engine = start(pairs(results.callback(), Emit::per_window), {.mode = mode});
  {
    Producer a = engine.producer("a");
    a.push({"k", 1, 1000});
    a.push({"k", 2, 11'000});
  }
  static_cast<void>(engine.producer("a"));
  Producer b = engine.producer("b");
  b.push({"k", 3, 1000});
  b.push({"k", 4, 11'000});
  b.close();
  CHECK(results.take_after_flush(engine) == Lines{"1,3"});
  engine.producer("a").push({"k", 5, 12'000});
  CHECK(results.take_after_flush(engine).empty());
  engine.advance_time(Timestamp{20'000});
  CHECK(results.take_after_flush(engine) == Lines{"2,4", "5,4"});
}

TEST_CASE("a destroyed producer holds no window back from one that is left", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Engine engine = start(totals(results.callback()), {.mode = mode});
  Producer fast = engine.producer("events");
  std::optional<Producer> slow = engine.producer("events");
  slow->push({"k", 1, 1000});
  fast.push({"k", 2, 15'000});
  CHECK(results.take_after_flush(engine).empty());
  slow.reset();
  if (mode == Mode::inlined) CHECK(engine.next_deadline() == TimePoint());
  CHECK(results.take_after_flush(engine) == Lines{"0,10000,1,1"});
  CHECK_FALSE(engine.next_deadline());
}

TEST_CASE("a source with no producer turns idle", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  HandClock clock;
  PipelineSpec spec = totals(results.callback());
  spec.time.idle = 1min;
  Engine engine = start(spec, clock.options(mode));
  engine.producer("events").push({"k", 1, 1000});
  clock.move_to(59s, engine);
  CHECK(results.take().empty());
  clock.move_to(61s, engine);
  CHECK(results.take() == Lines{"0,10000,1,1"});
}

TEST_CASE("a service may take a producer for each connection", "[threads]") {
  IN_BOTH_MODES();
  constexpr std::int64_t connections = limits::producers + 76;
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.sources[0].dedup = DedupSpec{.key = {"key"}, .ttl = 1h};
  Engine engine = start(spec, {.mode = mode});
  // Only beside an open one may they be closed.
  std::optional<Producer> open;
  if (GENERATE(false, true)) open = engine.producer("events");
  std::int64_t fresh = 0;
  for (std::int64_t i = 0; i < connections; ++i) {
    Producer events = engine.producer("events");
    fresh += events.pushed() == 0 && events.acknowledged() == 0 ? 1 : 0;
    events.push({"k", 1, i * 100});
    events.push({"k", 1, i * 100});
    if (!open) continue;
    events.close();
    open->advance_time(Timestamp{i * 100});
  }
  CHECK(fresh == connections);
  Lines wanted;
  for (int end = 10'000; end <= 100'000; end += 10'000)
    wanted.push_back(std::to_string(end - 10'000) + "," + std::to_string(end) + ",100,100");
  CHECK(results.take_after_flush(engine) == sorted(wanted));
  CHECK(engine.stats().sources[0].duplicate == connections);
  CHECK(engine.stats().state.dedup_bytes == 0);
}

TEST_CASE("a producer has nothing of the one before it", "[threads]") {
  IN_BOTH_MODES();
  Lines asides;
  PipelineSpec spec = totals([](const RowView&) {});
  spec.time.lag = 0s;
  spec.late.on_row = [&](const LateRow& row) { asides.push_back("late " + std::to_string(row.line)); };
  spec.rejects.on_row = [&](const RejectedRow& row) { asides.push_back("rejected " + std::to_string(row.line)); };
  Engine engine = start(spec, {.mode = mode});
  {
    Producer first = engine.producer("events");
    for (const int time : {1000, 11'000, 12'000}) first.push({"k", 1, time});
  }
  Producer second = engine.producer("events");
  second.push({"k", 1, 11'500});
  second.push({"k", 1, 5000});
  second.push({"k", "bad", 13'000});
  engine.flush();
  CHECK(sorted(asides) == Lines{"late 2", "rejected 3"});
  CHECK(second.pushed() == 3);
  CHECK(second.acknowledged() == 0);
  second.push({"k", 1, 20'000});
  engine.flush();
  CHECK(second.acknowledged() == 3);
}

TEST_CASE("the limit is on the producers that exist at once") {
  Engine engine = start(pairs([](const RowView&) {}));
  std::vector<Producer> producers;
  while (producers.size() < limits::producers) producers.push_back(engine.producer("a"));
  CHECK(error_of([&] { return engine.producer("a"); }) == ErrorKind::usage);
  CHECK_FALSE(error_of([&] { return engine.producer("b"); }));
  producers.pop_back();
  CHECK_FALSE(error_of([&] { return engine.producer("a"); }));
}

TEST_CASE("threads may take and destroy producers side by side", "[threads]") {
  constexpr std::size_t threads = 3;
  constexpr std::size_t rounds = 10;
  constexpr std::size_t at_once = 4;
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.engine.max_pending = 16;
  Engine engine = start(spec, {.mode = Mode::sharded});
  const auto serve = [&] {
    for (std::size_t round = 0; round < rounds; ++round) {
      std::vector<Producer> producers;
      while (producers.size() < at_once) producers.emplace_back(engine.producer("events")).push({"k", 2, 1000});
    }
  };
  std::vector<std::future<void>> services;
  while (services.size() < threads) services.push_back(std::async(std::launch::async, serve));
  for (std::future<void>& service : services) service.get();
  engine.finish();
  CHECK(results.take() == Lines{"0,10000,120,240"});
}

TEST_CASE("a table with no writer keeps its time, and one that has gone holds no other back", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Engine engine = start(priced_events(results.callback()), {.mode = mode});
  Producer events = engine.producer("events");
  {
    TableWriter first = engine.table("prices");
    engine.table("prices").upsert({"k", 10, 100});
    first.upsert({"k", 20, 200});
    events.push({"k", 1, 150});
    events.push({"k", 2, 250});
    CHECK(results.take_after_flush(engine) == Lines{"1,10"});
  }
  CHECK(results.take_after_flush(engine).empty());
  engine.table("prices").upsert({"k", 30, 240});
  engine.table("prices").upsert({"k", 40, 300});
  CHECK(results.take_after_flush(engine) == Lines{"2,30"});
}

TEST_CASE("handles that outlive their engine fail with an error", "[threads]") {
  IN_BOTH_MODES();
  std::optional<Engine> engine = start(priced_events([](const RowView&) {}), {.mode = mode});
  Producer events = engine->producer("events");
  TableWriter prices = engine->table("prices");
  events.push({"k", 1, 1000});
  engine.reset();
  const std::vector<Value> row{"k", 1, 1000};
  const auto call_all = [&] {
    return std::vector{error_of([&] { events.push(row); }),       error_of([&] { return events.try_push(row); }),
                       error_of([&] { events.push_batch(row); }), error_of([&] { events.advance_time(Timestamp{1}); }),
                       error_of([&] { events.close(); }),         error_of([&] { prices.upsert(row); }),
                       error_of([&] { prices.erase({"k"}); })};
  };
  for (const std::optional<ErrorKind> error : std::async(std::launch::async, call_all).get())
    CHECK(error == ErrorKind::usage);
  CHECK(events.pushed() == 1);
  CHECK(events.acknowledged() == 0);
}

TEST_CASE("an engine may be destroyed while another thread pushes or waits to", "[threads]") {
  // With no table, the rows wait and soon make the push wait too.
  const bool is_held_up = GENERATE(false, true);
  std::optional<Engine> engine =
      start((is_held_up ? priced_events : totals)([](const RowView&) {}), {.mode = Mode::sharded});
  Producer events = engine->producer("events");
  auto pusher = std::async(std::launch::async, [&] {
    return error_of([&] {
      for (;;) events.push({"k", 1, 1000});
    });
  });
  while (events.pushed() < 16) std::this_thread::yield();
  engine.reset();
  CHECK(pusher.get() == ErrorKind::usage);
}

TEST_CASE("a callback may destroy a producer", "[threads]") {
  IN_BOTH_MODES();
  std::optional<Producer> spare;
  std::size_t windows = 0;
  Engine engine = start(totals([&](const RowView&) {
                          ++windows;
                          spare.reset();
                        }),
                        {.mode = mode});
  Producer events = engine.producer("events");
  spare = engine.producer("events");
  spare->advance_time(Timestamp{10'000});
  for (const int time : {1000, 11'000}) events.push({"k", 1, time});
  engine.flush();
  events.push({"k", 1, 21'000});
  engine.flush();
  CHECK(windows == 2);
}

}  // namespace weir::test
