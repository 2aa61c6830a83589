#include <algorithm>
#include <array>
#include <functional>
#include <memory_resource>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "operators/keyed_join/keyed_join.hpp"

namespace weir {
namespace {

/// Owns rows, and hands them out by time and then by arrival. Those that come in order form a list, and only the others
/// pay for a heap.
class RowsByTime {
 public:
  explicit RowsByTime(Account& account) : account_(account), heap_(&account) {}
  RowsByTime(const RowsByTime&) = delete;
  RowsByTime& operator=(const RowsByTime&) = delete;
  ~RowsByTime() { clear(); }

  void add(std::int64_t time, std::string_view cells, int sign) {
    const bool is_in_order = first_ == nullptr || time >= last_->word().value;
    // First, so that no row is lost if it fails.
    if (!is_in_order && heap_.size() == heap_.capacity()) heap_.reserve(2 * heap_.size() + 8);
    JoinRow* const row = JoinRow::take(account_, JoinRow::with_word, cells);
    row->word().value = time;
    row->next().row = nullptr;
    row->is_shown = sign > 0;
    if (is_in_order) {
      first_ != nullptr ? void(last_->next().row = row) : void(first_ = row);
      last_ = row;
    } else {
      heap_.push_back({time, arrivals_++, row});
      std::ranges::push_heap(heap_, std::greater<>());
    }
  }

  /// The list's last row is later than any in the heap, so the list is the last to run out. And of equal times, those
  /// in the list came first.
  [[nodiscard]] JoinRow* front() const noexcept {
    return heap_.empty() || first_->word().value <= heap_.front().time ? first_ : heap_.front().row;
  }
  [[nodiscard]] std::int64_t front_time() const noexcept {
    return first_ != nullptr ? front()->word().value : highest_int;
  }
  JoinRow* pop() noexcept {
    JoinRow* const row = front();
    if (row == first_) {
      first_ = row->next().row;
      row->next().row = nullptr;
    } else {
      std::ranges::pop_heap(heap_, std::greater<>());
      heap_.pop_back();
    }
    return row;
  }

  /// Rows of equal times are in the order of their arrival.
  template <typename Visit>
  void each(Visit visit) const {
    for (JoinRow* row = first_; row != nullptr; row = row->next().row) visit(*row);
    std::vector<Entry> entries(heap_.begin(), heap_.end());
    std::ranges::sort(entries, {}, &Entry::arrival);
    for (const Entry& entry : entries) visit(*entry.row);
  }

  void clear() noexcept {
    for (const Entry& entry : heap_) entry.row->give(account_, JoinRow::with_word);
    heap_.clear();
    while (first_ != nullptr) pop()->give(account_, JoinRow::with_word);
  }

 private:
  struct Entry {
    std::int64_t time;
    std::uint64_t arrival;
    JoinRow* row;

    bool operator>(const Entry& other) const noexcept {
      return std::tie(time, arrival) > std::tie(other.time, other.arrival);
    }
  };

  Account& account_;
  JoinRow* first_ = nullptr;
  JoinRow* last_ = nullptr;
  std::pmr::vector<Entry> heap_;
  std::uint64_t arrivals_ = 0;
};

/// The rows of both inputs wait for the watermark, and are then taken in the order of time. So a key needs only one
/// version: the one that holds at the time that has been reached. But left rows that change can have any time, and for
/// them all versions are kept.
class TemporalJoin final : public KeyedJoin {
 public:
  TemporalJoin(const KeyedJoinPlan& plan, const OperatorContext& context)
      : KeyedJoin(plan, context),
        waiting_{RowsByTime(row_account_), RowsByTime(row_account_)},
        versions_(table_account_, sizeof(JoinRow*)),
        history_(ByKeyAndTime{plan.left.key_columns}, &table_account_) {}
  ~TemporalJoin() override { reset(); }

 private:
  struct Due {
    /// A version that is put in place leaves the one that it replaces here, or null.
    JoinRow* row;
    std::size_t side;
  };

  struct ByKeyAndTime {
    std::size_t key_columns;

    bool operator()(JoinRow* one, JoinRow* other) const noexcept {
      return std::pair(leading_cells(one->cells().data(), key_columns), std::int64_t{one->word().value}) <
             std::pair(leading_cells(other->cells().data(), key_columns), std::int64_t{other->word().value});
    }
  };

  void take(const KeyedRows& rows) override {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (can_match(rows.cells(row))) {
        wait(side_, rows.word(row), rows.cells(row), sign_);
      } else if (shows(side_, false)) {
        write_alone(side_, rows.cells(row), sign_);
      }
    }
  }

  void wait(std::size_t side, std::int64_t time, std::string_view cells, int sign) {
    waiting_[side].add(time, cells, sign);
    ++rows_held_;
  }

  bool end_turn(std::int64_t watermark, Work& budget) override {
    for (;;) {
      if (!walk_chains(budget) || !flush(budget)) return false;
      for (; shown_ < due_count_; ++shown_) {
        if (!has_room(budget)) return false;
        const auto [row, side] = due_[shown_];
        if (side == left && shows(left, row->is_matched)) write_alone(left, row->cells(), sign_);
      }
      if (due_count_ > 0 && !has_drained(budget)) return false;
      free_due();
      if (std::min(waiting_[left].front_time(), waiting_[right].front_time()) >= watermark) return true;
      if (budget <= 0) return false;
      take_due(watermark);
      budget -= static_cast<Work>(due_count_);
      plan_.left.has_changes ? look_up_in_history() : look_up_due();
    }
  }

  /// Up to a batch, whose left rows have one sign.
  void take_due(std::int64_t watermark) noexcept {
    side_ = left;
    keys_.size = 0;
    for (bool has_left_row = false; due_count_ < batch_rows;) {
      const std::size_t side = waiting_[right].front_time() <= waiting_[left].front_time() ? right : left;
      if (waiting_[side].front_time() >= watermark) break;
      if (side == left) {
        const int sign = waiting_[left].front()->is_shown ? 1 : -1;
        if (std::exchange(has_left_row, true) && sign != sign_) break;
        sign_ = sign;
      }
      JoinRow* const row = waiting_[side].pop();
      due_[due_count_++] = {row, side};
      keys_.add(key_of(row->cells()));
    }
  }

  void look_up_due() {
    // Only for the cache, since keys are erased on the way.
    keys_.guess_in(versions_);
    for (std::size_t i = 0; i < due_count_; ++i) {
      auto& [row, side] = due_[i];
      KeyMap::Item* key = versions_.find(keys_.cells[i], keys_.hashes[i]);
      if (side == left) {
        if (key != nullptr) add_probe(row, key->payload<JoinRow*>());
      } else if (key != nullptr && key->payload<JoinRow*>()->word().value > row->word().value) {
        continue;
      } else if (row->is_shown) {
        if (key == nullptr) key = versions_.insert(keys_.cells[i], keys_.hashes[i]);
        std::swap(row, key->payload<JoinRow*>());
      } else if (key != nullptr) {
        // A deletion is in no pair, so it can go at once.
        free(std::exchange(row, key->payload<JoinRow*>()));
        versions_.erase(key);
      }
    }
  }

  void look_up_in_history() {
    for (std::size_t i = 0; i < due_count_; ++i) {
      auto& [row, side] = due_[i];
      if (side == left) {
        const auto later = history_.upper_bound(row);
        JoinRow* const version = later != history_.begin() ? *std::prev(later) : nullptr;
        if (version != nullptr && version->is_shown && key_of(version->cells()) == keys_.cells[i])
          add_probe(row, version);
      } else if (const auto [same, is_new] = history_.insert(row); is_new) {
        row = nullptr;
      } else {
        auto entry = history_.extract(same);
        std::swap(row, entry.value());
        history_.insert(std::move(entry));
      }
    }
  }

  void note_matches(RowNumbers pairs) override {
    for (const std::size_t pair : pairs) pairs_[left][pair]->is_matched = true;
    if (sign_ > 0) matched_.add(pairs.size());
  }

  void free(JoinRow* row) noexcept {
    if (row == nullptr) return;
    row->give(row_account_, JoinRow::with_word);
    --rows_held_;
  }
  void free_due() noexcept {
    for (const Due& due : std::span(due_).first(due_count_)) free(due.row);
    due_count_ = shown_ = 0;
  }

  void reset() override {
    free_due();
    for (KeyMap::Item* key = versions_.oldest(); key != nullptr; key = key->newer) free(key->payload<JoinRow*>());
    versions_.clear();
    for (JoinRow* version : history_) free(version);
    history_.clear();
    for (RowsByTime& rows : waiting_) rows.clear();
    rows_held_ = 0;
  }

  /// Each row's side, time, sign and cells. The versions in place come first, and will wait again like the others.
  void save_rows(Bytes& to) const override {
    const auto save_row = [&to](std::size_t side, JoinRow& row) {
      save_numbers(to, side, row.word().value, row.is_shown ? 1 : -1);
      save_text(to, row.cells());
    };
    save_numbers(to, rows_held_);
    for (KeyMap::Item* key = versions_.oldest(); key != nullptr; key = key->newer) {
      save_row(right, *key->payload<JoinRow*>());
    }
    for (JoinRow* version : history_) save_row(right, *version);
    for (const std::size_t side : {left, right}) waiting_[side].each([&](JoinRow& row) { save_row(side, row); });
  }

  void restore_rows(Saved& saved, std::span<Operator* const> instances) override {
    for (auto rows = saved.number(); rows > 0; --rows) {
      const auto side = saved.number<std::size_t>();
      const std::int64_t time = saved.number();
      const int sign = saved.number<int>();
      const std::string_view cells = saved.text();
      Saved::require(side <= right);
      owner_of<TemporalJoin>(cells, instances).wait(side, time, cells, sign);
    }
  }

  std::array<RowsByTime, 2> waiting_;
  KeyMap versions_;
  /// In place of `versions_`, if left rows change. It has the deletions too.
  std::pmr::set<JoinRow*, ByKeyAndTime> history_;
  std::array<Due, batch_rows> due_;
  std::size_t due_count_ = 0;
  /// How many of them have been written alone, if they were to be.
  std::size_t shown_ = 0;
};

}  // namespace

std::unique_ptr<Operator> make_temporal_join(const KeyedJoinPlan& plan, const OperatorContext& context) {
  return std::make_unique<TemporalJoin>(plan, context);
}

}  // namespace weir
