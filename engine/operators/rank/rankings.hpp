#pragma once

#include <array>
#include <boost/intrusive/set.hpp>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <string_view>
#include <vector>

#include "operators/sort/cell_order.hpp"
#include "plan/physical/row_operators.hpp"
#include "state/pool.hpp"

namespace weir {

/// Followed by its cells.
struct RankedRow : boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>,
                                                   boost::intrusive::link_mode<boost::intrusive::normal_link>> {
  std::uint64_t prefix = 0;
  /// With which it has been written, or 0. It is 1 where places are not written.
  std::uint32_t place = 0;
  std::uint32_t size = 0;
  /// By cut.
  std::array<bool, 2> is_before{};
  /// It is in `Rankings::marked`.
  bool is_marked = false;
  bool is_removed = false;

  [[nodiscard]] std::string_view cells() const noexcept { return {reinterpret_cast<const char*>(this + 1), size}; }
  [[nodiscard]] CellOrder::Row ordered() const noexcept { return {prefix, cells()}; }
  [[nodiscard]] bool is_wanted() const noexcept { return is_before[1] && !is_before[0]; }
};

/// One key's rows in order. The wanted ones lie between two cuts, which a change moves by a row, or a tie of rows.
struct Ranking {
  using Rows = boost::intrusive::multiset<RankedRow, boost::intrusive::constant_time_size<false>>;

  struct Cut {
    /// The last row before it, or null. Rows that tie are on one side.
    RankedRow* last = nullptr;
    /// The rows before it. For DENSE_RANK, rows that tie count once.
    std::uint32_t count = 0;
    /// For RANK: how many rows tie with `last`, itself included. 0: they have not been counted.
    std::uint32_t ties = 0;
  };

  Rows rows;
  /// Before place `first`, and behind place `last`.
  std::array<Cut, 2> cuts;
  /// A row with a higher prefix can never be wanted.
  std::uint64_t worst_prefix = ~std::uint64_t{0};
  /// Some row may have another place than when this was last cleared.
  bool has_moved = false;
};

/// Changes the rankings of one operator, and owns their rows.
class Rankings {
 public:
  /// `held_rows` counts the rows.
  Rankings(const RankPlan& plan, Account& account, std::uint64_t& held_rows);

  /// Returns false if the row can never be wanted. If rows cannot be taken back, the ranking is then settled, and has
  /// lost the rows behind its last place.
  bool add(Ranking& ranking, std::string_view cells);
  /// Returns false if there is no such row.
  bool remove(Ranking& ranking, std::string_view cells);
  /// Moves the cuts to their places. Returns how many rows they have passed.
  std::size_t settle(Ranking& ranking);
  /// None of its rows is marked.
  void clear(Ranking& ranking) noexcept;

  /// Calls `visit` with each wanted row of a settled ranking, and its place. Returns how many rows it has passed.
  template <typename Visit>
  std::size_t each_wanted(Ranking& ranking, Visit visit) const {
    const RankedRow* before = nullptr;
    std::uint32_t passed = 0;
    std::uint32_t place = 0;
    for (RankedRow& row : ranking.rows) {
      if (!row.is_before[1]) break;
      ++passed;
      if (!tie(before, &row)) place = is_dense() ? place + 1 : passed;
      if (!row.is_before[0]) visit(row, place);
      before = &row;
    }
    return passed;
  }

  /// Written rows that may no longer be wanted. If rows are written as they come and with no place, also the others
  /// that may now be. They stay in place until `unmark`, even if they are removed.
  [[nodiscard]] const std::pmr::vector<RankedRow*>& marked() const noexcept { return marked_; }
  void unmark() noexcept;

 private:
  [[nodiscard]] bool is_dense() const noexcept { return plan_.numbering == RankPlan::Numbering::dense_rank; }
  /// Whether both are there, and share a place.
  [[nodiscard]] bool tie(const RankedRow* left, const RankedRow* right) const noexcept {
    return plan_.numbering != RankPlan::Numbering::row_number && left != nullptr && right != nullptr &&
           order_.tie(left->ordered(), right->ordered());
  }
  [[nodiscard]] Ranking::Rows::iterator behind(Ranking& ranking, const CellOrder::Row& row) const;
  [[nodiscard]] bool is_outranked(const Ranking& ranking, const CellOrder::Row& row) const noexcept;
  void erase(Ranking& ranking, RankedRow& row);
  std::size_t move_cut(Ranking& ranking, std::size_t side);
  void turn(Ranking& ranking, RankedRow& row, std::size_t side);
  void mark(RankedRow& row);
  void free(RankedRow& row) noexcept;

  const RankPlan& plan_;
  Account& account_;
  std::uint64_t& held_rows_;
  CellOrder order_;
  /// By cut: the last place before it.
  std::array<std::int64_t, 2> places_;
  bool marks_new_rows_;
  std::pmr::vector<RankedRow*> marked_;
};

}  // namespace weir
