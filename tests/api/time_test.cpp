#include <sys/stat.h>

#include <thread>
#include <weir/builder.hpp>

#include "api/fixtures.hpp"
#include "support/scratch.hpp"

namespace weir::test {

TEST_CASE("a window closes when the lowest watermark passes its last instant", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.time.lag = 2s;
  Engine engine = start(spec, {.mode = mode});
  Producer fast = engine.producer("events");
  Producer slow = engine.producer("events");

  fast.push({"k", 1, 1000});
  fast.push({"k", 10, 50'000});
  CHECK(results.take_after_flush(engine).empty());
  slow.push({"k", 2, 11'999});
  slow.push({"k", 4, 9999});
  CHECK(results.take_after_flush(engine).empty());
  slow.push({"k", 8, 12'000});
  CHECK(results.take_after_flush(engine) == Lines{"0,10000,2,5"});
  CHECK(engine.stats().watermark == Timestamp{10'000});

  slow.close();
  CHECK(results.take_after_flush(engine) == Lines{"10000,20000,2,10"});
  engine.finish();
  CHECK(results.take() == Lines{"50000,60000,1,10"});
  CHECK(engine.stats().windows_closed == 3);
}

TEST_CASE("advance_time closes windows with no row, and takes no lag off", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.time.lag = 1h;
  Engine engine = start(spec, {.mode = mode});
  Producer events = engine.producer("events");

  events.push({"k", 1, 1000});
  events.push({"k", 2, 11'000});
  events.advance_time(Timestamp{9999});
  CHECK(results.take_after_flush(engine).empty());
  events.advance_time(Timestamp{10, TimeUnit::s});
  CHECK(results.take_after_flush(engine) == Lines{"0,10000,1,1"});

  events.advance_time(Timestamp{0});
  events.push({"late", 4, 9000});
  events.push({"k", 8, 12'000});
  engine.advance_time(TimePoint(20s));
  CHECK(results.take_after_flush(engine) == Lines{"10000,20000,2,10"});
  CHECK(engine.stats().sources[0].late == 1);
}

TEST_CASE("neither a push nor a flush overtakes the engine's advance_time", "[threads]") {
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.time.lag = 1h;
  Engine engine = start(spec, {.mode = Mode::sharded});
  Producer events = engine.producer("events");

  constexpr std::int64_t windows = 2000;
  std::int64_t written_in_time = 0;
  for (std::int64_t window = 0; window < windows; ++window) {
    events.push({"k", 1, window * 10'000});
    engine.advance_time(Timestamp{(window + 1) * 10'000});
    if (window % 2 == 0) events.push({"late", 1, window * 10'000});
    written_in_time += results.take_after_flush(engine).size() == 1 ? 1 : 0;
  }
  CHECK(written_in_time == windows);
  CHECK(engine.stats().sources[0].late == windows / 2);
}

TEST_CASE("windows wait for the producers that a source declares", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.sources[0].producers = 2;
  spec.time.lag = 0s;
  Engine engine = start(spec, {.mode = mode});
  Producer first = engine.producer("events");
  first.push({"k", 1, 1000});
  first.push({"k", 2, 30'000});
  CHECK(results.take_after_flush(engine).empty());

  Producer second = engine.producer("events");
  second.push({"k", 4, 2000});
  second.push({"k", 8, 30'000});
  CHECK(results.take_after_flush(engine) == Lines{"0,10000,2,5"});

  Producer undeclared = engine.producer("events");
  undeclared.push({"k", 16, 3000});
  undeclared.push({"k", 32, 31'000});
  engine.finish();
  CHECK(results.take() == Lines{"30000,40000,3,42"});
  CHECK(engine.stats().sources[0].late == 1);
}

TEST_CASE("a late row reaches its callback whole, and the counters name the lag that it needed", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Lines late;
  PipelineSpec spec = totals(results.callback());
  spec.time.lag = 1s;
  spec.late.on_row = [&](const LateRow& row) {
    late.push_back(std::string(row.source) + " " + std::to_string(row.line) + " " +
                   std::to_string(row.watermark.ticks) + " " + line_of(row.row));
  };
  Engine engine = start(spec, {.mode = mode});
  Producer events = engine.producer("events");
  events.push({"mover", 1, 9000});
  events.push({"on time", 2, 8000});
  events.push({"unused key", 4, 5000});
  engine.flush();

  CHECK(late == Lines{"events 3 8000 unused key,4,5000"});
  const SourceStats stats = engine.stats().sources[0];
  CHECK(stats.lag_needed == 4s);
  CHECK(stats.newest == Timestamp{9000});
  REQUIRE(stats.mover);
  CHECK(stats.mover->line == 1);
}

TEST_CASE("under grace a window closes on time and is corrected afterwards", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.time.grace = 5s;
  Engine engine = start(spec, {.mode = mode});
  Producer events = engine.producer("events");
  events.push({"k", 1, 1000});
  events.push({"k", 2, 12'000});
  CHECK(results.take_after_flush(engine) == Lines{"+,0,10000,1,1"});
  events.push({"k", 4, 3000});
  CHECK(results.take_after_flush(engine) == Lines{"+,0,10000,2,5", "-,0,10000,1,1"});
}

TEST_CASE("an unmatched row of an interval join is written when no match can come", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = pairs(results.callback());
  spec.window.reset();
  spec.outputs[0].emit.reset();
  spec.joins[0].kind = JoinKind::left;
  spec.joins[0].within = Within{0s, 5s};
  Engine engine = start(spec, {.mode = mode});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  a.push({"unpaid", 1, 1000});
  engine.advance_time(Timestamp{6000});
  CHECK(results.take_after_flush(engine).empty());
  engine.advance_time(Timestamp{6001});
  CHECK(results.take_after_flush(engine) == Lines{"1,"});
}

TEST_CASE("in processing time, windows close on the clock with no row arriving", "[threads]") {
  IN_BOTH_MODES();
  HandClock clock;
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.sources[0].time.clear();
  spec.outputs[0].empty_windows = true;
  Engine engine = start(spec, clock.options(mode));
  Producer events = engine.producer("events");

  clock.move_to(103s, engine);
  events.push({"k", 1, std::nullopt});
  clock.move_to(109'999ms, engine);
  events.push({"k", 2, 0});
  CHECK(results.take_after_flush(engine).empty());
  if (mode == Mode::inlined) CHECK(engine.next_deadline() == TimePoint(110s));

  clock.move_to(110s, engine);
  CHECK(results.take() == Lines{"100000,110000,2,3"});

  // A clock that is set back must not make rows late.
  clock.move_to(105s, engine);
  events.push({"k", 4, 0});
  clock.move_to(120s, engine);
  CHECK(results.take() == Lines{"110000,120000,1,4"});
  clock.move_to(130s, engine);
  CHECK(results.take() == Lines{"120000,130000,0,"});
}

TEST_CASE("in processing time, a count window closes with its last row", "[threads]") {
  IN_BOTH_MODES();
  HandClock clock;
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.sources[0].time.clear();
  spec.window = sliding(Count{2}, Count{1});
  Engine engine = start(spec, clock.options(mode));
  Producer events = engine.producer("events");
  events.push({"k", 1, 0});
  CHECK(results.take_after_flush(engine) == Lines{"1,1,1,1"});
  events.push({"k", 2, 0});
  events.push({"k", 4, 0});
  CHECK(results.take_after_flush(engine) == Lines{"1,2,2,3", "2,3,2,6"});
}

TEST_CASE("empty windows wait for the clock to pass a last row that is in no window", "[threads]") {
  IN_BOTH_MODES();
  HandClock clock;
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.window = sliding(1s, 10s);
  spec.time.lag = 5s;
  spec.time.idle = 1s;
  spec.outputs[0].empty_windows = true;
  Engine engine = start(spec, clock.options(mode));
  Producer events = engine.producer("events");
  events.push({"k", 1, 500});
  events.push({"in a gap", 2, 18'000});
  clock.move_to(2s, engine);
  CHECK(results.take() == Lines{"0,1000,1,1"});
  if (mode == Mode::inlined) CHECK(engine.next_deadline() == TimePoint(5001ms));
  clock.move_to(5001ms, engine);
  CHECK(results.take() == Lines{"10000,11000,0,"});
}

TEST_CASE("a leap in time costs nothing for the windows that it skips", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = pairs(results.callback(), GENERATE(Emit::once, Emit::per_window));
  spec.joins[0].kind = JoinKind::full;
  spec.window = tumbling(1ms);
  if (GENERATE(false, true)) spec.time.grace = 1h;
  Engine engine = start(spec, {.mode = mode});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  for (const std::int64_t time : {-6'900'000'000'000'000'000, std::int64_t{0}, 6'900'000'000'000'000'000}) {
    a.push({"k", 1, time});
    b.push({"k", 2, time});
  }
  engine.finish();
  CHECK(results.take() == Lines(3, spec.time.grace ? "+,1,2" : "1,2"));
}

TEST_CASE("a source is not idle while the engine is too busy for its rows", "[threads]") {
  std::atomic<TimePoint> now{};
  std::atomic<bool> is_stuck = false;
  PipelineSpec spec = pairs([&](const RowView& /*row*/) {
    is_stuck = true;
    is_stuck.notify_one();
    is_stuck.wait(true);
  });
  spec.time.idle = 1s;
  spec.engine.shards = 1;
  Engine engine = start(spec, {.mode = Mode::sharded, .clock = [&now] { return now.load(); }});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  a.push({"k", 1, 1000});
  b.push({"k", 2, 1000});
  is_stuck.wait(false);
  a.push({"x", 3, 2000});
  b.push({"y", 4, 2000});
  now = TimePoint(60s);
  is_stuck = false;
  is_stuck.notify_one();
  engine.finish();
  for (const SourceStats& source : engine.stats().sources) CHECK(source.accepted == 2);
}

TEST_CASE("a silent pipe stays idle while other workers look into it", "[threads]") {
  const Scratch scratch;
  Results results;
  PipelineSpec spec = pairs(results.callback(), Emit::per_window);
  spec.joins[0].kind = JoinKind::left;
  spec.sources[1].file.path = scratch.path("b.csv");
  spec.time.idle = 1s;
  REQUIRE(mkfifo(spec.sources[1].file.path.c_str(), 0600) == 0);
  HandClock clock;
  Options options = clock.options(Mode::sharded);
  options.wait = Wait::spin;
  Engine engine = start(spec, options);
  Producer busy = engine.producer("a");
  busy.push({"k", 1, 0});
  clock.move_to(2s, engine);

  // The pipe is not idle before its own thread has found it empty.
  busy.push({"k", 1, 10'000});
  while (results.take_after_flush(engine).empty()) std::this_thread::yield();

  constexpr std::int64_t windows = 200;
  for (std::int64_t window = 2; window <= 1 + windows; ++window) {
    busy.push({"k", 1, window * 10'000});
    engine.flush();
  }
  CHECK(std::ssize(results.take()) == windows);
}

TEST_CASE("an idle source stops holding windows back, and then time follows the clock", "[threads]") {
  IN_BOTH_MODES();
  HandClock clock;
  Results results;
  PipelineSpec spec = pairs(results.callback(), Emit::per_window);
  spec.time.lag = 0s;
  spec.time.idle = 3s;
  Engine engine = start(spec, clock.options(mode));
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");

  a.push({"k", 1, 1000});
  b.push({"k", 2, 2000});
  clock.move_to(2s, engine);
  a.push({"k", 3, 11'000});
  CHECK(results.take_after_flush(engine).empty());
  if (mode == Mode::inlined) CHECK(engine.next_deadline() == TimePoint(3s));
  clock.move_to(3s, engine);
  CHECK(results.take() == Lines{"1,2"});

  b.push({"k", 4, 3000});
  b.push({"k", 5, 12'000});
  clock.move_to(7s, engine);
  CHECK(engine.stats().sources[1].late == 1);
  CHECK(results.take().empty());
  clock.move_to(30s, engine);
  CHECK(results.take() == Lines{"3,5"});
}

TEST_CASE("a session is written once the watermark is past its end", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.window = sessions(1s);
  spec.outputs[0].group_by = {"key"};
  Engine engine = start(spec, {.mode = mode});
  Producer events = engine.producer("events");
  events.push({"a", 1, 0});
  events.push({"b", 2, 1000});
  CHECK(results.take_after_flush(engine).empty());
  events.push({"a", 4, 1000});
  events.push({"c", 8, 2001});
  CHECK(results.take_after_flush(engine) == Lines{"0,2000,a,2,5", "1000,2000,b,1,2"});
}

TEST_CASE("the builder makes windows of a zone's months") {
  Results results;
  PipelineBuilder builder(totals(results.callback()));
  Engine engine = start(builder.with_window(tumbling(Months{1})).with_zone("+01:00").spec(), {});
  engine.producer("events").push({"a", 1, -3'600'000});
  engine.finish();
  CHECK(results.take() == Lines{"-3600000,2674800000,1,1"});
}

}  // namespace weir::test
