#include <array>
#include <map>
#include <memory_resource>

#include "operators/keyed_join/keyed_join.hpp"

namespace weir {
namespace {

/// Only appends rows until their window has passed. It then builds a table of one side, and probes with the other.
class WindowJoin final : public KeyedJoin {
 public:
  WindowJoin(const KeyedJoinPlan& plan, const OperatorContext& context)
      : KeyedJoin(plan, context), windows_(&row_account_), table_(table_account_, sizeof(JoinRow::Link)) {}

 private:
  struct Sides {
    explicit Sides(Account& account) : rows{{{account, JoinRow::with_next}, {account, JoinRow::with_next}}} {}

    std::array<JoinSlabs, 2> rows;
  };

  /// What is done to a window, in order.
  enum class Step : std::uint8_t { start, build, probe, show_left, show_right, free };

  Sides& window_at(std::int64_t word) { return windows_.try_emplace(word, row_account_).first->second; }

  void take(const KeyedRows& rows) override {
    Sides* window = nullptr;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (row == 0 || rows.word(row) != rows.word(row - 1)) window = &window_at(rows.word(row));
      // One that cannot match still waits for its window's turn.
      if (!shows(side_, false) && !can_match(rows.cells(row))) continue;
      window->rows[side_].add(rows.cells(row));
      ++rows_held_;
    }
  }

  bool end_turn(std::int64_t watermark, Work& budget) override {
    for (; !windows_.empty() && windows_.begin()->first < watermark; windows_.erase(windows_.begin()), --budget) {
      if (budget <= 0 || !join(windows_.begin()->second.rows, budget)) return false;
    }
    return true;
  }

  bool join(std::array<JoinSlabs, 2>& rows, Work& budget) {
    const auto go_to = [&](Step step, std::size_t side) {
      step_ = step;
      cursor_ = rows[side].begin();
    };
    if (step_ == Step::start) {
      side_ = writes_pairs() && rows[left].size() < rows[right].size() ? right : left;
      sign_ = 1;
      const bool can_meet = rows[left].size() > 0 && rows[right].size() > 0;
      can_meet ? go_to(Step::build, 1 - side_) : go_to(Step::show_left, left);
    }
    if (step_ == Step::build) {
      if (!build(rows[1 - side_], budget)) return false;
      go_to(Step::probe, side_);
    }
    if (step_ == Step::probe) {
      if (!probe_table(rows[side_], budget) || !flush(budget)) return false;
      go_to(Step::show_left, left);
    }
    if (step_ == Step::show_left) {
      if (!show(left, rows[left], budget)) return false;
      go_to(Step::show_right, right);
    }
    if (step_ == Step::show_right) {
      if (!show(right, rows[right], budget) || !has_drained(budget)) return false;
      rows_held_ -= rows[left].size() + rows[right].size();
      step_ = Step::free;
    }
    if (!table_.clear(budget) || !rows[left].clear(budget) || !rows[right].clear(budget)) return false;
    step_ = Step::start;
    return true;
  }

  /// Reads a batch from the cursor into `read_` and `keys_`.
  void read(const JoinSlabs& rows, Work& budget) noexcept {
    keys_.size = 0;
    for (std::size_t count = 0; count < batch_rows && cursor_.slab != nullptr; ++count, --budget) {
      JoinRow* const row = rows.next(cursor_);
      if (!can_match(row->cells())) continue;
      read_[keys_.size] = row;
      keys_.add(key_of(row->cells()));
    }
    keys_.guess_in(table_);
  }

  bool build(const JoinSlabs& rows, Work& budget) {
    while (cursor_.slab != nullptr) {
      if (budget <= 0) return false;
      read(rows, budget);
      for (std::size_t i = 0; i < keys_.size; ++i) {
        auto& chain = keys_.find_or_insert(table_, i).payload<JoinRow::Link>();
        read_[i]->next() = chain;
        chain.row = read_[i];
      }
    }
    return true;
  }

  bool probe_table(const JoinSlabs& rows, Work& budget) {
    while (walk_chains(budget)) {
      if (cursor_.slab == nullptr) return true;
      if (budget <= 0) break;
      read(rows, budget);
      for (std::size_t i = 0; i < keys_.size; ++i) {
        if (KeyMap::Item* const key = keys_.find(table_, i)) add_probe(read_[i], key->payload<JoinRow::Link>().row);
      }
    }
    return false;
  }

  bool show(std::size_t side, const JoinSlabs& rows, Work& budget) {
    for (; may_show(side) && cursor_.slab != nullptr; --budget) {
      if (!has_room(budget)) return false;
      const JoinRow& row = *rows.next(cursor_);
      if (shows(side, row.is_matched)) write_alone(side, row.cells());
    }
    return true;
  }

  void reset() override {
    windows_.clear();
    rows_held_ = 0;
  }

  /// Each window's word, and for each side its number of rows and their cells.
  void save_rows(Bytes& to) const override {
    save_numbers(to, windows_.size());
    for (const auto& [word, window] : windows_) {
      save_numbers(to, word);
      for (const JoinSlabs& rows : window.rows) {
        save_numbers(to, rows.size());
        for (JoinSlabs::Cursor cursor = rows.begin(); cursor.slab != nullptr;)
          save_text(to, rows.next(cursor)->cells());
      }
    }
  }

  void restore_rows(Saved& saved, std::span<Operator* const> instances) override {
    for (auto windows = saved.number(); windows > 0; --windows) {
      const std::int64_t word = saved.number();
      for (const std::size_t side : {left, right}) {
        for (auto rows = saved.number(); rows > 0; --rows) {
          const std::string_view cells = saved.text();
          auto& owner = owner_of<WindowJoin>(cells, instances);
          owner.window_at(word).rows[side].add(cells);
          ++owner.rows_held_;
        }
      }
    }
  }

  std::pmr::map<std::int64_t, Sides> windows_;
  // Of the window that is being joined.
  KeyMap table_;
  Step step_ = Step::start;
  JoinSlabs::Cursor cursor_;
  std::array<JoinRow*, batch_rows> read_;
};

}  // namespace

std::unique_ptr<Operator> make_window_join(const KeyedJoinPlan& plan, const OperatorContext& context) {
  return std::make_unique<WindowJoin>(plan, context);
}

}  // namespace weir
