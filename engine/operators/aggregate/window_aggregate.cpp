#include <array>
#include <map>
#include <memory_resource>
#include <optional>

#include "operators/aggregate/changes.hpp"
#include "operators/aggregate/final_aggregate.hpp"

namespace weir {
namespace {

class WindowAggregate final : public FinalAggregate {
 public:
  WindowAggregate(const GroupingPlan& plan, const OperatorContext& context)
      : FinalAggregate(plan, context), windows_(&account_) {
    if (plan.has_grace) changes_.emplace(plan, timeline_, writer_, account_);
  }

  [[nodiscard]] std::int64_t first_with_rows() const override {
    return windows_.empty() ? highest_int : windows_.begin()->first;
  }

  bool write(const Window& window, Work& budget) override {
    Groups& groups = groups_of(window.number);
    groups.written = groups.written || writer_.write(groups.table, window, budget);
    return groups.written && (plan_.has_grace || drop_before(window.number + 1, budget));
  }

  bool settle(const Frontier& frontier, Work& budget) override {
    return !changes_ || (changes_->write(budget) && drop_before(timeline_.first_unsealed(frontier.watermark), budget));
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
        GroupTable::Group& group = groups.table.group_of(*partial, kind);
        if (groups.written && changes_) changes_->note(groups.table, window, std::array{&group});
        groups.table.add(group, *partial, kind, window);
      }
    }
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
  /// With grace.
  std::optional<Changes> changes_;
};

}  // namespace

std::unique_ptr<FinalAggregate> make_window_aggregate(const GroupingPlan& plan, const OperatorContext& context) {
  return std::make_unique<WindowAggregate>(plan, context);
}

}  // namespace weir
