#include <algorithm>

#include "random/generate.hpp"

namespace weir::reference {
namespace {

Datum whole_number(Domain domain, std::int64_t number) {
  for (int i = 0; i < domain.scale; ++i) number *= 10;
  return Datum::exact(domain, number);
}

class RowMaker {
 public:
  RowMaker(Dice& dice, const Proportions& proportions)
      : dice_(dice),
        proportions_(proportions),
        null_percent_(dice.pick({0, 5, 20})),
        hot_percent_(proportions.size == Size::large ? dice.pick({0, 1, 2}) : 0),
        key_prefix_(dice.pick({1, 1, 6, 14, 35, 250}), 'k'),
        lowest_key_(dice.pick<std::int64_t>({-1, -1, 126, -32'770, 4'294'967'294})) {}

  void fill_source(Input& source, std::size_t index) {
    const std::int64_t usual = proportions_.rows;
    const std::int64_t count = dice_.chance(8) ? dice_.between(0, 3) : dice_.between(usual / 2, usual);
    const std::int64_t disorder = source.timed ? proportions_.window * dice_.pick({0, 1, 2, 4, 10}) / 4 : 0;
    const std::size_t bad_percent = source.timed ? dice_.pick({0, 0, 4}) : 0;
    const std::size_t stray_permille = dice_.pick({0, 0, proportions_.size == Size::large ? 1 : 30});
    // A quiet stretch leaves windows empty, and is too long for `max_ahead`.
    const std::int64_t pause_at = dice_.chance(25) ? dice_.between(0, count) : count;
    const std::int64_t first = dice_.chance(25) ? dice_.between(0, proportions_.window) : 0;

    for (std::int64_t i = 0; i < count; ++i) {
      std::int64_t steps = first + (i * proportions_.span / count) - dice_.between(0, disorder);
      if (i >= pause_at) steps += 5 * proportions_.window;
      if (source.timed && dice_.below(1000) < stray_permille) steps += dice_.between(-6, 6) * proportions_.window;
      Row row = make(source, steps);
      row.source = index;
      row.producer = dice_.below(source.producers);
      row.damaged = dice_.chance(bad_percent);
      if (dice_.chance(bad_percent)) row.cells[time] = {};
      source.rows.push_back(std::move(row));
    }
  }

  void fill_table(Input& table) {
    for (std::int64_t i = dice_.pick({0, 5, 15, 15, 40, 40, 40, 80}); i > 0; --i) {
      table.rows.push_back(make(table, dice_.between(-2, 8) * proportions_.span / 8));
    }
  }

 private:
  Row make(const Input& input, std::int64_t steps) {
    Row row{.cells = Data(column_count), .time = time_at(steps), .arrival = input.rows.size()};
    for (const Column column : {number, money, real, label, flag}) {
      row.cells[column] = any_value(dice_, input.domains[column]);
    }
    // Cells that make a chunk of a file begin inside quotes, and cells that need a longer length prefix.
    if (dice_.chance(6)) row.cells[label].text = dice_.pick({"a,b", "say \"so\"", "two\nlines,\n\"", "größe"});
    if (dice_.chance(1)) row.cells[label].text = std::string(dice_.pick({127, 128, 300}), 'w');
    row.cells[key1] =
        key(input.domains[key1], dice_.chance(hot_percent_) ? 0 : dice_.between(0, proportions_.keys - 1));
    row.cells[key2] = key(input.domains[key2], dice_.between(0, proportions_.second_keys - 1));
    row.cells[moment] = Datum::exact({Kind::time}, time_at(steps + dice_.between(-3, 3)));
    for (Datum& cell : row.cells) {
      if (dice_.chance(null_percent_)) cell = {};
    }
    row.cells[id] = Datum::of_text(input.name + "-" + std::to_string(row.arrival));
    row.cells[time] = Datum::exact({Kind::time}, row.time);
    return row;
  }

  Datum key(Domain domain, std::int64_t which) {
    switch (domain.kind) {
      case Kind::text: return Datum::of_text(key_prefix_ + std::to_string(which));
      case Kind::real: return Datum::of_real(which == 0 ? dice_.pick({0.0, -0.0}) : 0.5);
      case Kind::time: return Datum::exact(domain, time_at(which));
      case Kind::truth: return Datum::of_truth(which != 0);
      default: break;
    }
    Datum value = whole_number(domain, lowest_key_ + which);
    if (domain.scale > 0 && dice_.chance(15)) value.units += whole_number(domain, 1).units / 2;
    return value;
  }

  [[nodiscard]] std::int64_t time_at(std::int64_t steps) const {
    return proportions_.start + (steps * proportions_.step);
  }

  Dice& dice_;
  const Proportions& proportions_;
  std::size_t null_percent_;
  std::size_t hot_percent_;
  // Keys lie on both sides of the sizes at which a packed cell may change its form.
  std::string key_prefix_;
  std::int64_t lowest_key_;
};

/// In processing time one clock stamps all sources, so their rows arrive in one order.
void number_across_sources(Dice& dice, Scenario& scenario) {
  std::vector<std::size_t> next(scenario.sources);
  for (std::size_t arrival = 0;; ++arrival) {
    Row* earliest = nullptr;
    for (std::size_t i = 0; i < scenario.sources; ++i) {
      if (next[i] == scenario.inputs[i].rows.size()) continue;
      Row& row = scenario.inputs[i].rows[next[i]];
      if (earliest == nullptr || row.time < earliest->time + dice.between(0, 1)) earliest = &row;
    }
    if (earliest == nullptr) return;
    earliest->arrival = arrival;
    ++next[earliest->source];
  }
}

}  // namespace

Datum any_value(Dice& dice, Domain domain) {
  switch (domain.kind) {
    case Kind::text: return Datum::of_text(dice.pick({"x", "xy", "y", "Zed", "a rather longer piece of text"}));
    case Kind::truth: return Datum::of_truth(dice.chance(60));
    // Quarters add up without rounding, in any order.
    case Kind::real: return Datum::of_real(static_cast<double>(dice.between(-8, 20)) / 4);
    case Kind::decimal:
      if (dice.chance(50)) return Datum::exact(domain, dice.between(-300, 900));
      break;
    default: break;
  }
  return whole_number(domain, dice.between(-2, 5));
}

void generate_rows(Dice& dice, const Proportions& proportions, Scenario& scenario) {
  RowMaker maker(dice, proportions);
  for (std::size_t i = 0; i < scenario.sources; ++i) maker.fill_source(scenario.inputs[i], i);
  for (std::size_t i = scenario.sources; i < scenario.inputs.size(); ++i) maker.fill_table(scenario.inputs[i]);
  if (!scenario.event_time) number_across_sources(dice, scenario);
}

}  // namespace weir::reference
