#include <cstdint>
#include <functional>
#include <set>
#include <utility>

#include "api/fixtures.hpp"
#include "random/dice.hpp"

namespace weir::test {
namespace {

struct Pushed {
  std::size_t stream;
  std::int64_t time;
};

/// A run over rows of one key.
struct Shape {
  const char* name;
  void (*adjust)(PipelineSpec&);
  /// Row `i` of `2 * n`.
  Pushed (*row)(std::int64_t i, std::int64_t n);
  /// For each `n`.
  std::int64_t matches;
};

void within_a_tick(PipelineSpec& spec) { spec.joins[0].within = Within{0ms, 0ms}; }
void short_windows_with_grace(PipelineSpec& spec) {
  spec.window = tumbling(10ms);
  spec.time.grace = 1h;
}
void with_third_stream(PipelineSpec& spec) {
  spec.window = tumbling(10ms);
  spec.sources.push_back(stream("c"));
  spec.joins.push_back({.with = "c", .on = "a.key = c.key"});
}

std::size_t half(bool is_second) { return is_second ? 1 : 0; }

/// The steps that it takes, since a push pays for next to nothing.
std::int64_t polls_for(const Shape& shape, std::int64_t n) {
  std::int64_t matches = 0;
  PipelineSpec spec = pairs([&](const RowView& row) { matches += row.values().back().as_int(); });
  spec.outputs[0] = {.name = "out", .aggregate = {"count(*) as n"}, .on_row = spec.outputs[0].on_row};
  spec.time.lag = 30min;
  shape.adjust(spec);
  Engine engine = start(spec, {.push_budget = 1});
  std::vector<Producer> producers;
  producers.reserve(spec.sources.size());
  for (const SourceSpec& source : spec.sources) producers.push_back(engine.producer(source.name));
  for (std::int64_t i = 0; i < 2 * n; ++i) {
    const Pushed row = shape.row(i, n);
    producers[row.stream].push({"hot", i, row.time});
  }
  if (producers.size() > 2) producers[2].push({"hot", 0, 1000});
  for (Producer& producer : producers) producer.close();
  std::int64_t polls = 0;
  while (engine.poll(TimePoint(), 64)) ++polls;
  engine.finish();
  CHECK(matches == shape.matches * n);
  return polls;
}

}  // namespace

TEST_CASE("a probe of a hot key costs its matches") {
  using Number = std::int64_t;
  const auto in_step = [](Number i, Number) { return Pushed{half(i % 2 != 0), i / 2 * 10}; };
  const auto one_ahead = [](Number i, Number n) { return Pushed{half(i >= n), i % n * 10}; };
  const auto reversed = [](Number i, Number n) { return Pushed{half(i % 2 != 0), (n - (i / 2)) * 10}; };
  const auto scattered = [](Number i, Number n) { return Pushed{half(i >= n), i * 7919 % n * 10}; };
  const auto bursts = [](Number i, Number n) { return Pushed{half(i >= n), i >= n ? 10 : 9}; };
  const auto mixed_bursts = [](Number i, Number) { return Pushed{half(i % 2 != 0), 9 + (i % 2)}; };
  const auto at_once = [](Number i, Number) { return Pushed{half(i % 2 != 0), 5}; };
  for (const Shape& shape : std::initializer_list<Shape>{
           {"in step", within_a_tick, in_step, 1},
           {"one stream ahead", within_a_tick, one_ahead, 1},
           {"in reverse", within_a_tick, reversed, 1},
           {"in no order", within_a_tick, scattered, 1},
           {"bursts just out of range", within_a_tick, bursts, 0},
           {"bursts that come together", within_a_tick, mixed_bursts, 0},
           {"grace", short_windows_with_grace, in_step, 1},
           {"grace, one stream ahead", short_windows_with_grace, one_ahead, 1},
           {"a third stream out of range", with_third_stream, at_once, 0},
       }) {
    INFO(shape.name);
    CHECK(polls_for(shape, 4000) < (5 * polls_for(shape, 1000)) + 50);
  }
}

TEST_CASE("a hot key's matches do not hold back those of other keys, and each is found once") {
  const std::size_t budget = GENERATE(16, 256);
  const bool has_condition = GENERATE(false, true);
  constexpr std::int64_t hot_rows = 200;
  std::multiset<std::pair<std::int64_t, std::int64_t>> found;
  PipelineSpec spec = pairs([&](const RowView& row) { found.emplace(row[0].as_int(), row[1].as_int()); });
  if (has_condition) spec.joins[0].on += " and a.n + b.n > -9000";
  Engine engine = start(spec, {.push_budget = budget});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  for (std::int64_t n = 0; n < 5 * hot_rows; ++n) a.push({"hot", n, 1});
  engine.flush();
  for (std::int64_t n = 0; n < hot_rows; ++n) b.push({"hot", n, 1});
  for (std::int64_t n = -1; n > -20; --n) {
    const std::string key = std::to_string(n);
    a.push({key, n, 2});
    b.push({key, n, 2});
    // These come after probes that have been set aside, which must not see them.
    a.push({"hot", (5 * hot_rows) - 1 - n, 2});
    CHECK(found.contains({n, n}));
  }
  CHECK(found.size() < 5 * hot_rows * hot_rows / 2);
  engine.finish();
  CHECK(found.size() == (((5 * hot_rows) + 19) * hot_rows) + 19);
  CHECK(std::ranges::adjacent_find(found) == found.end());
}

TEST_CASE("a few busy keys in disorder give the matches and the unmatched rows of a nested loop") {
  reference::Dice dice(GENERATE(1, 2, 3, 4, 5, 6));
  Results results;
  PipelineSpec spec = pairs(results.callback());
  const std::int64_t reach = dice.pick({0, 3, 150});
  spec.joins[0].within = Within{0ms, reach * 1ms};
  spec.joins[0].kind = JoinKind::left;
  if (dice.chance(50)) spec.joins[0].on += " and a.n != b.n";
  spec.window.reset();
  spec.outputs[0].emit.reset();
  spec.time.lag = 400ms;
  Engine engine = start(spec, {.push_budget = dice.pick<std::size_t>({1, 7, 256})});
  std::array producers{engine.producer("a"), engine.producer("b")};
  std::array<std::vector<std::array<std::int64_t, 3>>, 2> rows;
  for (std::int64_t n = 0; n < 2000; ++n) {
    const std::size_t side = dice.below(2);
    const auto [key, number, time] =
        rows[side].emplace_back(std::array{dice.between(0, 1), n, n + dice.between(0, 400)});
    producers[side].push({key == 0 ? "x" : "y", number, time});
    if (dice.chance(1)) engine.flush();
  }
  engine.finish();
  Lines expected;
  for (const auto& [key, number, time] : rows[0]) {
    const std::size_t before = expected.size();
    for (const auto& [other_key, other_number, other_time] : rows[1]) {
      if (key == other_key && other_time >= time && other_time <= time + reach)
        expected.push_back(std::to_string(number) + "," + std::to_string(other_number));
    }
    if (expected.size() == before) expected.push_back(std::to_string(number) + "," + Value().to_string());
  }
  CHECK((results.take() == sorted(expected)));
}

}  // namespace weir::test
