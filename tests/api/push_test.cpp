#include <limits>

#include "api/fixtures.hpp"

namespace weir::test {
namespace {

PipelineSpec every_type(RowCallback on_row) {
  return {.sources = {{.name = "in",
                       .fields = {"s:string", "i:int", "f:float", "d:decimal(2)", "b:bool", "t:timestamp"},
                       .time = "t"}},
          .outputs = {{.name = "out", .select = {"*"}, .on_row = std::move(on_row)}},
          .engine = {.shards = 2, .pin = false}};
}

}  // namespace

TEST_CASE("pushed values come back typed, by index and by name") {
  int rows = 0;
  Engine engine = start(every_type([&](const RowView& row) {
    ++rows;
    CHECK(row[0].as_string() == "text");
    CHECK(row["i"].as_int() == -7);
    CHECK(row["f"].as_float() == 0.5);
    CHECK(row["d"].as_decimal() == Decimal{29900, 2});
    CHECK(row["b"].as_bool());
    CHECK(row["t"].as_timestamp() == Timestamp{1500});
    CHECK(row.fields()[3].type == FieldType{Type::decimal, 2});
    CHECK(row.index_of("b") == 4);
    CHECK_THROWS_AS(row[6], Error);
    CHECK_THROWS_AS(row["nope"], Error);
  }));
  engine.producer("in").push({"text", -7, 0.5, Decimal{29900, 2}, true, Timestamp{1500}});
  CHECK(rows == 1);
}

TEST_CASE("values that fit a field exactly are converted, and text is copied", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = every_type(results.callback());
  spec.sources[0].file.epoch_unit = TimeUnit::s;
  Engine engine = start(spec, {.mode = mode});
  Producer in = engine.producer("in");

  std::string text(5000, 'a');
  in.push({text, 1, 2, 3, false, 4});
  text.assign(5000, 'x');
  in.push({"b", 1, 2.5, Decimal{5, 1}, false, TimePoint(2500us)});
  in.push({"c", std::nullopt, nullptr, Decimal{1200, 3}, std::optional<bool>(), Timestamp{7, TimeUnit::s}});
  CHECK(results.take_after_flush(engine) ==
        Lines{std::string(5000, 'a') + ",1,2,3.00,false,4000", "b,1,2.5,0.50,false,2", "c,,,1.20,,7000"});
  CHECK(in.pushed() == 3);
}

TEST_CASE("a row of the wrong types is rejected, with its number and its field", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Lines rejected;
  PipelineSpec spec = every_type(results.callback());
  spec.rejects.on_row = [&](const RejectedRow& row) {
    rejected.push_back(std::string(row.source) + " " + std::to_string(row.line) + " " + row.reason.front() + " " +
                       std::string(row.text));
  };
  Engine engine = start(spec, {.mode = mode});
  Producer in = engine.producer("in");

  constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();
  in.push({"ok", 1, 1.0, 1, true, 1});
  in.push({"x", "twelve", 1.0, 1, true, 1});
  in.push({"x", 1, 1.0, Decimal{1234, 3}, true, 1});
  in.push({"x", 1, 1.0, WideDecimal{Int128{huge} * huge, 0}, true, 1});
  in.push({7, 1, 1.0, 1, true, 1});
  in.push({"x", 1, 1.0, 1, true, std::nullopt});
  in.push({"x", 1, 1.0, 1, true, huge});
  engine.finish();

  CHECK(results.take() == Lines{"ok,1,1,1.00,true,1"});
  CHECK(sorted(rejected) == Lines{"in 2 i x,twelve,1,1,true,1", "in 3 d x,1,1,1.234,true,1",
                                  "in 4 d x,1,1,85070591730234615847396907784232501249,true,1", "in 5 s 7,1,1,1,true,1",
                                  "in 6 t x,1,1,1,true,", "in 7 t x,1,1,1,true,9223372036854775807"});
  const SourceStats stats = engine.stats().sources.at(0);
  CHECK(stats.read == 7);
  CHECK(stats.rejected == 6);
}

TEST_CASE("with nowhere to put it, a rejected row stops the engine for good", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Engine engine = start(totals(results.callback()), {.mode = mode});
  Producer events = engine.producer("events");
  const auto push_bad_row = [&] {
    events.push({"k", "twelve", 1});
    engine.flush();
  };
  CHECK_THROWS_WITH(push_bad_row(), Catch::Matchers::Predicate<std::string>([](const std::string& message) {
                      return message.find("events") != std::string::npos && message.find("twelve") != std::string::npos;
                    }));
  CHECK(error_of([&] { events.push({"k", 1, 1}); }) == ErrorKind::data);
  CHECK(error_of([&] { engine.finish(); }) == ErrorKind::data);
}

TEST_CASE("a call that makes no sense is refused and harms nothing", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Engine engine = start(totals(results.callback()), {.mode = mode});
  CHECK(error_of([&] { return engine.producer("nope"); }) == ErrorKind::usage);
  CHECK(error_of([&] { return engine.table("events"); }) == ErrorKind::usage);

  Producer events = engine.producer("events");
  Producer closed = engine.producer("events");
  closed.close();
  closed.close();
  CHECK(error_of([&] { closed.push({"k", 1, 1}); }) == ErrorKind::usage);
  CHECK(error_of([&] { events.push({"k", 1}); }) == ErrorKind::usage);
  const std::vector<Value> rows{"k", 1, 1, "k", 2, 2, "k"};
  CHECK(error_of([&] { events.push_batch(rows); }) == ErrorKind::usage);

  events.push_batch(std::span(rows).first(6));
  events.push_batch({});
  engine.finish();
  engine.finish();
  CHECK(results.take() == Lines{"0,10000,2,3"});
  CHECK(error_of([&] { events.push({"k", 1, 1}); }) == ErrorKind::usage);
}

TEST_CASE("empty text is a key like any other, and null is none", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  Engine engine = start(pairs(results.callback()), {.mode = mode});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  const std::vector<Value> keys{"", std::nullopt, std::string_view("\0", 1), std::string_view("\0\0", 2)};
  for (std::size_t i = 0; i < keys.size(); ++i) {
    a.push({keys[i], i, 1});
    b.push({keys[i], i, 1});
  }
  a.push({std::string_view(), 4, 1});
  CHECK(results.take_after_flush(engine) == Lines{"0,0", "2,2", "3,3", "4,0"});
}

TEST_CASE("a row larger than a producer's ring arrives whole, and one past the limit is refused", "[threads]") {
  IN_BOTH_MODES();
  Results results;
  PipelineSpec spec = pairs(results.callback());
  spec.engine.max_pending = 2;
  Engine engine = start(spec, {.mode = mode});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  const std::string key(300'000, 'k');
  a.push({key, 1, 1});
  a.push({key + "!", 2, 1});
  b.push({key, 3, 1});
  CHECK(error_of([&] { b.push({std::string(5'000'000, 'k'), 4, 1}); }) == ErrorKind::usage);
  CHECK(results.take_after_flush(engine) == Lines{"1,3"});
}

TEST_CASE("inline, a match comes out of the push that completes it") {
  Results results;
  PipelineSpec spec = pairs(results.callback());
  spec.time.lag = 60s;
  if (GENERATE(false, true)) {
    spec.window.reset();
    spec.outputs[0].emit.reset();
    spec.joins[0].within = Within{-5s, 5s};
  }
  Engine engine = start(spec);
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  for (int i = 0; i < 3000; ++i) {
    const std::string key = "k" + std::to_string(i);
    (i % 2 == 0 ? a : b).push({key, i, i * 100});
    REQUIRE(results.take().empty());
    (i % 2 == 0 ? b : a).push({key, i, (i * 100) + 1});
    REQUIRE(results.take() == Lines{std::to_string(i) + "," + std::to_string(i)});
  }
}

TEST_CASE("inline, a push does bounded work and poll does the rest") {
  constexpr std::size_t side = 300;
  // A step finishes the batch that it has begun.
  constexpr std::size_t most_in_one_call = 2048;
  std::size_t rows = 0;
  const Emit emit = GENERATE(Emit::per_window, Emit::once);
  Engine engine = start(pairs([&](const RowView&) { ++rows; }, emit), {.push_budget = 64});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  engine.flush();
  CHECK_FALSE(engine.next_deadline());

  std::size_t most = 0;
  const auto measure = [&](auto call) {
    const std::size_t before = rows;
    call();
    most = std::max(most, rows - before);
  };
  for (std::size_t i = 0; i < side * 10; ++i) measure([&] { a.push({"hot", i, 1}); });
  for (std::size_t i = 0; i < side / 10; ++i) measure([&] { b.push({"hot", i, 2}); });
  measure([&] { a.push({"next", 0, 10'000}); });
  measure([&] { b.push({"later", 0, 10'000}); });

  const TimePoint now = std::chrono::system_clock::now();
  CHECK(rows < side * side);
  CHECK(engine.next_deadline().value_or(TimePoint::max()) <= now);
  for (bool more = true; more;) measure([&] { more = engine.poll(now, 64); });
  CHECK(rows == side * side);
  CHECK(most <= most_in_one_call);
  CHECK_FALSE(engine.next_deadline());
}

TEST_CASE("a huge float leaves no trace in a sliding sum once its row has left") {
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.sources[0].fields[1] = "n:float";
  spec.window = sliding(2s, 1s);
  Engine engine = start(spec);
  Producer events = engine.producer("events");
  events.push({"k", 1e300, 0});
  events.push({"k", 0.25, 1000});
  events.push({"k", 0.5, 2000});
  engine.finish();
  CHECK(std::ranges::count(results.take(), "1000,3000,2,0.75") == 1);
}

TEST_CASE("a result that does not fit 64 bits is an error, and one that fits again is not", "[threads]") {
  IN_BOTH_MODES();
  constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();
  Results results;
  PipelineSpec spec = totals(results.callback());
  const auto run = [&](std::initializer_list<std::int64_t> numbers) {
    Engine engine = start(spec, {.mode = mode});
    Producer events = engine.producer("events");
    for (const std::int64_t number : numbers) events.push({"k", number, 1});
    engine.finish();
  };
  run({huge, huge, -huge});
  CHECK(results.take() == Lines{"0,10000,3,9223372036854775807"});
  CHECK(error_of([&] { run({huge, 1}); }) == ErrorKind::data);

  spec.outputs[0].aggregate = {"avg(n) as mean"};
  run({huge, huge, -huge, -huge, 5});
  CHECK(results.take() == Lines{"0,10000,1"});
  spec.outputs[0].aggregate = {"max(n * 2) as doubled"};
  CHECK(error_of([&] { run({huge}); }) == ErrorKind::data);
}

}  // namespace weir::test
