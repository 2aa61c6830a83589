#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "expr/graph.hpp"
#include "operators/aggregate/accumulators.hpp"
#include "operators/aggregate/final_aggregate.hpp"
#include "operators/aggregate/partials.hpp"
#include "operators/make_operator.hpp"
#include "support/catch.hpp"

// The aggregating operators alone, against a plain evaluation of each group.

namespace weir::aggregates_test {
namespace {

using Random = std::mt19937_64;
using Net = std::map<std::string, std::int64_t>;

std::int64_t below(Random& random, std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); }

constexpr FieldType time_type{Type::timestamp, 3};
constexpr FieldType money_type{Type::decimal, 2};

enum Place : std::uint8_t { key, time, until, arrival, flag, amount, level, note, money, places };
const std::vector<FieldType> row_types{string_type, time_type,  time_type,   int_type,  bool_type,
                                       int_type,    float_type, string_type, money_type};
/// A float is this and some eighths, so that every sum is exact.
constexpr double large_mean = 1e9;
/// Below 0 and above this, it is infinite.
constexpr std::int64_t highest_level = 47;

struct InputRow {
  /// By place. A float counts its eighths.
  std::array<std::optional<Int128>, places> numbers{};
  std::array<std::string, places> texts{};

  [[nodiscard]] std::int64_t word(Place place) const { return static_cast<std::int64_t>(*numbers[place]); }
  [[nodiscard]] Value operator[](std::size_t place) const {
    if (!numbers[place]) return {};
    if (row_types[place] == string_type) return texts[place];
    if (place == level && (word(level) < 0 || word(level) > highest_level))
      return HUGE_VAL * static_cast<double>(word(level));
    if (place == level) return large_mean + (static_cast<double>(word(level)) / 8);
    return exact_value(row_types[place], *numbers[place]);
  }
};
using InputRows = std::vector<const InputRow*>;

InputRow any_row(Random& random, std::int64_t keys, std::int64_t at) {
  static const std::array<std::string, 7> notes{
      "", "a", "ab", "\xC3\xA9", "fifteen letters", "fifteen letters and more", "a note that is not short"};
  InputRow row;
  const std::int64_t group = below(random, keys);
  row.texts[key] = (group % 3 == 1 ? "a key that is long " : "k") + std::to_string(group);
  row.texts[note] = notes[below(random, notes.size())];
  const Int128 wide = (Int128{below(random, 5) - 2} << 110U) + below(random, 3);
  row.numbers = {0,
                 at,
                 at,
                 below(random, 3),
                 below(random, 2),
                 below(random, 40) - 20,
                 below(random, highest_level + 3) - 1,
                 0,
                 below(random, 8) == 0 ? wide : below(random, 9) - 4};
  for (const Place place : {key, flag, amount, level, note, money}) {
    if (below(random, place == key ? 50 : 5) == 0) row.numbers[place].reset();
  }
  return row;
}

std::string cell_of(const Value& value) {
  if (value.type() == Type::floating && !std::isfinite(value.as_float())) {
    return std::isnan(value.as_float()) ? "nan|" : value.as_float() > 0 ? "inf|" : "-inf|";
  }
  return value.is_null() ? "null|" : value.to_string() + "|";
}

struct Wanted {
  Function function;
  Place place;
  bool is_distinct = false;
  bool is_filtered = false;
  /// Of a distinct count.
  std::optional<Place> second{};

  [[nodiscard]] bool is_ordered() const {
    return function == Function::first_value || function == Function::last_value || function == Function::listagg;
  }
  [[nodiscard]] FieldType result() const {
    if (function == Function::count || function == Function::count_distinct) return int_type;
    return function == Function::avg && place == money ? FieldType{Type::decimal, 3} : row_types[place];
  }
};

std::vector<Wanted> every_function() {
  using enum Function;
  std::vector<Wanted> all{{count, note}, {count, arrival, false, true}, {count_distinct, note, false, false, amount}};
  for (const Place place : {amount, level, note, money}) {
    for (const Function function : {count_distinct, min, max, first_value, last_value})
      all.push_back({function, place});
    all.push_back({count_distinct, place, false, true});
  }
  for (const bool is_distinct : {false, true}) {
    for (const Place place : {amount, level, money})
      all.insert(all.end(), {{sum, place, is_distinct}, {avg, place, is_distinct}});
    for (const Function function : {var_pop, var_samp, percentile}) all.push_back({function, level, is_distinct});
    all.push_back({listagg, note, is_distinct});
  }
  return all;
}

constexpr double fraction = 0.3;

/// The rows that count, in the function's order.
InputRows rows_for(const Wanted& wanted, InputRows rows) {
  std::erase_if(rows, [&](const InputRow* row) {
    return !row->numbers[wanted.place] || (wanted.is_filtered && row->numbers[flag] != 1);
  });
  std::ranges::sort(rows, {}, [&](const InputRow* row) {
    return std::tuple(wanted.is_ordered() ? row->word(time) : 0, wanted.is_ordered() ? row->word(arrival) : 0,
                      *row->numbers[wanted.place], std::string_view(row->texts[wanted.place]));
  });
  if (!wanted.is_distinct && wanted.function != Function::count_distinct) return rows;
  std::set<std::string> seen;
  std::erase_if(rows, [&](const InputRow* row) {
    return !seen.insert(cell_of((*row)[wanted.place]) + (wanted.second ? cell_of((*row)[*wanted.second]) : "")).second;
  });
  return rows;
}

std::string result_of(const Wanted& wanted, const InputRows& group) {
  using enum Function;
  const InputRows rows = rows_for(wanted, group);
  const std::int64_t size = std::ssize(rows);
  if (wanted.function == count || wanted.function == count_distinct) return cell_of(size);
  if (size <= (wanted.function == var_samp ? 1 : 0)) return cell_of({});
  const auto value = [&](double index) { return (*rows[static_cast<std::size_t>(index)])[wanted.place]; };
  const auto real_size = static_cast<double>(size);
  Int128 total = 0;
  Int128 squares = 0;
  std::string list;
  double infinities = 0;
  for (const InputRow* row : rows) {
    total += *row->numbers[wanted.place];
    squares += wanted.place == level ? row->word(level) * row->word(level) : 0;
    if (wanted.place == level && std::isinf((*row)[level].as_float())) infinities += (*row)[level].as_float();
    list += "; " + row->texts[note];
  }
  switch (wanted.function) {
    case min:
    case first_value: return cell_of(value(0));
    case max:
    case last_value: return cell_of(value(real_size - 1));
    case listagg: return list.substr(2) + "|";
    case var_pop:
    case var_samp:
      if (infinities != 0) return cell_of(std::nan(""));
      return cell_of(static_cast<double>((size * squares) - (total * total)) / 64 /
                     (real_size * (real_size - (wanted.function == var_samp ? 1 : 0))));
    case percentile: {
      const double place = (fraction * (real_size - 1)) + 1;
      const double lower = value(std::floor(place) - 1).as_float();
      const double upper = value(std::ceil(place) - 1).as_float();
      return cell_of(lower == upper ? lower
                                    : ((std::ceil(place) - place) * lower) + ((place - std::floor(place)) * upper));
    }
    default: break;
  }
  if (infinities != 0) return cell_of(infinities);
  if (wanted.place == level) {
    return cell_of(((real_size * large_mean) + (static_cast<double>(total) / 8)) /
                   (wanted.function == avg ? real_size : 1));
  }
  if (wanted.function == avg)
    total = wanted.place == money ? ((20 * total) + (total < 0 ? -size : size)) / (2 * size) : total / size;
  return cell_of(exact_value(wanted.result(), total));
}

/// The plan of some aggregates by `key`.
struct Job {
  explicit Job(std::vector<Wanted> some) : wanted(std::move(some)) {
    Graph graph;
    for (std::size_t place = 0; place < places; ++place) graph.column(place, row_types[place]);
    grouping.group_by = {key};
    for (const Wanted& each : wanted) {
      AggregatePlan plan{each.function, each.place, each.result(), "", {}, each.is_distinct, fraction, "; "};
      if (each.is_filtered) plan.argument = graph.choose(flag, each.place, graph.null(row_types[each.place]));
      if (each.is_ordered()) plan.order = {time, arrival};
      if (each.second) plan.order = {*each.second};
      grouping.aggregates.push_back(plan);
    }
    nodes = std::move(graph).take_nodes();
  }

  [[nodiscard]] std::string results(const InputRows& group) const {
    std::string line;
    for (const Wanted& each : wanted) line += result_of(each, group);
    return line;
  }

  /// What has been written under this watermark.
  [[nodiscard]] Net answer(const std::deque<InputRow>& rows, std::int64_t watermark) const {
    std::map<std::string, InputRows> groups;
    if (grouping.group_by.empty() && grouping.runs) groups["0|0|"];
    for (const InputRow& row : rows) {
      const std::string group = grouping.group_by.empty() ? "" : cell_of(row[key]);
      if (grouping.runs) groups["0|0|" + group].push_back(&row);
      if (grouping.runs) continue;
      const std::int64_t length = grouping.windows->grid.length.size;
      const std::int64_t slide = grouping.windows->grid.slide.size;
      for (std::int64_t start = floor_divide(row.word(until), slide) * slide; start + length > row.word(time);
           start -= slide) {
        if (start + length <= watermark) groups[cell_of(start) + cell_of(start + length) + group].push_back(&row);
      }
    }
    Net net;
    for (const auto& [name, group] : groups) net[name + results(group)] = 1;
    return net;
  }

  std::vector<Wanted> wanted;
  std::vector<Node> nodes;
  GroupingPlan grouping;
  Tables tables;
};

Columns columns_of(const InputRows& rows, ColumnSet& columns) {
  columns.clear();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t place = 0; place < places; ++place) columns[place].set(row, (*rows[row])[place]);
  }
  return columns.view();
}

/// It reads a batch only at the last moment, when a group that was freed too early has gone.
class SlowSink final : public Operator {
 public:
  SlowSink(Random& random, Net& net) : random_(random), net_(net) {}

  [[nodiscard]] bool is_ready() const override { return !batch_; }
  void push(const Batch& batch) override {
    REQUIRE((is_ready() && !batch.rows.empty()));
    batch_ = batch;
  }
  bool work(Work& /*budget*/) override {
    if (!batch_ || below(random_, 3) == 0) return !batch_;
    for (const std::size_t row : batch_->rows) {
      const auto bound = [&](std::size_t column) { return batch_->columns[column].words()[row]; };
      std::string line = cell_of(bound(0)) + cell_of(bound(1));
      for (const Column& column : batch_->columns.subspan(2, batch_->columns.size() - 3)) line += cell_of(column[row]);
      if (std::exchange(last_end_, bound(1)) > bound(1)) FAIL("Out of order: " << line);
      const std::int64_t count = net_[line] += batch_->sign;
      if (count < 0) FAIL("Taken back before it was written: " << line);
      if (count == 0) net_.erase(line);
      ++rows;
    }
    batch_.reset();
    return true;
  }

  std::int64_t rows = 0;

 private:
  Random& random_;
  Net& net_;
  std::optional<Batch> batch_;
  std::int64_t last_end_ = lowest_int;
};

/// Both halves of an aggregate on some shards. It is their exchange too.
class Shards final : public Operator {
 public:
  Shards(const Job& job, Random& random) : job_(job), random_(random) { start(); }

  void add(const InputRows& rows, int sign) {
    for (std::size_t first = 0; first < rows.size(); first += batch_rows) {
      const InputRows some(rows.begin() + first, rows.begin() + std::min(rows.size(), first + batch_rows));
      Operator& entry = *entries_[below(random_, std::ssize(entries_))];
      entry.push({columns_of(some, columns_), first_rows(some.size()), sign});
      finish(entry);
    }
  }

  void end_turn(std::int64_t watermark, Barrier barrier = Barrier::none) {
    for (Operator* entry : entries_) {
      entry->advance({{.watermark = watermark, .barrier = barrier}});
      finish(*entry);
    }
    REQUIRE(passed_.frontier.watermark == watermark);
    for (Operator* final : finals_) {
      final->advance(passed_);
      finish(*final);
    }
    if (barrier != Barrier::save) return;
    std::vector<Bytes> saved(finals_.size());
    for (std::size_t shard = 0; shard < saved.size(); ++shard) saved[shard].append(finals_[shard]->saved(false));
    start();
    for (const Bytes& bytes : saved) {
      Saved reader(bytes.view());
      finals_.front()->restore(reader, finals_);
      REQUIRE(reader.empty());
    }
    for (const auto& each : operators_) each->resume({});
  }

  [[nodiscard]] std::int64_t rows_written() const {
    std::int64_t rows = 0;
    for (const SlowSink& sink : sinks_) rows += sink.rows;
    return rows;
  }
  [[nodiscard]] std::size_t bytes() const {
    HeldState state;
    for (const Operator* final : finals_) final->report(state);
    return state.aggregate_bytes;
  }

  Net net;

 private:
  void push(const Batch& batch) override { finals_[batch.shard]->push(batch); }
  void advance(const Watermark& watermark) override { passed_ = watermark; }

  void start() {
    operators_.clear();
    entries_.clear();
    finals_.clear();
    const auto shards = static_cast<std::size_t>(1 + below(random_, 3));
    for (std::size_t shard = 0; shard < shards; ++shard) {
      const OperatorContext context{{job_.nodes, job_.tables}, timeline_, pool_, {}, shard, shards};
      finals_.push_back(operators_.emplace_back(FinalAggregate::make(job_.grouping, context)).get());
      finals_.back()->add_output(sinks_.emplace_back(random_, net));
      entries_.push_back(operators_.emplace_back(std::make_unique<PartialAggregate>(job_.grouping, context)).get());
      entries_.back()->add_output(*this);
      if (!job_.grouping.windows) continue;
      operators_.push_back(make_operator(assign_, context));
      operators_.back()->add_output(*std::exchange(entries_.back(), operators_.back().get()));
    }
  }
  void finish(Operator& each) {
    for (Work budget = 0; !each.work(budget);) budget = below(random_, 4) == 0 ? 1000 : 1 + below(random_, 5);
  }

  const Job& job_;
  Random& random_;
  AssignWindowsPlan assign_{job_.grouping.windows.value_or(WindowsPlan())};
  Timeline timeline_{Plan()};
  Ledger ledger_;
  Pool pool_{ledger_};
  ColumnSet columns_{row_types};
  Watermark passed_;
  std::deque<SlowSink> sinks_;
  std::vector<std::unique_ptr<Operator>> operators_;
  std::vector<Operator*> entries_;
  std::vector<Operator*> finals_;
};

void require_same(const Net& got, const Net& wanted) {
  const auto [left, right] = std::ranges::mismatch(got, wanted);
  REQUIRE((left == got.end() ? "" : left->first) == (right == wanted.end() ? "" : right->first));
  REQUIRE(left == got.end());
}

struct Trial {
  /// 0: it runs.
  std::int64_t length = 0;
  std::int64_t slide = 0;
  bool retracts = false;
  bool has_groups = true;
  /// Of CUMULATE.
  std::int64_t period = 0;
  std::int64_t keys = 4;
  std::int64_t turns = 8;
  std::int64_t rows_in_turn = 12;
};

void run(const Trial& trial, std::vector<Wanted> wanted, std::uint64_t seed) {
  CAPTURE(trial.length, trial.slide, trial.retracts, trial.has_groups, trial.period, seed);
  Job job(std::move(wanted));
  GroupingPlan& grouping = job.grouping;
  grouping.runs = trial.length == 0;
  grouping.retracts = trial.retracts;
  grouping.slides = trial.length > trial.slide || trial.period > 0;
  if (!grouping.runs) grouping.windows = {{{trial.length}, {trial.slide}}, time, until};
  if (!trial.has_groups) grouping.group_by.clear();

  Random random(seed);
  Shards shards(job, random);
  std::deque<InputRow> rows;
  std::int64_t watermark = -30;
  for (std::int64_t turn = 0; turn < trial.turns; ++turn) {
    InputRows some;
    while (std::ssize(some) < trial.rows_in_turn) {
      InputRow& row = rows.emplace_back(any_row(random, trial.keys, watermark + below(random, 25)));
      if (trial.period > 0) row.numbers[until] = ((floor_divide(row.word(time), trial.period) + 1) * trial.period) - 1;
      some.push_back(&row);
    }
    const auto half = some.begin() + (std::ssize(some) / 2);
    shards.add({some.begin(), half}, 1);
    shards.add({half, some.end()}, 1);
    for (std::int64_t left = trial.retracts ? below(random, 2 * trial.rows_in_turn) : 0; left > 0 && !rows.empty();
         --left) {
      const auto row = rows.begin() + below(random, std::ssize(rows));
      if (!grouping.runs && row->word(time) < watermark) continue;
      shards.add({&*row}, -1);
      rows.erase(row);
    }
    watermark += below(random, 5) == 0 ? 1'000'000'000'000 : below(random, 15);
    if (turn + 1 == trial.turns) watermark = end_of_time;
    shards.end_turn(watermark, below(random, 3) == 0 ? Barrier::save : Barrier::none);
    if (turn % 4 == 3 || watermark == end_of_time) require_same(shards.net, job.answer(rows, watermark));
  }
}

TEST_CASE("every aggregate equals the batch answer in any windows, through checkpoints onto other shards") {
  const std::vector<Trial> trials{{},
                                  {.retracts = true},
                                  {.has_groups = false},
                                  {.retracts = true, .has_groups = false},
                                  {10, 10},
                                  {1, 1},
                                  {4, 10},
                                  {20, 5},
                                  {13, 4, false, false},
                                  {10, 10, true},
                                  {20, 5, true},
                                  {5, 5, false, true, 20}};
  for (std::uint64_t seed = 0; seed < 2; ++seed) {
    for (const Trial& trial : trials) run(trial, every_function(), seed);
  }
}

TEST_CASE("aggregates are right for more groups than a shard folds") {
  using enum Function;
  const std::vector<Wanted> wanted{{last_value, note}, {max, note}, {var_pop, level}, {avg, amount}};
  run({.keys = 50'000, .turns = 1, .rows_in_turn = 5'500}, wanted, 3);
  run({.keys = 500, .turns = 2, .rows_in_turn = 2'000},
      {{count_distinct, amount}, {count_distinct, amount, false, true}}, 4);
}

TEST_CASE("distinct counts of one column share their values") {
  Job job(std::vector<Wanted>(10, {Function::count_distinct, amount, false, true}));
  job.grouping.runs = true;
  job.grouping.group_by.clear();
  Random random(5);
  Shards shards(job, random);
  constexpr std::int64_t values = 20'000;
  std::vector<InputRow> rows(250);
  for (std::int64_t next = 0; next < values + 5'000;) {
    InputRows some;
    for (InputRow& row : rows) {
      row.numbers[flag] = 1;
      row.numbers[amount] = next++ % values * 1000;
      some.push_back(&row);
    }
    shards.add(some, 1);
    if (next == values) shards.end_turn(0, Barrier::save);
  }
  shards.end_turn(0);
  std::string line = "0|0|";
  for (int copy = 0; copy < 10; ++copy) line += cell_of(values);
  require_same(shards.net, {{line, 1}});
  CHECK(shards.rows_written() == 1);
  CHECK(shards.bytes() < values * 80);
}

TEST_CASE("a running aggregate's groups go when they are empty or have expired") {
  Job job(every_function());
  job.grouping.runs = true;
  const bool expires = GENERATE(false, true);
  job.grouping.retracts = !expires;
  if (expires) job.grouping.ttl = 100;
  Random random(6);
  Shards shards(job, random);
  std::deque<InputRow> rows;
  InputRows all;
  while (all.size() < 200) all.push_back(&rows.emplace_back(any_row(random, 20, 0)));
  shards.add(all, 1);
  shards.end_turn(0, Barrier::save);
  const std::size_t full_bytes = shards.bytes();
  shards.end_turn(100);
  CHECK(shards.bytes() == full_bytes);
  if (!expires) shards.add(all, -1);
  shards.end_turn(101, Barrier::save);
  CHECK(shards.bytes() == 0);

  // What has expired is not taken back, and its group begins anew.
  shards.add(all, 1);
  shards.end_turn(101);
  Net wanted = job.answer(rows, 0);
  for (auto& [line, count] : wanted) count = expires ? 2 : 1;
  require_same(shards.net, wanted);
}

TEST_CASE("the first and the last value of a sliding window take no memory for each row") {
  using enum Function;
  Job job({{first_value, level}, {last_value, level}, {last_value, money}, {var_samp, level}});
  job.grouping.windows = {{{100'000}, {50'000}}, time, until};
  job.grouping.slides = true;
  Random random(7);
  Shards shards(job, random);
  for (std::int64_t at = 0; at < 5'000; ++at) {
    const InputRow row = any_row(random, 2, at * 18);
    shards.add({&row}, 1);
    if (at % 10 == 0) shards.end_turn(at * 18);
  }
  CHECK(shards.bytes() < 30'000);
}

TEST_CASE("accumulators equal the batch answer over a frame of rows, also once they are restored") {
  const Job job(every_function());
  const std::int64_t frame_rows = GENERATE(1, 6, 1000);
  Random random(8);
  Ledger ledger;
  Pool pool(ledger);
  Account account(pool);
  Evaluator evaluator({job.nodes, job.tables});
  ColumnSet columns(row_types);
  Bytes name(8);
  append_cell(name, "group");
  std::deque<InputRow> frame;
  std::deque<Bytes> kept;
  {
    Accumulators accumulators(job.grouping.aggregates, job.nodes, account, frame_rows < 1000);
    Accumulators::Group* group = accumulators.groups().find_or_insert(name.view());
    for (std::int64_t number = 0; number < 60; ++number) {
      if (std::ssize(frame) == frame_rows) {
        REQUIRE(accumulators.remove(*group, kept.front().data()) == kept.front().view().end());
        frame.pop_front();
        kept.pop_front();
      }
      evaluator.begin(columns_of({&frame.emplace_back(any_row(random, 1, number))}, columns), 1);
      accumulators.evaluate(evaluator);
      accumulators.add(*group, 0, number);
      accumulators.keep(0, kept.emplace_back(0));

      ColumnSet results;
      for (const Wanted& each : job.wanted) results.add(each.result(), 1);
      accumulators.read(*group, number - frame_rows + 1, results, 0, 0);
      if (number % 7 == 0) {
        Bytes bytes;
        accumulators.save(bytes, *group);
        accumulators.erase(*group);
        Saved saved(bytes.view());
        accumulators.restore(saved, *(group = accumulators.groups().find_or_insert(name.view())));
      }
      std::string line;
      for (const Column& column : results.view()) line += cell_of(column[0]);
      InputRows rows;
      for (const InputRow& row : frame) rows.push_back(&row);
      REQUIRE(line == job.results(rows));
      accumulators.release_text();
    }
  }
  CHECK(account.bytes() == 0);
}

}  // namespace
}  // namespace weir::aggregates_test
