#include "api/fixtures.hpp"

namespace weir::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

/// Rows with keys of their own, `apart_ms` from one to the next.
void push_rows(Producer& producer, std::int64_t count, std::int64_t from_ms, std::int64_t apart_ms,
               std::size_t key_bytes = 8) {
  for (std::int64_t i = 0; i < count; ++i) {
    std::string key = std::to_string(from_ms + i);
    key.resize(key_bytes, '.');
    producer.push({key, i, from_ms + (i * apart_ms)});
  }
}

std::size_t sum_of_parts(const StateStats& state) {
  return state.slab_bytes + state.join_table_bytes + state.aggregate_bytes + state.dedup_bytes + state.table_bytes +
         state.slack_bytes;
}

}  // namespace

TEST_CASE("memory goes back after a burst, down to reserve_bytes", "[threads]") {
  IN_BOTH_MODES();
  const std::size_t reserve = GENERATE(0, 8) * mebibyte;
  Engine engine = start(pairs([](const RowView&) {}), {.mode = mode, .reserve_bytes = reserve});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  engine.flush();
  CHECK(engine.stats().state.bytes >= reserve);

  push_rows(a, 8000, 0, 0, 4000);
  engine.flush();
  const StateStats burst = engine.stats().state;
  CHECK(burst.rows == 8000);
  CHECK(burst.bytes > 30 * mebibyte);
  CHECK(burst.bytes == sum_of_parts(burst));

  for (std::int64_t time = 10'000; time < 300'000; time += 10'000) {
    push_rows(a, 5, time, 1);
    push_rows(b, 5, time, 1);
    engine.flush();
  }
  const StateStats after = engine.stats().state;
  CHECK(after.rows <= 20);
  CHECK(after.peak_bytes >= burst.bytes);
  CHECK(after.bytes >= reserve);
  CHECK(after.bytes < reserve + (6 * mebibyte));
}

TEST_CASE("at memory_limit a push fails, and says what holds the memory", "[threads]") {
  IN_BOTH_MODES();
  std::atomic<int> warnings = 0;
  PipelineSpec spec = pairs([](const RowView&) {});
  spec.time.lag = 1h;
  spec.engine.memory_limit = 8 * mebibyte;
  spec.engine.max_pending = 64;
  const auto log = [&](LogLevel level, std::string_view) { warnings += level == LogLevel::warning ? 1 : 0; };
  Engine engine = start(spec, {.mode = mode, .log = log});
  Producer a = engine.producer("a");
  try {
    push_rows(a, 20'000, 0, 100, 2000);
    FAIL("every push was taken");
  } catch (const Error& error) {
    CHECK(error.kind() == ErrorKind::memory);
    CHECK(std::string_view(error.what()).find("memory_limit") != std::string_view::npos);
    CHECK(std::string_view(error.what()).find("lag") != std::string_view::npos);
  }
  CHECK(warnings > 0);
  CHECK(engine.stats().state.peak_bytes <= 8 * mebibyte);
  CHECK(error_of([&] { engine.finish(); }) == ErrorKind::memory);
}

TEST_CASE("an aggregate over one stream holds no rows") {
  PipelineSpec spec = totals([](const RowView&) {});
  spec.window = sliding(100s, 1s);
  spec.outputs[0].aggregate = {"count(*) as rows", "min(n) as least", "avg(n) as mean"};
  Engine engine = start(spec);
  Producer events = engine.producer("events");
  push_rows(events, 5000, 0, 50);
  engine.finish();
  CHECK(engine.stats().outputs[0].rows == 349);
  CHECK(engine.stats().state.peak_rows == 0);
}

TEST_CASE("a row is stored once however many windows hold it, and leaves with the last") {
  const Duration slide = GENERATE(10'000ms, 100ms);
  PipelineSpec spec = pairs([](const RowView&) {});
  spec.window = sliding(10s, slide);
  Engine engine = start(spec);
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  for (std::int64_t time = 0; time < 100'000; time += 50) {
    push_rows(a, 1, time, 0);
    push_rows(b, 1, time, 0);
  }
  engine.finish();
  CHECK(engine.stats().outputs[0].rows == 2000);
  CHECK(engine.stats().state.peak_rows >= 390);
  CHECK(engine.stats().state.peak_rows <= 480);
}

TEST_CASE("a source's dedup keys are counted, and expire") {
  PipelineSpec spec = totals([](const RowView&) {});
  spec.sources[0].dedup = DedupSpec{{"key"}, 10s};
  Engine engine = start(spec);
  Producer events = engine.producer("events");
  push_rows(events, 2000, 0, 10, 200);
  const std::size_t early = engine.stats().state.dedup_bytes;
  CHECK(early >= std::size_t{1000} * 200);
  push_rows(events, 20'000, 20'000, 10, 200);
  CHECK(engine.stats().state.dedup_bytes < 2 * early);
}

}  // namespace weir::test
