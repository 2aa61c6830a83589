#include <map>
#include <random>
#include <set>

#include "api/fixtures.hpp"

namespace weir::test {
namespace {

struct Event {
  std::optional<std::string> key;
  std::optional<std::int64_t> n;
  std::int64_t time = 0;
};

/// One a millisecond. Some keys are too long to lie in a column, and some keys and numbers are null.
std::vector<Event> random_events(std::int64_t count, unsigned keys) {
  std::mt19937 random(keys);
  std::vector<Event> events;
  for (std::int64_t time = 0; time < count; ++time) {
    const auto key = random() % keys;
    Event& event = events.emplace_back(Event{.key = {}, .n = {}, .time = time});
    if (key != 1) event.key = (key % 7 == 2 ? "a key of more than 15 bytes " : "k") + std::to_string(key);
    if (random() % 5 != 0) event.n = static_cast<std::int64_t>(random() % 2000) - 1000;
  }
  return events;
}

void push_events(Engine& engine, std::span<const Event> events) {
  Producer producer = engine.producer("events");
  for (const auto& [key, n, time] : events) producer.push({key ? Value(*key) : Value(), n ? Value(*n) : Value(), time});
  engine.finish();
}

struct PlainTotals {
  std::int64_t rows = 0;
  std::int64_t sum = 0;
  std::multiset<std::int64_t> values;

  void add(const Event& event) {
    ++rows;
    sum += event.n.value_or(0);
    if (event.n) values.insert(*event.n);
  }
  [[nodiscard]] std::string line() const {
    const auto text = [this](std::int64_t number) {
      return "," + (values.empty() ? Value() : Value(number)).to_string();
    };
    return std::to_string(rows) + "," + std::to_string(values.size()) + "," +
           std::to_string(std::set(values.begin(), values.end()).size()) + text(sum) +
           text(values.empty() ? 0 : *values.begin()) + text(values.empty() ? 0 : *values.rbegin());
  }
};

PipelineSpec all_totals(RowCallback on_row) {
  PipelineSpec spec = totals(std::move(on_row));
  spec.outputs[0].aggregate = {"count(*) as rows", "count(n) as known", "count_distinct(n) as kinds",
                               "sum(n) as total",  "min(n) as low",     "max(n) as high"};
  return spec;
}

/// Appends a line for each group of these events.
void add_plain_lines(Lines& lines, std::int64_t start, std::int64_t end, std::span<const Event> events, bool by_key) {
  std::map<std::string, PlainTotals> groups;
  for (const Event& event : events)
    groups[by_key ? (event.key ? *event.key : Value().to_string()) + "," : ""].add(event);
  for (const auto& [key, group] : groups) {
    lines.push_back(std::to_string(start) + "," + std::to_string(end) + "," + key + group.line());
  }
}

}  // namespace

TEST_CASE("groups add up whether a shard folds its rows or passes them on", "[threads]") {
  IN_BOTH_MODES();
  constexpr std::int64_t count = 16'000;
  const std::vector<Event> events = random_events(count, GENERATE(5U, 700U, 30'000U));
  const std::int64_t slide = GENERATE(6000, 3000);
  Results results;
  PipelineSpec spec = all_totals(results.callback());
  spec.outputs[0].group_by = {"key"};
  spec.window = sliding(6s, std::chrono::milliseconds(slide));
  Engine engine = start(spec, {.mode = mode});
  push_events(engine, events);

  Lines expected;
  for (std::int64_t from = slide - 6000; from < count; from += slide) {
    add_plain_lines(expected, from, from + 6000,
                    {events.begin() + std::max<std::int64_t>(from, 0), events.begin() + std::min(from + 6000, count)},
                    true);
  }
  CHECK((results.take() == sorted(expected)));
}

TEST_CASE("a slide of one row writes each window whole and in order", "[threads]") {
  IN_BOTH_MODES();
  constexpr std::int64_t count = 5000;
  constexpr std::int64_t length = 6;
  const bool by_key = GENERATE(false, true);
  const std::vector<Event> events = random_events(count, 4);
  Lines lines;
  std::vector<std::int64_t> ends;
  PipelineSpec spec = all_totals([&](const RowView& row) {
    lines.push_back(line_of(row));
    ends.push_back(row[1].raw_bits());
  });
  if (by_key) spec.outputs[0].group_by = {"key"};
  spec.window = sliding(Count{length}, Count{1});
  spec.time.lag = 1s;
  Engine engine = start(spec, {.mode = mode});
  push_events(engine, events);

  Lines expected;
  for (std::int64_t last = 1; last <= count; ++last) {
    const std::int64_t first = std::max<std::int64_t>(1, last - length + 1);
    add_plain_lines(expected, first, last, {events.begin() + first - 1, events.begin() + last}, by_key);
  }
  CHECK(std::ranges::is_sorted(ends));
  CHECK((sorted(lines) == sorted(expected)));
  CHECK(engine.stats().windows_closed == count);
}

TEST_CASE("the debug log counts the rows of each window, however small the windows are") {
  std::size_t windows_of_one_row = 0;
  PipelineSpec spec = totals([](const RowView&) {});
  spec.window = sliding(Count{3}, Count{1});
  spec.time.lag = 1s;
  Options options;
  options.log_level = LogLevel::debug;
  options.log = [&](LogLevel, std::string_view line) {
    windows_of_one_row += line.ends_with("rows out: out 1.") ? 1 : 0;
  };
  Engine engine = start(spec, options);
  push_events(engine, random_events(50, 4));
  CHECK(windows_of_one_row == 50);
}

}  // namespace weir::test
