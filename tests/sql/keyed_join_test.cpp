#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "operators/keyed_rows.hpp"
#include "operators/make_operator.hpp"
#include "operators/partition/partitioner.hpp"
#include "support/catch.hpp"

// The join operators alone, against nested loops.

namespace weir::keyed_join_test {
namespace {

using Random = std::mt19937_64;
using Net = std::map<std::string, std::int64_t>;

std::int64_t below(Random& random, std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); }

constexpr FieldType int_type{Type::integer};
constexpr FieldType text_type{Type::string};
const std::vector<FieldType> row_types{int_type, text_type, int_type, int_type, text_type};
constexpr std::size_t amount_column = 2;
constexpr std::size_t time_of_row = 3;

struct InputRow {
  std::optional<std::int64_t> first_key{};
  std::optional<std::string> second_key{};
  std::int64_t amount = 0;
  std::int64_t time = 0;
  std::string note{};
  int sign = 1;

  [[nodiscard]] std::array<Value, 5> values() const {
    return {first_key ? Value(*first_key) : Value(), second_key ? Value(std::string_view(*second_key)) : Value(),
            Value(amount), Value(time), Value(std::string_view(note))};
  }
};

std::string cell_of(const Value& value) { return value.is_null() ? "null," : value.to_string() + ","; }

std::string line_of(const InputRow* row) {
  std::string line;
  for (const Value& value : row != nullptr ? row->values() : std::array<Value, 5>()) line += cell_of(value);
  return line;
}

/// It is often not ready, and reads a batch only at the last moment, when a row that was freed too early has gone.
class SlowSink final : public Operator {
 public:
  SlowSink(Random& random, Net& net, const KeyedJoinPlan& plan) : random_(random), net_(net), plan_(plan) {}

  [[nodiscard]] bool is_ready() const override { return !batch_; }
  void push(const Batch& batch) override {
    REQUIRE((is_ready() && !batch.rows.empty()));
    batch_ = batch;
  }
  void advance(const Watermark& watermark) override {
    REQUIRE(is_ready());
    watermark_ = watermark.frontier.watermark;
  }
  bool work(Work& /*budget*/) override {
    if (!batch_ || below(random_, 3) == 0) return !batch_;
    for (const std::size_t row : batch_->rows) read(row);
    batch_.reset();
    return true;
  }

  std::int64_t rows_taken_back = 0;

 private:
  void read(std::size_t row) {
    std::string line;
    for (const Column& column : batch_->columns) line += cell_of(column[row]);
    const std::int64_t count = net_[line] += batch_->sign;
    if (count < 0) FAIL("Taken back before it was written: " << line);
    if (count == 0) net_.erase(line);
    rows_taken_back += batch_->sign < 0 ? 1 : 0;
    const std::size_t timed = plan_.bound == JoinBound::temporal ? row_types.size() : batch_->columns.size();
    const bool keeps_times = plan_.bound != JoinBound::none && !plan_.left.has_changes;
    for (std::size_t column = time_of_row; keeps_times && column < timed; column += row_types.size()) {
      if (batch_->columns[column].is_null(row)) continue;
      const std::int64_t time = batch_->columns[column].words()[row];
      if (time < watermark_) FAIL("Below the watermark, or out of order: " << line);
      if (plan_.bound == JoinBound::window) watermark_ = time;
    }
  }

  Random& random_;
  Net& net_;
  const KeyedJoinPlan& plan_;
  std::optional<Batch> batch_;
  std::int64_t watermark_ = start_of_time;
};

/// One join on some shards.
class Joins {
 public:
  Joins(const KeyedJoinPlan& plan, Random& random, std::size_t shards) : plan_(plan), random_(random) { start(shards); }

  static constexpr NodeId left_amount_is_lower = 2;

  /// They have one sign.
  void push(std::size_t side, std::span<const InputRow> rows) {
    std::vector<PackedRowList> lists(joins_.size());
    for (const InputRow& row : rows) {
      Bytes cells(0);
      for (const Value& value : row.values()) append_cell(cells, value);
      const std::string_view key = leading_cells(cells.data(), plan_.left.key_columns);
      lists[KeyedRows::shard_of_key(key, lists.size())].add(cells.view(), row.time, 0);
    }
    for (std::size_t shard = 0; shard < lists.size(); ++shard) {
      if (lists[shard].size() == 0) continue;
      Bytes record;
      lists[shard].write(record, KeyedRows::index_of(side, rows.front().sign));
      joins_[shard]->push({.record = load<Record>(record.data()), .content = record.data() + sizeof(Record)});
      while (!joins_[shard]->is_ready()) work(*joins_[shard]);
    }
  }

  void advance(std::int64_t watermark, Barrier barrier = Barrier::none) {
    for (const auto& join : joins_) {
      while (!work(*join)) continue;
      join->advance({{.watermark = watermark, .newest = watermark, .barrier = barrier}});
      while (!work(*join)) continue;
    }
  }

  /// After a `Barrier::save`.
  void move_to(std::size_t shards) {
    std::vector<Bytes> saved(joins_.size());
    for (std::size_t shard = 0; shard < saved.size(); ++shard) saved[shard].append(joins_[shard]->saved(false));
    start(shards);
    std::vector<Operator*> instances;
    for (const auto& join : joins_) instances.push_back(join.get());
    for (const Bytes& bytes : saved) {
      Saved reader(bytes.view());
      joins_.front()->restore(reader, instances);
      REQUIRE(reader.empty());
    }
    for (const auto& join : joins_) join->resume({});
  }

  [[nodiscard]] std::int64_t rows_taken_back() const {
    std::int64_t rows = 0;
    for (const SlowSink& sink : sinks_) rows += sink.rows_taken_back;
    return rows;
  }
  [[nodiscard]] HeldState held() const {
    HeldState state;
    for (const auto& join : joins_) join->report(state);
    return state;
  }
  [[nodiscard]] std::uint64_t rows_held() const { return ledger_->rows().now(); }

  Net net;
  Work work_done = 0;

 private:
  void start(std::size_t shards) {
    joins_.clear();
    pool_.reset();
    pool_.emplace(ledger_.emplace());
    for (std::size_t shard = 0; shard < shards; ++shard) {
      joins_.push_back(make_operator(plan_, {{nodes_, tables_}, timeline_, *pool_, {}, shard, shards}));
      joins_.back()->add_output(sinks_.emplace_back(random_, net, plan_));
    }
  }
  bool work(Operator& join) {
    const Work given = below(random_, 4) == 0 ? 1000 : 1 + below(random_, 5);
    Work budget = given;
    const bool is_done = join.work(budget);
    if (budget < -2 * static_cast<Work>(batch_rows)) FAIL("It has not stopped with its budget: " << budget);
    work_done += given - budget;
    return is_done;
  }

  const KeyedJoinPlan& plan_;
  Random& random_;
  std::vector<Node> nodes_{{.op = Op::column, .type = int_type, .index = amount_column},
                           {.op = Op::column, .type = int_type, .index = row_types.size() + amount_column},
                           {.op = Op::less, .type = {Type::boolean}, .arguments = {0, 1}}};
  Tables tables_;
  Timeline timeline_{Plan()};
  std::optional<Ledger> ledger_;
  std::optional<Pool> pool_;
  std::deque<SlowSink> sinks_;
  std::vector<std::unique_ptr<Operator>> joins_;
};

using Sides = std::array<std::vector<InputRow>, 2>;

/// Empty if it matches nothing.
std::optional<std::string> key_of(const KeyedJoinPlan& plan, const InputRow& row) {
  std::string key;
  for (std::size_t column = 0; column < plan.left.key_columns; ++column) {
    const Value value = row.values()[column];
    if (value.is_null() && column < plan.strict_keys) return std::nullopt;
    key += cell_of(value);
  }
  return key;
}

/// The right rows that the key and the bound let a left row meet.
std::vector<const InputRow*> candidates_of(const KeyedJoinPlan& plan, const InputRow& row,
                                           const std::vector<const InputRow*>& of_key) {
  std::vector<const InputRow*> found;
  for (const InputRow* other : of_key) {
    const std::int64_t apart = other->time - row.time;
    if (plan.bound == JoinBound::temporal) {
      if (apart <= 0 && (found.empty() || other->time >= found[0]->time)) found.assign(1, other);
    } else if (plan.bound == JoinBound::none || (apart >= plan.within.lower && apart <= plan.within.upper)) {
      found.push_back(other);
    }
  }
  if (!found.empty() && found[0]->sign < 0) found.clear();
  return found;
}

void add_answer(const KeyedJoinPlan& plan, const Sides& rows, Net& net) {
  const MatchKind kind = plan.kind;
  const bool is_filter = kind == MatchKind::semi || kind == MatchKind::anti;
  std::map<std::optional<std::string>, std::vector<const InputRow*>> by_key;
  for (const InputRow& row : rows[1]) {
    if (const auto key = key_of(plan, row)) by_key[key].push_back(&row);
  }
  std::set<const InputRow*> matched;
  for (const InputRow& row : rows[0]) {
    const std::string line = line_of(&row);
    bool has_match = false;
    for (const InputRow* other : candidates_of(plan, row, by_key[key_of(plan, row)])) {
      if (plan.condition && row.amount >= other->amount) continue;
      has_match = true;
      matched.insert(other);
      if (!is_filter) ++net[line + line_of(other)];
    }
    if (is_filter && has_match == (kind == MatchKind::semi)) ++net[line];
    if (!has_match && (kind == MatchKind::left || kind == MatchKind::full)) ++net[line + line_of(nullptr)];
  }
  for (const InputRow& row : rows[1]) {
    if (!matched.contains(&row) && (kind == MatchKind::right || kind == MatchKind::full)) {
      ++net[line_of(nullptr) + line_of(&row)];
    }
  }
}

KeyedJoinPlan plan_for(JoinBound bound, MatchKind kind, std::size_t key_columns) {
  return {{row_types, key_columns}, {row_types, key_columns}, kind, bound, key_columns};
}

KeyedJoinPlan random_plan(Random& random, JoinBound bound, MatchKind kind) {
  KeyedJoinPlan plan = plan_for(bound, kind, below(random, 5) == 0 ? 0 : 1 + below(random, 2));
  plan.strict_keys = below(random, static_cast<std::int64_t>(plan.strict_keys) + 1);
  if (below(random, 2) == 0) plan.condition = Joins::left_amount_is_lower;
  for (RowLayout* side : {&plan.left, &plan.right})
    side->has_changes = (bound == JoinBound::none || bound == JoinBound::temporal) && below(random, 2) == 0;
  if (bound == JoinBound::none && below(random, 3) == 0) plan.ttl = below(random, 30);
  if (bound == JoinBound::interval) {
    plan.within.lower = below(random, 50) - 35;
    plan.within.upper = plan.within.lower + below(random, 40) - 1;
    plan.delay = std::max<std::int64_t>({plan.within.upper, -plan.within.lower, 0});
  }
  return plan;
}

/// Random turns, and what they should give.
class Trial {
 public:
  Trial(std::uint64_t seed, JoinBound bound, MatchKind kind)
      : random_(seed), plan_(random_plan(random_, bound, kind)), joins_(plan_, random_, 1 + below(random_, 3)) {}

  void run() {
    for (std::int64_t turn = 0; turn < 8; ++turn) {
      for (std::int64_t batches = below(random_, 4); batches > 0; --batches) push(below(random_, 2));
      watermark_ += below(random_, 3) * below(random_, 12);
      const bool saves = below(random_, 4) == 0;
      joins_.advance(watermark_, saves ? Barrier::save : Barrier::none);
      if (saves) joins_.move_to(1 + below(random_, 3));
      if (plan_.ttl) expire();
      if (plan_.bound == JoinBound::none && turn == 3) check();
    }
    joins_.advance(end_of_time);
    check();
    const bool only_grows = !plan_.left.has_changes && !plan_.right.has_changes &&
                            (plan_.kind == MatchKind::inner || plan_.kind == MatchKind::semi);
    if (only_grows || (plan_.bound != JoinBound::none && !plan_.left.has_changes)) CHECK(joins_.rows_taken_back() == 0);
    if (plan_.bound == JoinBound::interval || plan_.bound == JoinBound::window) CHECK(joins_.rows_held() == 0);
    joins_.advance(end_of_time, Barrier::reset);
    CHECK(joins_.rows_held() == 0);
  }

 private:
  InputRow random_row() {
    InputRow row{.amount = below(random_, 4)};
    if (below(random_, 8) != 0) row.first_key = below(random_, keys_);
    if (below(random_, 8) != 0) row.second_key = std::string(below(random_, 2) * 20, 'k');
    if (plan_.bound != JoinBound::none) row.time = watermark_ + below(random_, 30);
    if (plan_.bound == JoinBound::window) row.time = (floor_divide(row.time, 10) * 10) + 9;
    if (below(random_, 3) == 0) row.note.assign(below(random_, 60) == 0 ? 17'000 : below(random_, 40), 'n');
    return row;
  }

  void push(std::size_t side) {
    const bool takes_back = (side == 0 ? plan_.left : plan_.right).has_changes && below(random_, 3) == 0;
    std::vector<InputRow>& held = rows_[side];
    std::vector<InputRow> batch;
    for (std::int64_t count = 1 + below(random_, 12); count > 0; --count) {
      InputRow row = random_row();
      row.sign = takes_back ? -1 : 1;
      if (!takes_back || (plan_.bound == JoinBound::temporal && side == 1)) {
        held.push_back(row);
      } else if (held.empty()) {
        continue;
      } else {
        const auto place = held.begin() + below(random_, std::ssize(held));
        row = *place;
        row.sign = -1;
        held.erase(place);
      }
      if (const auto key = key_of(plan_, row)) last_seen_[*key].reset();
      batch.push_back(row);
    }
    if (!batch.empty()) joins_.push(side, batch);
  }

  /// What an expired key has given stays in the result.
  void expire() {
    for (auto& [key, seen] : last_seen_) {
      if (!seen) seen = watermark_;
    }
    Sides gone;
    for (const std::size_t side : {0, 1}) {
      std::vector<InputRow> kept;
      for (const InputRow& row : rows_[side]) {
        const auto key = key_of(plan_, row);
        (key && *last_seen_[*key] < watermark_ - *plan_.ttl ? gone[side] : kept).push_back(row);
      }
      rows_[side] = kept;
    }
    add_answer(plan_, gone, expired_);
  }

  void check() {
    Net expected = expired_;
    add_answer(plan_, rows_, expected);
    REQUIRE(joins_.net.size() == expected.size());
    REQUIRE((joins_.net == expected));
  }

  Random random_;
  KeyedJoinPlan plan_;
  Joins joins_;
  std::int64_t keys_ = 1 + below(random_, 12);
  std::int64_t watermark_ = -40;
  Sides rows_;
  std::map<std::string, std::optional<std::int64_t>> last_seen_;
  Net expired_;
};

constexpr std::array all_kinds{MatchKind::inner, MatchKind::left, MatchKind::right,
                               MatchKind::full,  MatchKind::semi, MatchKind::anti};

/// Rows of one key, with the times that `time_of` gives.
template <typename TimeOf>
void push_hot_rows(Joins& joins, std::size_t side, std::int64_t count, int sign, TimeOf time_of) {
  std::vector<InputRow> batch;
  for (std::int64_t number = 0; number < count; ++number) {
    batch.push_back({.first_key = 1, .amount = number, .time = time_of(number), .sign = sign});
    if (batch.size() == batch_rows || number + 1 == count) joins.push(side, std::exchange(batch, {}));
  }
}

std::int64_t no_time(std::int64_t /*number*/) { return 0; }

TEST_CASE("a keyed join gives what nested loops give", "[keyed_join]") {
  std::uint64_t seed = 0;
  for (const JoinBound bound : {JoinBound::none, JoinBound::interval, JoinBound::window, JoinBound::temporal}) {
    for (const MatchKind kind : std::span(all_kinds).first(bound == JoinBound::temporal ? 2 : all_kinds.size())) {
      for (int round = 0; round < (bound == JoinBound::none ? 32 : 12); ++round) {
        CAPTURE(bound, kind, ++seed);
        Trial(seed, bound, kind).run();
      }
    }
  }
}

TEST_CASE("a hot key costs a keyed join no more than its rows and results", "[keyed_join]") {
  constexpr std::int64_t rows = 3000;
  Random random(1);
  KeyedJoinPlan plan = plan_for(JoinBound::none, MatchKind::semi, 1);
  const auto work_for = [&](std::size_t results, const auto& feed) {
    Joins joins(plan, random, 1);
    feed(joins);
    joins.advance(end_of_time);
    CHECK(joins.net.size() == results);
    return joins.work_done;
  };
  const auto both_sides = [](Joins& joins) {
    for (const std::size_t side : {0, 1}) push_hot_rows(joins, side, rows, 1, no_time);
  };
  for (const JoinBound bound : {JoinBound::none, JoinBound::interval, JoinBound::window}) {
    plan.bound = bound;
    CHECK(work_for(rows, both_sides) < 20 * rows);
  }

  plan = plan_for(JoinBound::interval, MatchKind::inner, 1);
  CHECK(work_for(rows, [](Joins& joins) {
          for (const std::size_t side : {0, 1}) {
            push_hot_rows(joins, side, rows, 1, [](std::int64_t number) { return number * 1237 % rows; });
          }
        }) < 60 * rows);

  plan = plan_for(JoinBound::none, MatchKind::semi, 1);
  plan.right.has_changes = true;
  CHECK(work_for(rows, [](Joins& joins) {
          push_hot_rows(joins, 0, rows, 1, no_time);
          push_hot_rows(joins, 1, 1, 1, no_time);
          for (std::int64_t turn = 0; turn < 200; ++turn) {
            joins.advance(turn);
            for (const int sign : {-1, 1}) push_hot_rows(joins, 1, 1, sign, no_time);
          }
          CHECK(joins.rows_taken_back() == 0);
        }) < 20 * rows);
}

TEST_CASE("a keyed join holds and pads no more than it has to", "[keyed_join]") {
  Random random(2);
  KeyedJoinPlan plan = plan_for(JoinBound::none, MatchKind::left, 1);
  SECTION("a match in the same turn spares the padded row, and a fan-out stops for its output") {
    Joins joins(plan, random, 1);
    push_hot_rows(joins, 0, 1500, 1, no_time);
    push_hot_rows(joins, 1, 2, 1, no_time);
    joins.advance(0);
    CHECK(joins.net.size() == 3000);
    CHECK(joins.rows_taken_back() == 0);
    CHECK(joins.held().rows_tried == 1500);
    CHECK(joins.held().rows_matched == 1500);
  }
  SECTION("a row that is taken back after its key has expired is passed over") {
    plan.left.has_changes = true;
    plan.ttl = 5;
    Joins joins(plan, random, 1);
    push_hot_rows(joins, 0, 10, 1, no_time);
    for (const std::int64_t watermark : {0, 6}) joins.advance(watermark);
    CHECK(joins.rows_held() == 0);
    push_hot_rows(joins, 0, 10, -1, no_time);
    joins.advance(7);
    CHECK(joins.net.size() == 10);
  }
  SECTION("a temporal join keeps one version of a key behind the watermark") {
    plan.bound = JoinBound::temporal;
    Joins joins(plan, random, 1);
    push_hot_rows(joins, 1, 100, 1, [](std::int64_t number) { return number; });
    joins.advance(90);
    CHECK(joins.rows_held() == 11);
  }
}

}  // namespace
}  // namespace weir::keyed_join_test
