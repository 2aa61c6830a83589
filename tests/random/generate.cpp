#include "random/generate.hpp"

#include <algorithm>
#include <array>

#include "random/reference.hpp"

// Sources, tables, joins, windows and time.

namespace weir::reference {
namespace {

class PipelineMaker {
 public:
  PipelineMaker(std::uint64_t seed, Traits traits) : dice_(seed), traits_(traits) { proportions_.size = traits.size; }

  Scenario make() {
    scenario_.sources = source_count();
    scenario_.has_several_keys = traits_.several_keys;
    scenario_.event_time = dice_.chance(88);
    scenario_.resolution = dice_.pick({3, 3, 3, 6, 9});
    scenario_.reversed = dice_.chance(40);
    choose_proportions();
    within_ = scenario_.sources == 2 && dice_.chance(traits_.high_ratio ? 10 : 30);
    if (traits_.high_ratio) {
      scenario_.window = window_of_many_slides();
    } else if (within_ ? dice_.chance(55) : scenario_.sources > 1 || dice_.chance(88)) {
      scenario_.window = window();
    }
    if (scenario_.event_time) choose_time();
    for (Kind& kind : key_kinds_) {
      kind = dice_.pick({Kind::text, Kind::text, Kind::text, Kind::integer, Kind::decimal, Kind::decimal});
    }
    if (dice_.chance(30)) key_kinds_[1] = dice_.pick({Kind::truth, Kind::real, Kind::time});
    if (traits_.several_keys && large()) key_kinds_[1] = key_kinds_[0];
    for (std::size_t i = 0; i < scenario_.sources; ++i) add_source();
    add_joins();
    for (int i = dice_.pick({1, 1, 1, 2, 2, 3}); i > 0; --i) {
      scenario_.outputs.push_back(generate_output(dice_, scenario_));
    }
    generate_rows(dice_, proportions_, scenario_);
    return std::move(scenario_);
  }

 private:
  [[nodiscard]] bool large() const { return proportions_.size == Size::large; }

  std::size_t source_count() {
    if (traits_.several_keys) return large() ? 3 : dice_.pick({3, 3, 4});
    if (large() || traits_.high_ratio) return dice_.pick({1, 2, 2, 2, 3});
    return dice_.pick({1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4});
  }

  /// A duration between two shares of the usual window.
  std::int64_t duration(std::int64_t low_percent, std::int64_t high_percent) {
    const std::int64_t window = proportions_.window;
    return dice_.between(window * low_percent / 100, window * high_percent / 100) * proportions_.step;
  }

  void choose_proportions() {
    Proportions& made = proportions_;
    // With the longest, many rows are jumps of over an hour.
    made.step = dice_.pick({1, 1, 1000, 1'000'000});
    made.window = large() ? dice_.pick({40, 1000}) : dice_.pick({4, 10, 10, 50});
    made.span = made.window * (large() ? dice_.pick({2, 4, 12, 40}) : dice_.pick({2, 4, 8}));
    if (traits_.high_ratio) {
      made.window = 1000;
      made.span = made.window * dice_.pick({1, 2, 3});
    }
    made.rows = large() ? dice_.between(2000, 5000) : dice_.between(4, scenario_.sources > 2 ? 22 : 45);
    made.keys = large() ? made.rows * made.window / made.span / dice_.pick({1, 3}) : dice_.pick({1, 2, 4, 8});
    if (traits_.several_keys) fit_several_keys(made);
    made.start = dice_.pick<std::int64_t>({0, -made.span / 2, -made.span * 3}) * made.step;
    if (!scenario_.event_time || dice_.chance(30)) {
      made.start = 1'700'000'000;
      for (int i = 0; i < scenario_.resolution; ++i) made.start *= 10;
    }
  }

  /// So that rows find partners under each key in turn, but not so many that the reference engine is slow.
  void fit_several_keys(Proportions& made) {
    made.rows = large() ? made.rows / 3 : dice_.between(20, 40);
    made.keys = large() ? (made.keys / 3) + 1 : dice_.pick({2, 3, 5});
    if (large()) made.second_keys = made.keys;
  }

  Windowing window() {
    Windowing made;
    if (!within_ && dice_.chance(30)) {
      made.length_counts = dice_.chance(67);
      made.slide_counts = !made.length_counts || dice_.chance(55);
    }
    const std::int64_t all_rows = proportions_.rows * static_cast<std::int64_t>(scenario_.sources);
    const std::int64_t rows = all_rows * proportions_.window / proportions_.span;
    const std::int64_t length = dice_.between(1, 2 * (made.length_counts ? rows + 1 : proportions_.window));
    const std::int64_t usual = made.slide_counts == made.length_counts ? length
                               : made.slide_counts                     ? rows + 1
                                                                       : proportions_.window;
    // Tumbling, even, uneven, with gaps, and as small as the reference engine can bear.
    const std::int64_t slide = dice_.pick({usual, usual, usual / 2, dice_.between(usual / 4, usual),
                                           dice_.between(usual, 2 * usual), large() ? usual / 5 : 1});
    made.length = length * (made.length_counts ? 1 : proportions_.step);
    made.slide = std::max<std::int64_t>(slide, large() ? 5 : 1) * (made.slide_counts ? 1 : proportions_.step);
    if (!made.slide_counts) shift_bounds(made);
    return made;
  }

  /// Rows lie many slides apart, so that one row closes dozens of windows.
  Windowing window_of_many_slides() {
    Windowing made;
    made.length_counts = made.slide_counts = !within_ && dice_.chance(10);
    const std::int64_t ratio = dice_.pick<std::int64_t>(
        {dice_.between(30, 100), dice_.between(62, 66), dice_.between(126, 130), dice_.between(100, 299)});
    const std::int64_t slide = made.counts() ? dice_.between(1, 2) : proportions_.window / ratio;
    const std::int64_t unit = made.counts() ? 1 : proportions_.step;
    made.slide = slide * unit;
    made.length = ((ratio * slide) + (dice_.chance(50) ? dice_.between(0, slide - 1) : 0)) * unit;
    if (!made.counts()) shift_bounds(made);
    return made;
  }

  void shift_bounds(Windowing& made) {
    made.closed_right = dice_.chance(35);
    if (dice_.chance(30)) made.offset = duration(-300, 300);
  }

  void choose_time() {
    if (dice_.chance(70)) scenario_.lag = duration(0, dice_.pick({50, 100, 400}));
    if (scenario_.window && !scenario_.window->counts() && !within_ && dice_.chance(35)) {
      scenario_.grace = dice_.chance(20) ? 0 : duration(0, 300);
    }
    if (dice_.chance(15)) scenario_.max_ahead = duration(100, 400);
  }

  Domain key_domain(Kind kind) {
    if (kind != Kind::decimal) return {kind};
    return dice_.chance(30) ? Domain{Kind::integer} : Domain{Kind::decimal, dice_.pick({0, 1, 2, 6})};
  }

  Input& add_input(const std::string& name) {
    Input input{.name = name};
    input.domains = {{Kind::text},
                     key_domain(key_kinds_[0]),
                     key_domain(key_kinds_[1]),
                     {Kind::integer},
                     {Kind::decimal, dice_.pick({1, 2, 2})},
                     {Kind::real},
                     {Kind::text},
                     {Kind::truth},
                     {Kind::time},
                     {Kind::integer},
                     {Kind::time}};
    input.coarse = proportions_.step == 1000 && dice_.chance(50);
    return scenario_.inputs.emplace_back(input);
  }

  void add_source() {
    Input& source = add_input("s" + std::to_string(scenario_.inputs.size()));
    source.timed = scenario_.event_time;
    if (scenario_.event_time) {
      if (dice_.chance(25)) source.lag = duration(0, 200);
      source.producers = dice_.pick({1, 1, 2, 3});
    }
    if (dice_.chance(20)) {
      source.key = dice_.pick<std::vector<Column>>({{key1}, {key1, label}, {number, key2, flag}, {money}});
      source.ttl = duration(25, dice_.pick({50, 200, 2000}));
    }
  }

  void add_joins() {
    const bool is_compound = dice_.chance(30) && !(traits_.several_keys && large());
    const std::vector<Column> key = is_compound ? std::vector{key1, key2} : std::vector{key1};
    // The join that is sure to have another key. One more that follows the first may have either.
    const std::size_t odd_stream = traits_.several_keys ? 2 + dice_.below(scenario_.sources - 2) : 0;
    // By chance alone, few pipelines of several joins could have `emit = "once"`.
    const bool all_inner = traits_.several_keys && dice_.chance(20);
    std::vector<std::size_t> streams_and_tables(dice_.pick({0, 0, 0, 1, 1, 2, 3}), 0);
    for (std::size_t stream = 1, at = 0; stream < scenario_.sources; ++stream) {
      at += dice_.below(streams_and_tables.size() - at + 1);
      streams_and_tables.insert(streams_and_tables.begin() + static_cast<std::ptrdiff_t>(at++), stream);
    }
    for (const std::size_t stream : streams_and_tables) {
      Join join = stream == 0 ? table_join() : stream_join(stream, key);
      if (traits_.several_keys && stream > 1 && (stream == odd_stream || dice_.chance(60))) {
        join.key = large() ? std::vector<KeyTerm>{{dice_.below(stream), key2, dice_.pick({key1, key2})}}
                           : generate_other_key(dice_, scenario_, stream, joined_, key);
      }
      if (all_inner && stream != 0) join.kind = "inner";
      joined_.push_back(join.input);
      scenario_.joins.push_back(std::move(join));
    }
  }

  Join stream_join(std::size_t stream, const std::vector<Column>& key) {
    Join join{.input = stream, .kind = dice_.pick({"inner", "inner", "inner", "left", "left", "right", "full"})};
    const bool one_partner = dice_.chance(70);
    std::size_t partner = dice_.below(stream);
    for (const Column column : key) {
      join.key.push_back({partner, column, column});
      if (!one_partner) partner = dice_.below(stream);
    }
    if (dice_.chance(30)) join.condition = condition_on({dice_.pick(joined_), stream});
    if (within_) {
      const std::int64_t lower = duration(-150, 50);
      join.within = Range{lower, lower + duration(0, large() ? 100 : 250)};
    }
    return join;
  }

  Join table_join() {
    const std::size_t index = scenario_.inputs.size();
    Join join{.input = index, .kind = dice_.pick({"inner", "left", "left"})};
    const std::size_t supplier = dice_.pick(joined_);
    join.as_of = stream_behind(supplier);
    join.key = dice_.pick<std::vector<KeyTerm>>({{{supplier, label, label}},
                                                 {{supplier, number, number}},
                                                 {{supplier, key1, key1}},
                                                 {{supplier, number, money}},
                                                 {{supplier, flag, flag}, {supplier, label, label}}});
    if (join.key.size() == 2 && dice_.chance(60)) join.key[0].input = dice_.pick(joined_);

    Input& table = add_input("t" + std::to_string(index - scenario_.sources));
    for (const KeyTerm& term : join.key) table.key.push_back(term.joined);
    table.needs_file = std::ranges::any_of(join.key, [&](const KeyTerm& term) {
      // A default can supply a key where no stream has a row.
      const Input& from = scenario_.inputs[term.input];
      return stream_behind(term.input) != join.as_of || from.needs_file || (from.defaults && scenario_.sources > 1);
    });
    table.timed = scenario_.event_time && !table.needs_file && dice_.chance(40);
    if (join.kind == "left" && dice_.chance(50)) table.defaults = defaults_for(table);
    if (dice_.chance(15)) join.condition = condition_on({supplier, index});
    return join;
  }

  Row defaults_for(const Input& table) {
    Row row{Data(column_count)};
    row.cells[id] = Datum::of_text("none");
    for (const Column column : {number, money, real, label, flag}) {
      const bool in_key = std::ranges::count(table.key, column) != 0;
      if (!in_key && dice_.chance(60)) row.cells[column] = any_value(dice_, table.domains[column]);
    }
    return row;
  }

  Expression condition_on(const std::vector<std::size_t>& inputs) {
    return ExpressionMaker(dice_, fields_of(scenario_, inputs)).join_condition();
  }

  [[nodiscard]] std::size_t stream_behind(std::size_t input) const {
    return input < scenario_.sources ? input : std::ranges::find(scenario_.joins, input, &Join::input)->as_of;
  }

  Dice dice_;
  Traits traits_;
  Proportions proportions_;
  Scenario scenario_;
  bool within_ = false;
  std::array<Kind, 2> key_kinds_{};
  std::vector<std::size_t> joined_{0};
};

bool has_results(const Scenario& scenario) {
  return std::ranges::all_of(answer(scenario, Producers::one).outputs, [](const auto& runs) {
    return std::ranges::any_of(runs, [](const std::vector<Data>& rows) { return !rows.empty(); });
  });
}

}  // namespace

Scenario generate(std::uint64_t seed, Traits traits) {
  // An output with no rows proves little, so it gets a second chance. Where several keys must match, it needs more.
  Scenario made = PipelineMaker(seed, traits).make();
  for (std::uint64_t chance = 0; chance < (traits.several_keys ? 5U : 1U) && !has_results(made); ++chance) {
    made = PipelineMaker(~seed ^ (chance << 40U), traits).make();
  }
  return made;
}

}  // namespace weir::reference
