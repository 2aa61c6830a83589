#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <weir/engine.hpp>

#include "random/drive.hpp"

namespace weir::reference {
namespace {

Value value_of(const Datum& cell, int resolution) {
  if (!cell.known) return {};
  switch (cell.domain.kind) {
    case Kind::text: return cell.text;
    case Kind::integer: return cell.units;
    case Kind::decimal: return Decimal{cell.units, cell.domain.scale};
    case Kind::real: return cell.real;
    case Kind::truth: return cell.units != 0;
    case Kind::time: break;
  }
  return Timestamp{cell.units, static_cast<TimeUnit>(resolution)};
}

/// A producer, and the rows that it has yet to push. One that hurries moves its watermark on as early as it can.
class Feed {
 public:
  Feed(const Scenario& scenario, Producer producer, Rows rows, bool hurries)
      : scenario_(&scenario), producer_(std::move(producer)), rows_(std::move(rows)), hurries_(hurries) {}

  [[nodiscard]] bool done() const { return next_ == rows_.size(); }
  [[nodiscard]] const Row& next() const { return *rows_[next_]; }

  void push(std::size_t most, Dice& dice) {
    std::vector<Value> values;
    for (std::size_t i = 0; i < most && !done(); ++i) append_values(*scenario_, *rows_[next_++], values);
    if (values.size() != column_count) {
      producer_.push_batch(values);
    } else if (dice.chance(70) || !producer_.try_push(values)) {
      producer_.push(values);
    }
    if (hurries_ && done()) producer_.close();
    if (hurries_ && !done() && dice.below(rows_.size()) < 5) promise();
  }

 private:
  void promise() {
    // With a promise, empty windows would follow the last accepted row.
    if (!scenario_->event_time || std::ranges::any_of(scenario_->outputs, &Output::empty_windows)) return;
    const Row* earliest = std::ranges::min(std::span(rows_).subspan(next_), {}, &Row::time);
    producer_.advance_time(Timestamp{earliest->time, static_cast<TimeUnit>(scenario_->resolution)});
  }

  const Scenario* scenario_;
  Producer producer_;
  Rows rows_;
  bool hurries_;
  std::size_t next_ = 0;
};

std::vector<Feed> take_feeds(const Scenario& scenario, const PipelineSpec& spec, Engine& engine, bool hurries) {
  std::vector<Feed> feeds;
  for (std::size_t i = 0; i < scenario.sources; ++i) {
    const Input& source = scenario.inputs[i];
    if (!spec.sources[scenario.declared(i)].file.path.empty()) continue;
    for (std::size_t producer = 0; producer < source.producers; ++producer) {
      Rows rows;
      for (const Row& row : source.rows) {
        if (row.producer == producer) rows.push_back(&row);
      }
      feeds.emplace_back(scenario, engine.producer(source.name), rows, hurries);
    }
  }
  return feeds;
}

void fill_tables(const Scenario& scenario, const PipelineSpec& spec, Engine& engine) {
  for (std::size_t i = 0; i < spec.tables.size(); ++i) {
    if (!spec.tables[i].file.path.empty()) continue;
    TableWriter writer = engine.table(spec.tables[i].name);
    for (const Row& row : scenario.inputs[scenario.sources + i].rows) {
      std::vector<Value> values;
      append_values(scenario, row, values);
      writer.upsert(values);
    }
  }
}

std::vector<Feed*> unfinished(std::vector<Feed>& feeds) {
  std::vector<Feed*> left;
  for (Feed& feed : feeds) {
    if (!feed.done()) left.push_back(&feed);
  }
  return left;
}

void push_in_turns(std::vector<Feed>& feeds, Engine& engine, Dice& dice) {
  // From rows in step to one stream after the other.
  const std::size_t longest_turn = dice.pick({1, 5, 10'000});
  const std::size_t poll_percent = dice.pick({0, 10, 60});
  for (auto left = unfinished(feeds); !left.empty(); left = unfinished(feeds)) {
    Feed& feed = *dice.pick(left);
    for (std::size_t i = dice.below(longest_turn) + 1; i > 0 && !feed.done(); --i) {
      feed.push(dice.pick({1, 1, 1, 6}), dice);
      if (dice.chance(poll_percent)) engine.poll(TimePoint(), dice.pick({1, 4, 4096}));
      if (dice.chance(poll_percent / 10)) engine.flush();
    }
  }
}

void push_from_threads(std::vector<Feed>& feeds, Engine& engine, Dice& dice) {
  std::vector<std::exception_ptr> errors(feeds.size());
  std::vector<std::thread> threads;
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    threads.emplace_back([&, i, own = Dice(dice.below(1'000'000))]() mutable {
      try {
        while (!feeds[i].done()) {
          feeds[i].push(own.pick({1, 1, 1, 6}), own);
          if (own.chance(1)) engine.flush();
        }
      } catch (...) {
        errors[i] = std::current_exception();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

/// Processing time: sets the clock to each row's time, and pushes the row.
void push_by_the_clock(const Scenario& scenario, std::vector<Feed>& feeds, Engine& engine,
                       std::atomic<TimePoint>& clock, Mode mode, Dice& dice) {
  const Duration tick(scenario.resolution == 3 ? 1'000'000 : scenario.resolution == 6 ? 1000 : 1);
  for (auto left = unfinished(feeds); !left.empty(); left = unfinished(feeds)) {
    Feed& feed = **std::ranges::min_element(left, {}, [](const Feed* any) { return any->next().arrival; });
    clock = TimePoint(feed.next().time * tick);
    if (dice.chance(30)) engine.poll(clock, dice.pick({1, 4096}));
    feed.push(1, dice);
    // A row arrives when a worker takes it up.
    if (mode == Mode::sharded) engine.flush();
  }
}

}  // namespace

void append_values(const Scenario& scenario, const Row& row, std::vector<Value>& values) {
  for (std::size_t i = 0; i < column_count; ++i) {
    values.push_back(i == time && row.damaged ? Value("junk") : value_of(row.cells[i], scenario.resolution));
  }
}

Stats push_rows(const Scenario& scenario, const PipelineSpec& spec, Options options, Dice& dice, Outcome& outcome) {
  std::atomic<TimePoint> clock{};
  options.clock = [&clock] { return clock.load(); };
  Engine engine(Pipeline(spec), options);
  const bool hurries = dice.chance(40);
  std::vector<Feed> feeds = take_feeds(scenario, spec, engine, hurries);
  fill_tables(scenario, spec, engine);
  if (!scenario.event_time) {
    push_by_the_clock(scenario, feeds, engine, clock, options.mode, dice);
  } else if (options.mode == Mode::sharded && dice.chance(75)) {
    push_from_threads(feeds, engine, dice);
  } else {
    push_in_turns(feeds, engine, dice);
  }
  if (!hurries && !reads_a_source(spec) && dice.chance(70)) {
    engine.flush();
    outcome.closed_early = outcome.windows.size();
  }
  engine.finish();
  return engine.stats();
}

}  // namespace weir::reference
