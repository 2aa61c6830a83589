#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "operators/keyed_rows.hpp"
#include "operators/make_operator.hpp"
#include "operators/partition/partitioner.hpp"
#include "support/catch.hpp"

// Rank, Consolidate, Sort, Over and Session alone, against sorting whole lists.

namespace weir::ordered_test {
namespace {

using Dice = std::mt19937_64;
using Lines = std::multiset<std::string>;
using Score = std::optional<std::int64_t>;
using When = RankPlan::When;
using Numbering = RankPlan::Numbering;

std::int64_t roll(Dice& dice, std::int64_t sides) { return static_cast<std::int64_t>(dice() % sides); }

constexpr FieldType whole{Type::integer};
constexpr std::array<FieldType, 4> score_types{{whole, {Type::string}, {Type::floating}, {Type::decimal, 2}}};

/// Its cells are the key, the score and the tag. Its word is the time.
struct Entry {
  std::int64_t key = 0;
  Score score{};
  std::int64_t tag = 0;
  std::int64_t time = 0;
};

/// Values that rise with the score, and that their first eight bytes do not always tell apart.
void append_score(Bytes& cells, FieldType type, Score score) {
  if (!score || type == whole) return append_cell(cells, score ? Value(*score) : Value());
  if (type.type == Type::floating) return append_cell(cells, static_cast<double>(*score) / 4);
  const Int128 units = Int128{*score} << 61U;
  if (type.type == Type::decimal) return append_cell(cells, exact_value(type, units));
  const std::string text =
      *score < 0 ? std::string(20 + *score, 'a') : "\xC3\xA9 and more than inline " + std::to_string(100 + *score);
  append_cell(cells, std::string_view(text));
}

std::string line_of(std::initializer_list<Score> numbers) {
  std::string line;
  for (const Score& number : numbers) line += (number ? std::to_string(*number) : "") + ",";
  return line;
}

/// Reads a batch as late as it may.
class LateReader final : public Operator {
 public:
  LateReader(Dice& dice, Lines& lines) : dice_(dice), lines_(lines) {}

  [[nodiscard]] bool is_ready() const override { return batch_ == nullptr; }
  void push(const Batch& batch) override {
    if (!is_ready()) FAIL("It was not ready.");
    batch_ = &batch;
  }
  void advance(const Watermark& watermark) override { floor_ = std::max(floor_, watermark.frontier.watermark); }
  bool work(Work& /*budget*/) override {
    if (is_ready() || roll(dice_, 2) == 0) return is_ready();
    for (const std::size_t row : batch_->rows) read(row);
    batch_ = nullptr;
    return true;
  }

  /// It rises from row to row, and less `shift` it is never below the watermark.
  std::optional<std::size_t> rising_column;
  std::int64_t shift = 0;
  std::int64_t rows_read = 0;

 private:
  void read(std::size_t row) {
    std::string line;
    for (const Column& column : batch_->columns) line += column[row].to_string() + ",";
    ++rows_read;
    if (batch_->sign > 0) {
      lines_.insert(line);
    } else if (!lines_.extract(line)) {
      FAIL("Taken back, and not out: " << line);
    }
    if (!rising_column) return;
    const std::int64_t time = batch_->columns[*rising_column].words()[row] - shift;
    if (time < floor_) FAIL("Out of order: " << line);
    floor_ = time;
  }

  Dice& dice_;
  Lines& lines_;
  const Batch* batch_ = nullptr;
  std::int64_t floor_ = start_of_time;
};

/// A chain of operators on some shards, whose number changes at each checkpoint.
class Cluster {
 public:
  using Chain = std::vector<std::unique_ptr<Operator>>;

  template <typename... Plans>
  Cluster(Dice& dice, FieldType score_type, const Plans&... plans)
      : dice_(dice), score_type_(score_type), add_operators_([&](Chain& chain, const OperatorContext& context) {
          (chain.push_back(make_operator(plans, context)), ...);
        }) {
    for (std::size_t column = 0; column < 4; ++column)
      nodes_.push_back({.op = Op::column, .type = whole, .index = column});
    start(1 + roll(dice_, 3));
  }

  void expect_rising(std::size_t column, std::int64_t shift = 0) {
    for (LateReader& reader : readers_) std::tie(reader.rising_column, reader.shift) = std::pair(column, shift);
  }

  void push(std::span<const Entry> entries, int sign = 1) {
    for (std::size_t shard = 0; shard < chains_.size(); ++shard) {
      PackedRowList list;
      for (const Entry& entry : entries) {
        const Bytes cells = cells_of(entry);
        if (KeyedRows::shard_of_key(leading_cells(cells.data(), 1), chains_.size()) == shard)
          list.add(cells.view(), entry.time, 0);
      }
      if (list.size() == 0) continue;
      Bytes record;
      list.write(record, KeyedRows::index_of(0, sign));
      Operator& head = *chains_[shard].front();
      head.push({.record = load<Record>(record.data()), .content = record.data() + sizeof(Record)});
      if (!head.is_ready()) finish(head);
    }
  }

  void advance(const Frontier& frontier) {
    for (const Chain& chain : chains_) {
      finish(*chain.front());
      chain.front()->advance({frontier});
      finish(*chain.front());
    }
  }

  /// Now and then it resumes from a checkpoint.
  void end_turn(std::int64_t watermark) {
    const bool saves = roll(dice_, 4) == 0;
    Frontier frontier{.watermark = watermark, .barrier = saves ? Barrier::save : Barrier::none};
    frontier.newest = watermark;
    advance(frontier);
    if (!saves) return;
    std::vector<std::pair<std::size_t, Bytes>> parts;
    for (const Chain& chain : chains_) {
      for (std::size_t step = 0; step < chain.size(); ++step)
        parts.emplace_back(step, Bytes()).second.append(chain[step]->saved(false));
    }
    start(1 + roll(dice_, 3));
    for (const auto& [step, bytes] : parts) {
      std::vector<Operator*> instances;
      for (const Chain& chain : chains_) instances.push_back(chain[step].get());
      Saved saved(bytes.view());
      if (!saved.empty()) instances.front()->restore(saved, instances);
    }
    for (const Chain& chain : chains_) {
      for (const auto& step : chain) step->resume({});
    }
  }

  [[nodiscard]] std::string line(const Entry& entry) const {
    const Bytes cells = cells_of(entry);
    return line_of({entry.key}) + read_cell(skip_cell(cells.data()), score_type_).to_string() + "," +
           line_of({entry.tag});
  }
  [[nodiscard]] std::uint64_t rows_held() const { return ledger_.rows().now(); }
  [[nodiscard]] std::int64_t rows_written() const {
    std::int64_t rows = 0;
    for (const LateReader& reader : readers_) rows += reader.rows_read;
    return rows;
  }

  Lines lines;

 private:
  [[nodiscard]] Bytes cells_of(const Entry& entry) const {
    Bytes cells(0);
    append_cell(cells, entry.key);
    append_score(cells, score_type_, entry.score);
    append_cell(cells, entry.tag);
    return cells;
  }

  void start(std::size_t shards) {
    chains_.clear();
    for (std::size_t shard = 0; shard < shards; ++shard) {
      Chain& chain = chains_.emplace_back();
      add_operators_(chain, {{nodes_, tables_}, timeline_, pool_, {}, shard, shards});
      for (std::size_t step = 1; step < chain.size(); ++step) chain[step - 1]->add_output(*chain[step]);
      LateReader& reader = readers_.emplace_back(dice_, lines);
      reader.rising_column = readers_.front().rising_column;
      reader.shift = readers_.front().shift;
      chain.back()->add_output(reader);
    }
  }

  void finish(Operator& head) {
    for (bool is_done = false; !is_done;) {
      Work budget = roll(dice_, 3) == 0 ? 2000 : 1 + roll(dice_, 4);
      is_done = head.work(budget);
    }
  }

  Dice& dice_;
  FieldType score_type_;
  std::function<void(Chain&, const OperatorContext&)> add_operators_;
  std::vector<Node> nodes_;
  Tables tables_;
  Timeline timeline_{Plan()};
  Ledger ledger_;
  Pool pool_{ledger_};
  std::deque<LateReader> readers_;
  std::vector<Chain> chains_;
};

RowLayout layout_with(FieldType score_type, bool has_changes = false) {
  return {{whole, score_type, whole}, 1, has_changes};
}

std::vector<Entry> some_entries(Dice& dice, std::int64_t watermark, std::int64_t keys) {
  std::vector<Entry> entries(1 + roll(dice, roll(dice, 8) == 0 ? 250 : 15));
  for (Entry& entry : entries) {
    entry = {roll(dice, keys), roll(dice, 12) - 6, roll(dice, 5), watermark + roll(dice, 30)};
    if (roll(dice, 8) == 0) entry.score.reset();
  }
  return entries;
}

std::map<std::int64_t, std::vector<Entry>> by_key(const std::vector<Entry>& entries) {
  std::map<std::int64_t, std::vector<Entry>> keys;
  for (const Entry& entry : entries) keys[entry.key].push_back(entry);
  return keys;
}

Lines ranked_lines(const RankPlan& plan, const std::vector<Entry>& entries, const Cluster& cluster) {
  const auto order_of = [&](const Entry& entry) -> std::int64_t {
    if (plan.when == When::earliest) return entry.time;
    if (!entry.score) return plan.order[0].nulls_first ? -100 : 100;
    return plan.order[0].descending ? -*entry.score : *entry.score;
  };
  Lines lines;
  for (auto& [key, rows] : by_key(entries)) {
    if (plan.when == When::last_to_come) std::ranges::reverse(rows);
    if (plan.order.empty()) rows.resize(1);
    const auto full_order = [&](const Entry& entry) {
      return std::tuple(order_of(entry), entry.score.value_or(-100), -entry.tag);
    };
    if (rows.size() > 1) std::ranges::sort(rows, {}, full_order);
    std::int64_t place = 0;
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      if (i == 0 || plan.numbering == Numbering::row_number || order_of(rows[i]) != order_of(rows[i - 1]))
        place = plan.numbering == Numbering::dense_rank ? place + 1 : i + 1;
      if (place >= plan.first && place <= plan.last)
        lines.insert(cluster.line(rows[i]) + (plan.writes_place ? line_of({place}) : ""));
    }
  }
  return lines;
}

RankPlan random_rank(Dice& dice, When when) {
  RankPlan plan{.rows = layout_with(score_types[roll(dice, 4)]), .when = when, .writes_place = roll(dice, 2) == 0};
  if (when == When::first_to_come || when == When::last_to_come) return plan;
  plan.order = {{1}};
  plan.tie_breaks = {{2, true}};
  if (when == When::earliest) return plan;
  plan.order = {{1, roll(dice, 2) == 0, roll(dice, 2) == 0}};
  plan.rows.has_changes = when == When::always && roll(dice, 2) == 0;
  if (roll(dice, 2) == 0) plan.numbering = static_cast<Numbering>(roll(dice, 3));
  plan.first = roll(dice, 3) == 0 ? 1 + roll(dice, 5) : 1;
  plan.last = plan.first + (roll(dice, 3) * roll(dice, 8));
  return plan;
}

void try_rank(Dice& dice, When when) {
  const RankPlan plan = random_rank(dice, when);
  Cluster cluster(dice, plan.rows.columns[1], plan);
  if (when == When::window) cluster.expect_rising(0, -3);
  const std::int64_t keys = 1 + roll(dice, 20);
  std::vector<Entry> held;
  for (std::int64_t watermark = 0; watermark < 60;) {
    for (std::int64_t batches = roll(dice, 4); batches > 0; --batches) {
      std::vector<Entry> entries = some_entries(dice, watermark, keys);
      for (Entry& entry : entries) {
        if (when == When::window) entry.time = (entry.key = entry.time / 4 * 4) + 3;
      }
      const bool takes_back = plan.rows.has_changes && entries.size() <= held.size() && roll(dice, 2) == 0;
      if (takes_back) std::shuffle(held.begin(), held.end(), dice);
      for (Entry& entry : entries) takes_back ? (entry = held.back(), held.pop_back()) : held.push_back(entry);
      cluster.push(entries, takes_back ? -1 : 1);
    }
    cluster.end_turn(watermark += roll(dice, 16));
    std::vector<Entry> due = held;
    if (when == When::window || when == When::earliest)
      std::erase_if(due, [&](const Entry& entry) { return entry.time >= watermark; });
    REQUIRE(cluster.lines == ranked_lines(plan, due, cluster));
    if (when == When::always && !plan.rows.has_changes && plan.first == 1)
      CHECK(cluster.rows_held() == cluster.lines.size());
  }
  cluster.advance({.barrier = Barrier::reset});
  CHECK(cluster.rows_held() == 0);
}

TEST_CASE("after every turn, a rank has written what sorting gives", "[ordered]") {
  std::uint64_t seed = 0;
  for (const When when : {When::always, When::window, When::earliest, When::first_to_come, When::last_to_come}) {
    for (int round = 0; round < (when == When::always ? 120 : when == When::window ? 20 : 6); ++round) {
      CAPTURE(when, ++seed);
      Dice dice(seed);
      try_rank(dice, when);
    }
  }
}

TEST_CASE("a long ranking writes little more than it takes", "[ordered]") {
  constexpr std::int64_t rows = 4000;
  Dice dice(1);
  const RankPlan plan{
      .rows = layout_with(whole), .order = {{1, true}}, .last = rows / 2, .writes_place = GENERATE(false, true)};
  Cluster cluster(dice, whole, plan);
  std::vector<Entry> entries;
  // Each row moves all the others down by a place.
  for (std::int64_t score = 0; score < rows; ++score) {
    cluster.push({&entries.emplace_back(Entry{.score = score}), 1});
    cluster.advance({.may_defer = score + 1 < rows});
  }
  CHECK(cluster.lines == ranked_lines(plan, entries, cluster));
  CHECK(cluster.rows_written() < (plan.writes_place ? 60 : 2) * rows);
}

TEST_CASE("a rank forgets a key after its ttl", "[ordered]") {
  Dice dice(1);
  const RankPlan plan{.rows = layout_with(whole), .order = {{1}}, .last = GENERATE(1, 2), .ttl = 10};
  Cluster cluster(dice, whole, plan);
  cluster.push(std::array{Entry{1, 5}, Entry{2, 5}});
  cluster.end_turn(0);
  cluster.push(std::array{Entry{2, 6}});
  for (const std::int64_t watermark : {5, 11}) cluster.end_turn(watermark);
  cluster.push(std::array{Entry{1, 7}, Entry{2, 7}});
  cluster.end_turn(12);
  CHECK(cluster.lines.count("1,7,0,") == 1);
  CHECK(cluster.lines.count("2,7,0,") == 0);
  cluster.end_turn(23);
  CHECK(cluster.rows_held() == 0);
}

TEST_CASE("a turn's changes are consolidated", "[ordered]") {
  Dice dice(1);
  const ConsolidatePlan plan{layout_with(whole, true)};
  Cluster cluster(dice, whole, plan);
  cluster.push(std::array{Entry{1, 1}, Entry{2, 1}, Entry{2, 1}});
  cluster.end_turn(0);
  cluster.push(std::array{Entry{1, 2}, Entry{1, 3}, Entry{2, 1}});
  cluster.push(std::array{Entry{1, 1}, Entry{1, 2}, Entry{2, 1}}, -1);
  cluster.end_turn(0);
  CHECK(cluster.lines == Lines{"1,3,0,", "2,1,0,", "2,1,0,"});
  CHECK(cluster.rows_written() == 5);
}

/// Runs random turns to the end of time. Returns each key's rows by time and tag, which is their number.
std::map<std::int64_t, std::vector<Entry>> feed(Dice& dice, Cluster& cluster) {
  std::vector<Entry> all;
  const std::int64_t keys = 1 + roll(dice, 30);
  for (std::int64_t watermark = -50; watermark < 150; cluster.end_turn(watermark += roll(dice, 40))) {
    std::vector<Entry> entries = some_entries(dice, watermark, keys);
    for (Entry& entry : entries) {
      entry.tag = std::ssize(all);
      all.push_back(entry);
    }
    std::shuffle(entries.begin(), entries.end(), dice);
    cluster.push(entries);
  }
  cluster.advance({.watermark = end_of_time});
  std::ranges::sort(all, {}, [](const Entry& entry) { return std::pair(entry.time, entry.tag); });
  return by_key(all);
}

const std::vector<AggregatePlan> of_scores{
    {Function::count, 1, whole, "count"}, {Function::sum, 1, whole, "sum"}, {Function::max, 1, whole, "max"}};

template <typename Counts>
std::string aggregates_of(std::span<const Entry> rows, Counts counts) {
  std::int64_t count = 0;
  Score sum;
  Score most;
  for (const Entry& row : rows) {
    if (!row.score || !counts(row)) continue;
    ++count;
    sum = sum.value_or(0) + *row.score;
    most = std::max(most, row.score);
  }
  return line_of({count, sum, most});
}

TEST_CASE("each row's frame has the aggregates of its rows", "[ordered]") {
  for (std::uint64_t seed = 0; seed < 48; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const SortPlan sort{layout_with(whole), {2}};
    OverPlan plan{std::vector(4, whole), 1, 3, seed % 2 == 0, std::nullopt, of_scores};
    if (seed % 3 != 0) plan.preceding = roll(dice, 12);
    if (seed % 4 < 2) plan.lags = {{1, roll(dice, 4), 0}};
    Cluster cluster(dice, whole, sort, plan);
    cluster.expect_rising(3);
    Lines expected;
    for (const auto& [key, rows] : feed(dice, cluster)) {
      for (const Entry& row : rows) {
        const auto is_in_frame = [&](const Entry& other) {
          const std::int64_t behind = plan.counts_rows ? &row - &other : row.time - other.time;
          return behind >= 0 && behind <= plan.preceding.value_or(behind);
        };
        std::string line = line_of({row.key, row.score, row.tag, row.time}) + aggregates_of(rows, is_in_frame);
        for (const OverPlan::Lag& lag : plan.lags)
          line += line_of({&row - rows.data() < lag.rows ? row.key : (&row - lag.rows)->score});
        expected.insert(line);
      }
    }
    REQUIRE(cluster.lines == expected);
    cluster.advance({.watermark = 1000});
    if (!plan.preceding || (!plan.counts_rows && plan.lags.empty())) CHECK(cluster.rows_held() == 0);
  }
}

void add_session(const SessionPlan& plan, std::span<const Entry> rows, Lines& lines) {
  const std::string bounds = line_of({rows.front().time, rows.back().time + plan.gap});
  std::set<Score> groups;
  for (const Entry& row : rows) {
    const bool by_score = plan.group_by.size() == 2;
    const auto is_in_group = [&](const Entry& other) { return !by_score || other.score == row.score; };
    if (plan.writes_rows) {
      lines.insert(line_of({row.key, row.score, row.tag, row.time}) + bounds);
    } else if (groups.insert(by_score ? row.score : 0).second) {
      lines.insert(bounds + (by_score ? line_of({row.score, row.key}) : line_of({row.key})) +
                   aggregates_of(rows, is_in_group));
    }
  }
}

TEST_CASE("sessions are cut where rows are more than a gap apart", "[ordered]") {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const SortPlan sort{layout_with(whole)};
    SessionPlan plan{std::vector(4, whole), 1, 3, 1 + roll(dice, 25)};
    plan.writes_rows = seed % 3 == 0;
    if (!plan.writes_rows) plan.aggregates = of_scores;
    if (!plan.writes_rows) plan.group_by = seed % 3 == 1 ? std::vector<NodeId>{0} : std::vector<NodeId>{1, 0};
    Cluster cluster(dice, whole, sort, plan);
    cluster.expect_rising(plan.writes_rows ? 5 : 1, 1);
    Lines expected;
    for (const auto& [key, rows] : feed(dice, cluster)) {
      for (std::size_t first = 0, end = 1; first < rows.size(); first = end++) {
        while (end < rows.size() && rows[end].time <= rows[end - 1].time + plan.gap) ++end;
        add_session(plan, std::span(rows).subspan(first, end - first), expected);
      }
    }
    REQUIRE(cluster.lines == expected);
    CHECK(cluster.rows_held() == 0);
  }
}

}  // namespace
}  // namespace weir::ordered_test
