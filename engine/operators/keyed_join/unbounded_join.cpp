#include <algorithm>
#include <array>
#include <cstddef>
#include <memory_resource>
#include <utility>
#include <vector>

#include "operators/keyed_join/chained_rows.hpp"
#include "operators/keyed_join/keyed_join.hpp"
#include "state/expiry.hpp"

namespace weir {
namespace {

/// Keeps the rows of both inputs by key, and joins each batch as it comes.
///
/// Whether a row stands in the result alone is settled at the end of the turn, so a row whose match comes in the same
/// turn is never padded, and a match that is replaced within a turn changes nothing.
class UnboundedJoin final : public KeyedJoin {
 public:
  UnboundedJoin(const KeyedJoinPlan& plan, const OperatorContext& context)
      : KeyedJoin(plan, context),
        counts_right_rows_(!writes_pairs() && !plan.condition),
        drops_matched_(!writes_pairs() && !plan.left.has_changes && !plan.right.has_changes),
        has_notes_(!writes_pairs() || plan.left.has_changes || plan.right.has_changes || plan.ttl),
        rows_{{{row_account_, way_to_leave(left), counts_matches(left)},
               {row_account_, way_to_leave(right), counts_matches(right)}}},
        by_key_(table_account_, has_notes_ ? sizeof(Notes) : sizeof(Chains)),
        expiry_(plan.ttl, offsetof(Notes, stamp)),
        listed_keys_(&table_account_),
        listed_rows_{RowList(&table_account_), RowList(&table_account_)} {}
  ~UnboundedJoin() override { reset(); }

  /// Each shard saved its keys from old to new, but they have been mixed since.
  void resume(const Frontier& frontier) override {
    std::vector<KeyMap::Item*> keys;
    for (KeyMap::Item* key = by_key_.oldest(); plan_.ttl && key != nullptr; key = key->newer) keys.push_back(key);
    std::ranges::sort(keys, {}, [](KeyMap::Item* key) { return key->payload<Notes>().stamp; });
    for (KeyMap::Item* key : keys) by_key_.make_newest(key);
    KeyedJoin::resume(frontier);
  }

 private:
  using Chains = std::array<JoinRow::Link, 2>;
  using RowList = std::pmr::vector<JoinRow*>;

  /// A key's payload, of which most joins have only the chains.
  struct Notes {
    Chains chains;
    std::int64_t stamp;
    /// In place of the right chain, where no condition reads it.
    std::int64_t right_rows;
    /// Whether there were any when the last turn ended.
    bool had_right_rows;
    bool is_listed;
  };

  /// What the end of a turn does, in order.
  enum class Step : std::uint8_t { keys, take_back, show, free };

  [[nodiscard]] ChainedRows::Leave way_to_leave(std::size_t side) const noexcept {
    if (layout(side).has_changes) return ChainedRows::Leave::taken_back;
    return plan_.ttl || (side == left && drops_matched_) ? ChainedRows::Leave::with_key : ChainedRows::Leave::never;
  }
  /// The word of such a row is the number of its matches. The others only ever gain some.
  [[nodiscard]] bool counts_matches(std::size_t side) const noexcept {
    return may_show(side) && layout(1 - side).has_changes;
  }
  [[nodiscard]] bool has_match(std::size_t side, JoinRow& row) const noexcept {
    return counts_matches(side) ? row.word().value > 0 : row.is_matched;
  }

  void list(std::size_t side, JoinRow& row) {
    if (!row.is_listed) listed_rows_[side].push_back(&row);
    row.is_listed = true;
  }
  void list(KeyMap::Item& key) {
    if (!std::exchange(key.payload<Notes>().is_listed, true)) listed_keys_.push_back(&key);
  }

  void take(const KeyedRows& rows) override {
    const RowNumbers some = take_keys(rows);
    keys_.guess_in(by_key_);
    if (const KeyMap& by_cells = rows_[side_].by_cells(); by_cells.is_large()) {
      for (const std::size_t row : some) by_cells.prefetch_slot(hash_key(rows.cells(row)));
    }
    for (std::size_t i = 0; i < some.size(); ++i) {
      KeyMap::Item* const key = sign_ > 0 ? &keys_.find_or_insert(by_key_, i) : keys_.find(by_key_, i);
      if (key == nullptr) continue;
      expiry_.touch(by_key_, *key);
      if (side_ == right && counts_right_rows_) {
        std::int64_t& count = key->payload<Notes>().right_rows;
        count = std::max<std::int64_t>(count + sign_, 0);
        list(*key);
      } else if (sign_ > 0) {
        add(*key, rows.cells(some[i]));
      } else {
        take_back(*key, rows.cells(some[i]));
      }
    }
  }

  void add(KeyMap::Item& key, std::string_view cells) {
    if (counts_right_rows_ && drops_matched_ && key.payload<Notes>().right_rows > 0) {
      matched_.add(1);
      if (shows(left, true)) write_alone(left, cells);
      return;
    }
    auto& chains = key.payload<Chains>();
    JoinRow* const row = rows_[side_].add(chains[side_], cells);
    ++rows_held_;
    if (may_show(side_)) list(side_, *row);
    if (counts_right_rows_) return set_match(*row, key.payload<Notes>().had_right_rows);
    if (drops_matched_ && side_ == right) list(key);
    add_probe(row, chains[1 - side_].row);
  }

  void take_back(KeyMap::Item& key, std::string_view cells) {
    JoinRow::Link* const link = rows_[side_].find(cells);
    if (link == nullptr) return;
    JoinRow* const row = rows_[side_].remove(*link);
    --rows_held_;
    row->is_listed = false;
    if (row->is_shown) write_alone(side_, row->cells(), -1);
    list(key);
    if (writes_pairs() || side_ == right) add_probe(row, key.payload<Chains>()[1 - side_].row);
  }

  /// Of a left row, where the right rows are only counted.
  void set_match(JoinRow& row, bool is_matched) noexcept {
    if (is_matched) mark_matched(left, row);
    if (counts_matches(left)) row.word().value = is_matched ? 1 : 0;
  }

  void note_matches(RowNumbers pairs) override {
    for (const std::size_t side : {left, right}) {
      // A row that is taken back has left already.
      if (!may_show(side) || (side == side_ && sign_ < 0)) continue;
      for (const std::size_t pair : pairs) note_match(side, *pairs_[side][pair]);
    }
    if (sign_ > 0) KeyedJoin::note_matches(pairs);
  }

  void note_match(std::size_t side, JoinRow& row) {
    const bool had_match = has_match(side, row);
    if (counts_matches(side)) row.word().value += sign_;
    if (sign_ > 0) mark_matched(side, row);
    if (had_match == has_match(side, row)) return;
    if (!writes_pairs() || !row.is_shown) return list(side, row);
    // At once, so that the padded row has gone before its pair comes.
    write_alone(side, row.cells(), -1);
    row.is_shown = false;
  }

  bool end_turn(std::int64_t watermark, Work& budget) override {
    for (; step_ != Step::free; step_ = static_cast<Step>(static_cast<int>(step_) + 1), done_ = 0) {
      const bool is_done = step_ == Step::keys ? settle_keys(budget) : settle_rows(step_ == Step::show, budget);
      if (!is_done || !flush(budget)) return false;
    }
    if (!has_drained(budget)) return false;
    const auto drop = [&](KeyMap::Item& key) {
      if (remove_rows(key, budget)) by_key_.erase(&key);
    };
    const bool is_time = watermark != start_of_time && watermark != end_of_time;
    const bool is_done = !is_time || expiry_.expire(by_key_, watermark, newest(), budget, drop);
    for (ChainedRows& rows : rows_) rows.free_removed();
    if (is_done) clear_lists();
    return is_done;
  }

  bool settle_keys(Work& budget) {
    for (; done_ < listed_keys_.size(); ++done_, --budget) {
      if (budget <= 0) return false;
      KeyMap::Item& key = *listed_keys_[done_];
      auto& notes = key.payload<Notes>();
      const bool has_right_rows = notes.right_rows > 0;
      const bool has_news = counts_right_rows_ ? has_right_rows != notes.had_right_rows : drops_matched_;
      if (has_news && !settle_left_chain(notes, budget)) return false;
      notes.had_right_rows = has_right_rows;
      notes.is_listed = false;
      if (!has_right_rows && notes.chains[left].row == nullptr && notes.chains[right].row == nullptr)
        by_key_.erase(&key);
    }
    return true;
  }

  /// For `semi` and `anti`: tells the rows what their key's count has become, and drops those that are settled for
  /// good.
  bool settle_left_chain(Notes& notes, Work& budget) {
    if (link_ == nullptr) link_ = &notes.chains[left];
    for (; link_->row != nullptr; --budget) {
      if (budget <= 0) return false;
      JoinRow& row = *link_->row;
      if (counts_right_rows_) {
        set_match(row, notes.right_rows > 0);
        list(left, row);
      }
      if (drops_matched_ && row.is_matched) {
        rows_[left].remove(*link_);
        --rows_held_;
      } else {
        link_ = &row.next();
      }
    }
    link_ = nullptr;
    return true;
  }

  /// Writes the listed rows that are to show and do not, or takes back those that show and are not to.
  bool settle_rows(bool is_to_show, Work& budget) {
    const std::size_t left_rows = listed_rows_[left].size();
    for (; done_ < left_rows + listed_rows_[right].size(); ++done_, --budget) {
      if (!has_room(budget)) return false;
      const std::size_t side = done_ < left_rows ? left : right;
      JoinRow& row = *listed_rows_[side][side == left ? done_ : done_ - left_rows];
      if (row.is_listed && row.is_shown != is_to_show && shows(side, has_match(side, row)) == is_to_show) {
        write_alone(side, row.cells(), is_to_show ? 1 : -1);
        row.is_shown = is_to_show;
      }
      if (is_to_show) row.is_listed = false;
    }
    return true;
  }

  /// Returns whether none is left.
  bool remove_rows(KeyMap::Item& key, Work& budget) noexcept {
    for (const std::size_t side : {left, right}) {
      JoinRow::Link& chain = key.payload<Chains>()[side];
      for (; chain.row != nullptr && rows_[side].are_removed_singly(); --budget, --rows_held_) {
        if (budget <= 0) return false;
        rows_[side].remove(chain);
        rows_[side].free_removed();
      }
    }
    return true;
  }

  void clear_lists() {
    constexpr std::size_t most_kept = 16 * 1024;
    const auto clear = [](auto& items) {
      items.clear();
      if (items.capacity() > most_kept) items.shrink_to_fit();
    };
    clear(listed_keys_);
    std::ranges::for_each(listed_rows_, clear);
    step_ = Step::keys;
  }

  void reset() override {
    const bool has_single_rows = rows_[left].are_removed_singly() || rows_[right].are_removed_singly();
    Work budget = unlimited_work;
    for (KeyMap::Item* key = by_key_.oldest(); has_single_rows && key != nullptr; key = key->newer) {
      remove_rows(*key, budget);
    }
    by_key_.clear();
    for (ChainedRows& rows : rows_) rows.clear();
    rows_held_ = 0;
  }

  /// Each key, its notes, and its rows of each side. A row is 1 or 2 for whether it has ever matched, the number of its
  /// matches if they are counted, and its cells. A 0 ends a side.
  void save_rows(Bytes& to) const override {
    save_numbers(to, by_key_.size());
    for (KeyMap::Item* key = by_key_.oldest(); key != nullptr; key = key->newer) {
      save_text(to, key->key());
      const Notes notes = has_notes_ ? key->payload<Notes>() : Notes{};
      save_numbers(to, notes.stamp, notes.right_rows);
      for (const std::size_t side : {left, right}) {
        for (JoinRow* row = key->payload<Chains>()[side].row; row != nullptr; row = row->next().row) {
          save_numbers(to, row->is_matched ? 2 : 1);
          if (counts_matches(side)) save_numbers(to, row->word().value);
          save_text(to, row->cells());
        }
        save_numbers(to, 0);
      }
    }
  }

  void restore_rows(Saved& saved, std::span<Operator* const> instances) override {
    for (auto keys = saved.number(); keys > 0; --keys) {
      const std::string_view key = saved.text();
      owner_of<UnboundedJoin>(key, instances).restore_key(key, saved);
    }
  }

  void restore_key(std::string_view cells, Saved& saved) {
    KeyMap::Item& key = *by_key_.find_or_insert(cells);
    Notes notes{};
    saved.read(notes.stamp, notes.right_rows);
    notes.had_right_rows = notes.right_rows > 0;
    if (has_notes_) key.payload<Notes>() = notes;
    for (const std::size_t side : {left, right}) {
      for (std::int64_t mark = 0; (mark = saved.number()) != 0; ++rows_held_) {
        const std::int64_t matches = counts_matches(side) ? saved.number() : 0;
        JoinRow& row = *rows_[side].add(key.payload<Chains>()[side], saved.text());
        row.is_matched = mark == 2;
        if (counts_matches(side)) row.word().value = matches;
        row.is_shown = shows(side, has_match(side, row));
      }
    }
  }

  bool counts_right_rows_;
  /// Nothing can change what becomes of a left row that has matched.
  bool drops_matched_;
  bool has_notes_;
  std::array<ChainedRows, 2> rows_;
  KeyMap by_key_;
  Expiry expiry_;

  std::pmr::vector<KeyMap::Item*> listed_keys_;
  std::array<RowList, 2> listed_rows_;
  // How far the end of the turn has come.
  Step step_ = Step::keys;
  std::size_t done_ = 0;
  JoinRow::Link* link_ = nullptr;
};

}  // namespace

std::unique_ptr<Operator> make_unbounded_join(const KeyedJoinPlan& plan, const OperatorContext& context) {
  return std::make_unique<UnboundedJoin>(plan, context);
}

}  // namespace weir
