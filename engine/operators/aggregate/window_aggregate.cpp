#include <map>
#include <memory_resource>

#include "operators/aggregate/final_aggregate.hpp"

namespace weir {
namespace {

class WindowAggregate final : public FinalAggregate {
 public:
  WindowAggregate(const GroupingPlan& plan, const OperatorContext& context)
      : FinalAggregate(plan, context), windows_(&account_), changed_(account_, sizeof(Change)) {}

  bool write(const Window& window, Work& budget) override {
    Groups& groups = groups_of(window.number);
    groups.written = groups.written || writer_.write(groups.table, window, budget);
    return groups.written && (plan_.has_grace || drop_before(window.number + 1, budget));
  }

  bool settle(const Frontier& frontier, Work& budget) override {
    if (!plan_.has_grace) return true;
    for (; !changed_.empty(); budget -= 2) {
      if (!can_emit(budget)) return false;
      if (!write_correction(*changed_.oldest())) changed_.erase(changed_.oldest());
    }
    return drop_before(timeline_.first_unsealed(frontier.watermark), budget);
  }

  void save(Bytes& to) const override {
    if (plan_.is_rebuilt) return;
    save_numbers(to, windows_.size());
    for (const auto& [window, groups] : windows_) {
      save_numbers(to, window, groups.written);
      groups.table.save(to);
    }
  }

  void restore(Saved& saved, std::span<Operator* const> instances) override {
    std::vector<GroupTable*> tables(instances.size());
    for (auto count = saved.number(); count > 0; --count) {
      const std::int64_t window = saved.number();
      const bool written = saved.number<bool>();
      for (std::size_t shard = 0; shard < instances.size(); ++shard) {
        Groups& groups = static_cast<WindowAggregate*>(instances[shard])->groups_of(window);
        groups.written = written;
        tables[shard] = &groups.table;
      }
      GroupTable::restore(saved, tables);
    }
  }

  void reset() override {
    latest_ = nullptr;
    windows_.clear();
  }

 private:
  struct Groups {
    Groups(const Folds& folds, Account& account) : table(folds, account) {}

    GroupTable table;
    bool written = false;
  };

  struct Change {
    /// Until it has been taken back.
    bool had_row;
    bool has_written;
  };

  Groups& groups_of(std::int64_t window) {
    if (latest_ == nullptr || latest_->first != window)
      latest_ = &*windows_.try_emplace(window, folds_, account_).first;
    return latest_->second;
  }

  void add_partials(RecordKind kind, std::span<const Partial* const> partials) override {
    for (const bool has_slots : {false, true}) {
      for (const Partial* partial : partials) {
        if (partial->windows.empty()) continue;
        const KeyMap& map = groups_of(partial->windows.last).table.map_for(kind);
        if (!map.is_large()) break;
        has_slots ? static_cast<void>(map.prefetch_item(partial->hash)) : map.prefetch_slot(partial->hash);
      }
    }
    for (const Partial* partial : partials) {
      for (std::int64_t window = partial->windows.first; window <= partial->windows.last; ++window) {
        Groups& groups = groups_of(window);
        if (groups.written) note_change(window, groups.table, group_in(partial->key(), kind));
        if (kind == RecordKind::totals) {
          groups.table.add_totals(groups.table.group(partial->key(), partial->hash), partial->totals(), window, 1);
        } else {
          groups.table.add_value(partial->key(), partial->hash, partial->totals()->count, window);
        }
      }
    }
  }

  /// Remembers what was written for a group before it first changes.
  void note_change(std::int64_t window, GroupTable& table, std::string_view group) {
    key_.clear();
    append_cell(key_, window);
    key_.append(group);
    const std::uint64_t hash = hash_key(key_.view());
    if (changed_.find(key_.view(), hash) != nullptr) return;
    results_.clear();
    const bool had_row = writer_.pack_results(table, table.groups().find(group), results_);
    changed_.insert(key_.view(), hash, results_.view())->payload<Change>().had_row = had_row;
  }

  /// Takes the old row back or, after that, writes the new one. Returns false if neither is left to do.
  bool write_correction(KeyMap::Item& change) {
    const Window window = timeline_.grid().window(cell_number(change.key().data()));
    const std::string_view group = change.key().substr(leading_cells(change.key().data(), 1).size());
    GroupTable& table = groups_of(window.number).table;
    results_.clear();
    const bool has_row = writer_.pack_results(table, table.groups().find(group), results_);
    auto& [had_row, has_written] = change.payload<Change>();
    if (has_written || (has_row == had_row && (!has_row || results_.view() == change.tail()))) return false;
    has_written = !had_row;
    std::exchange(had_row, false) ? writer_.write_packed(window, group, change.tail(), -1)
                                  : writer_.write_packed(window, group, results_.view(), 1);
    return true;
  }

  bool drop_before(std::int64_t window, Work& budget) {
    latest_ = nullptr;
    for (; !windows_.empty() && windows_.begin()->first < window; windows_.erase(windows_.begin())) {
      if (!windows_.begin()->second.table.clear(budget)) return false;
    }
    return true;
  }

  std::pmr::map<std::int64_t, Groups> windows_;
  /// The one that was last asked for, or null.
  std::pair<const std::int64_t, Groups>* latest_ = nullptr;
  /// By window and group, with the results that it had.
  KeyMap changed_;
  Bytes key_{256};
  Bytes results_{256};
};

}  // namespace

std::unique_ptr<FinalAggregate> make_window_aggregate(const GroupingPlan& plan, const OperatorContext& context) {
  return std::make_unique<WindowAggregate>(plan, context);
}

}  // namespace weir
