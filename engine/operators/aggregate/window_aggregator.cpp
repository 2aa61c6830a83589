#include <map>
#include <memory_resource>

#include "operators/aggregate/aggregator.hpp"

namespace weir {
namespace {

class WindowAggregator final : public Aggregator {
 public:
  explicit WindowAggregator(const Parts& parts)
      : Aggregator(parts),
        has_grace_(parts.plan.grace.has_value()),
        windows_(&account_),
        changed_(account_, sizeof(bool)) {}

  bool write(const Window& window, Work& budget) override {
    Groups& groups = groups_of(window.number);
    groups.written = groups.written || writer_.write(groups.table, window, budget);
    return groups.written && (has_grace_ || drop_before(window.number + 1, budget));
  }

  bool settle(const Frontier& frontier, Work& budget) override {
    if (!has_grace_) return true;
    for (; !changed_.empty(); budget -= 4) {
      if (budget <= 0) return false;
      write_correction(*changed_.oldest());
      changed_.erase(changed_.oldest());
    }
    return drop_before(timeline_.first_unsealed(frontier.watermark), budget);
  }

  void save(Bytes& to) const override {
    save_numbers(to, windows_.size());
    for (const auto& [window, groups] : windows_) {
      save_numbers(to, window, groups.written);
      groups.table.save(to);
    }
  }

  void restore(Saved& saved) override {
    for (auto count = saved.number(); count > 0; --count) {
      Groups& groups = groups_of(saved.number());
      saved.read(groups.written);
      groups.table.restore(saved);
    }
  }

 private:
  struct Groups {
    Groups(const Folds& folds, Account& account) : table(folds, account) {}

    GroupTable table;
    bool written = false;
  };

  Groups& groups_of(std::int64_t window) { return windows_.try_emplace(window, folds_, account_).first->second; }

  void foresee(RecordKind kind, std::string_view key) override {
    if (kind != RecordKind::totals) return;
    const auto [windows, group] = PartialKey(key);
    const auto found = windows_.find(windows.last);
    if (found != windows_.end()) found->second.table.groups().prefetch_slot(group);
  }

  void add_partial(RecordKind kind, std::string_view key, const Total* totals) override {
    const auto [windows, rest] = PartialKey(key);
    const std::string_view group =
        kind == RecordKind::totals ? rest : std::string_view(skip_cells(rest.data(), 2), rest.data() + rest.size());
    for (std::int64_t window = windows.first; window <= windows.last; ++window) {
      Groups& groups = groups_of(window);
      if (groups.written) note_change(window, groups.table, group);
      if (kind == RecordKind::totals) {
        groups.table.add_totals(group, totals, window, 1);
      } else {
        groups.table.add_value(rest, totals->count, window);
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
    changed_.insert(key_.view(), hash, results_.view())->payload<bool>() = had_row;
  }

  void write_correction(KeyMap::Item& change) {
    const Window window = timeline_.grid().window(cell_number(change.key().data()));
    const std::string_view group = change.key().substr(leading_cells(change.key().data(), 1).size());
    GroupTable& table = groups_of(window.number).table;
    results_.clear();
    const bool has_row = writer_.pack_results(table, table.groups().find(group), results_);
    const bool had_row = change.payload<bool>();
    if (has_row == had_row && results_.view() == change.tail()) return;
    if (had_row) writer_.write_packed(window, group, change.tail(), -1);
    if (has_row) writer_.write_packed(window, group, results_.view(), 1);
  }

  bool drop_before(std::int64_t window, Work& budget) {
    for (; !windows_.empty() && windows_.begin()->first < window; windows_.erase(windows_.begin())) {
      if (!windows_.begin()->second.table.clear(budget)) return false;
    }
    return true;
  }

  bool has_grace_;
  std::pmr::map<std::int64_t, Groups> windows_;
  /// By window and group: whether it had a row, and its results then.
  KeyMap changed_;
  Bytes key_{256};
  Bytes results_{256};
};

}  // namespace

std::unique_ptr<Aggregator> make_window_aggregator(const Aggregator::Parts& parts) {
  return std::make_unique<WindowAggregator>(parts);
}

}  // namespace weir
