#include <algorithm>
#include <map>
#include <memory_resource>
#include <utility>

#include "operators/aggregate/final_aggregate.hpp"
#include "state/prefetch.hpp"

namespace weir {
namespace {

/// Partials of one kind, merged by key and queued by a window.
class PartialQueue {
 public:
  PartialQueue(Account& account, std::size_t totals_bytes)
      : totals_bytes_(totals_bytes), partials_(account, sizeof(KeyMap::Item*) + totals_bytes), lists_(&account) {}

  [[nodiscard]] static Total* totals_of(KeyMap::Item& item) noexcept {
    return reinterpret_cast<Total*>(&next_of(item) + 1);
  }

  /// New ones are zero.
  [[nodiscard]] Total* find_or_insert(std::string_view key, std::int64_t window) {
    const std::uint64_t hash = hash_key(key);
    KeyMap::Item* item = partials_.find(key, hash);
    if (item == nullptr) {
      KeyMap::Item*& list = lists_.try_emplace(lists_.end(), window)->second;
      item = partials_.insert(key, hash);
      next_of(*item) = std::exchange(list, item);
    }
    return totals_of(*item);
  }

  [[nodiscard]] const KeyMap& partials() const noexcept { return partials_; }

  /// Hands each partial that is queued for a window before `window` to `take`, and drops it. A few at a time go to
  /// `foresee` first, so that their cache misses overlap.
  template <typename Foresee, typename Take>
  bool drain(std::int64_t window, Work& budget, Foresee foresee, Take take) {
    for (; !lists_.empty() && lists_.begin()->first < window; lists_.erase(lists_.begin())) {
      for (KeyMap::Item*& list = lists_.begin()->second; list != nullptr;) {
        if (budget <= 0) return false;
        std::size_t count = 0;
        for (KeyMap::Item* item = list; partials_.is_large() && item != nullptr && count < prefetch_distance;
             item = next_of(*item), ++count) {
          partials_.prefetch_slot(item->hash);
          foresee(item->key());
        }
        for (count = std::max<std::size_t>(count, 1); count > 0; --count, budget -= 4) {
          take(list->key(), totals_of(*list));
          partials_.erase(std::exchange(list, next_of(*list)));
        }
      }
    }
    return true;
  }

  void save(Bytes& to) const {
    save_numbers(to, partials_.size());
    for (const auto& [window, list] : lists_) {
      for (KeyMap::Item* item = list; item != nullptr; item = next_of(*item)) {
        save_numbers(to, window);
        save_text(to, item->key());
        save_text(to, {reinterpret_cast<const char*>(totals_of(*item)), totals_bytes_});
      }
    }
  }

  /// `queue_of` gives the queue for a key.
  template <typename QueueOf>
  static void restore(Saved& saved, QueueOf queue_of) {
    for (auto count = saved.number(); count > 0; --count) {
      const std::int64_t window = saved.number();
      const std::string_view key = saved.text();
      PartialQueue& queue = queue_of(key);
      saved.read_bytes(queue.find_or_insert(key, window), queue.totals_bytes_);
    }
  }

  void clear() noexcept {
    lists_.clear();
    partials_.clear();
  }

 private:
  static KeyMap::Item*& next_of(KeyMap::Item& item) noexcept { return item.payload<KeyMap::Item*>(); }

  std::size_t totals_bytes_;
  KeyMap partials_;
  std::pmr::map<std::int64_t, KeyMap::Item*> lists_;
};

std::string_view after_first_cell(std::string_view key) noexcept {
  return {skip_cell(key.data()), key.data() + key.size()};
}

class SlidingAggregate final : public FinalAggregate {
 public:
  SlidingAggregate(const GroupingPlan& plan, const OperatorContext& context)
      : FinalAggregate(plan, context),
        table_(folds_, account_),
        coming_totals_(account_, folds_.totals_bytes()),
        coming_values_(account_, sizeof(Total)),
        held_totals_(account_, folds_.totals_bytes()),
        held_values_(account_, sizeof(Total)) {}

  bool write(const Window& window, Work& budget) override {
    const Range marks = timeline_.marks(window);
    return leave(marks.last, budget) && enter(marks, budget) && writer_.write(table_, window, budget);
  }

  bool settle(const Frontier& frontier, Work& budget) override {
    const std::int64_t first_kept = timeline_.is_regular() ? frontier.first_open : frontier.needed_from;
    // A partial that begins before `first_kept` would enter the next window anyway, if it is in any.
    return first_kept == lowest_int || (leave(first_kept, budget) && enter({first_kept - 1, first_kept}, budget));
  }

  void save(Bytes& to) const override {
    table_.save(to);
    for (const PartialQueue* queue : {&coming_totals_, &coming_values_, &held_totals_, &held_values_}) queue->save(to);
  }

  void restore(Saved& saved, std::span<Operator* const> instances) override {
    std::vector<GroupTable*> tables;
    for (Operator* instance : instances) tables.push_back(&static_cast<SlidingAggregate*>(instance)->table_);
    GroupTable::restore(saved, tables);
    const auto restore_queue = [&](PartialQueue SlidingAggregate::* queue, std::size_t window_cells, RecordKind kind) {
      PartialQueue::restore(saved, [&](std::string_view key) -> PartialQueue& {
        const std::string_view group = group_in(key.substr(leading_cells(key.data(), window_cells).size()), kind);
        return static_cast<SlidingAggregate*>(instances[shard_of_group(group, instances.size())])->*queue;
      });
    };
    restore_queue(&SlidingAggregate::coming_totals_, 2, RecordKind::totals);
    restore_queue(&SlidingAggregate::coming_values_, 2, RecordKind::values);
    restore_queue(&SlidingAggregate::held_totals_, 1, RecordKind::totals);
    restore_queue(&SlidingAggregate::held_values_, 1, RecordKind::values);
  }

  void reset() override {
    Work budget = unlimited_work / 8;
    table_.clear(budget);
    for (PartialQueue* queue : {&coming_totals_, &coming_values_, &held_totals_, &held_values_}) queue->clear();
  }

 private:
  void foresee(RecordKind kind, std::string_view key) override {
    (kind == RecordKind::totals ? coming_totals_ : coming_values_).partials().prefetch_slot(key);
  }

  void add_partial(RecordKind kind, std::string_view key, const Total* totals) override {
    const std::int64_t first = PartialKey(key).windows.first;
    if (kind == RecordKind::totals) return folds_.merge(coming_totals_.find_or_insert(key, first), totals);
    coming_values_.find_or_insert(key, first)->count += totals->count;
  }

  /// Values go first: a group is erased with its last rows.
  bool leave(std::int64_t first_kept, Work& budget) {
    const auto take_value = [this](std::string_view key, const Total* total) {
      table_.add_value(after_first_cell(key), -total->count, 0);
    };
    const auto take_totals = [this](std::string_view key, const Total* totals) {
      GroupTable::Group& group = table_.add_totals(after_first_cell(key), totals, 0, -1);
      if (GroupTable::rows_of(group) == 0) table_.erase(group);
    };
    const auto foresee_group = [this](std::string_view key) { table_.groups().prefetch_slot(after_first_cell(key)); };
    return held_values_.drain(
               first_kept, budget, [](std::string_view) {}, take_value) &&
           held_totals_.drain(first_kept, budget, foresee_group, take_totals);
  }

  /// Once in the table, partials that leave together are one, whenever they entered.
  bool enter(Range marks, Work& budget) {
    const auto add_totals = [&](std::string_view key, const Total* totals) {
      const auto [windows, group] = PartialKey(key);
      if (windows.last < marks.last) return;
      Total* held = held_totals_.find_or_insert(after_first_cell(key), windows.last);
      // Out and in again, so that the table has added the very floats that it will subtract.
      if (held->count != 0) table_.add_totals(group, held, windows.last, -1);
      folds_.merge(held, totals);
      table_.add_totals(group, held, windows.last, 1);
    };
    const auto add_value = [&](std::string_view key, const Total* total) {
      const auto [windows, rest] = PartialKey(key);
      if (windows.last < marks.last) return;
      held_values_.find_or_insert(after_first_cell(key), windows.last)->count += total->count;
      table_.add_value(rest, total->count, windows.last);
    };
    const auto foresee_totals = [this](std::string_view key) {
      held_totals_.partials().prefetch_slot(after_first_cell(key));
      table_.groups().prefetch_slot(PartialKey(key).rest);
    };
    const auto foresee_value = [this](std::string_view key) {
      held_values_.partials().prefetch_slot(after_first_cell(key));
    };
    return coming_totals_.drain(marks.first + 1, budget, foresee_totals, add_totals) &&
           coming_values_.drain(marks.first + 1, budget, foresee_value, add_value);
  }

  GroupTable table_;
  // By first window.
  PartialQueue coming_totals_;
  PartialQueue coming_values_;
  // By last window.
  PartialQueue held_totals_;
  PartialQueue held_values_;
};

}  // namespace

std::unique_ptr<FinalAggregate> make_sliding_aggregate(const GroupingPlan& plan, const OperatorContext& context) {
  return std::make_unique<SlidingAggregate>(plan, context);
}

}  // namespace weir
