#include "operators/rank/rankings.hpp"

#include <iterator>
#include <new>

#include "types/cell.hpp"

namespace weir {
namespace {

RankedRow* ranked_before(Ranking& ranking, Ranking::Rows::iterator at) noexcept {
  return at == ranking.rows.begin() ? nullptr : &*--at;
}

RankedRow* ranked_before(Ranking& ranking, RankedRow& row) noexcept {
  return ranked_before(ranking, ranking.rows.iterator_to(row));
}

/// After null comes the first.
RankedRow* ranked_after(Ranking& ranking, RankedRow* row) noexcept {
  const auto at = row == nullptr ? ranking.rows.begin() : std::next(ranking.rows.iterator_to(*row));
  return at == ranking.rows.end() ? nullptr : &*at;
}

}  // namespace

Rankings::Rankings(const RankPlan& plan, Account& account, std::uint64_t& held_rows)
    : plan_(plan),
      account_(account),
      held_rows_(held_rows),
      order_(plan.rows.columns, plan.order, plan.tie_breaks),
      places_{plan.first > 1 ? plan.first - 1 : 0, plan.last > 0 ? plan.last : 0},
      marks_new_rows_(plan.when == RankPlan::When::always && !plan.writes_place),
      marked_(&account) {}

Ranking::Rows::iterator Rankings::behind(Ranking& ranking, const CellOrder::Row& row) const {
  return ranking.rows.upper_bound(
      row, [this](const CellOrder::Row& left, const RankedRow& right) { return order_(left, right.ordered()); });
}

bool Rankings::is_outranked(const Ranking& ranking, const CellOrder::Row& row) const noexcept {
  if (row.prefix != ranking.worst_prefix) return row.prefix > ranking.worst_prefix;
  const Ranking::Cut& cut = ranking.cuts[1];
  if (plan_.rows.has_changes || cut.last == nullptr || cut.count < places_[1]) return false;
  const CellOrder::Row worst = cut.last->ordered();
  return !order_(row, worst) && (plan_.numbering == RankPlan::Numbering::row_number || !order_.tie(row, worst));
}

bool Rankings::add(Ranking& ranking, std::string_view cells) {
  const CellOrder::Row ordered = order_.row_of(cells);
  if (is_outranked(ranking, ordered)) return false;
  const auto at = behind(ranking, ordered);
  const RankedRow* const before = ranked_before(ranking, at);
  const RankedRow* const after = at == ranking.rows.end() ? nullptr : &*at;

  RankedRow& row = *new (account_.take(sizeof(RankedRow) + cells.size() + cell_padding)) RankedRow;
  row.prefix = ordered.prefix;
  row.size = static_cast<std::uint32_t>(cells.size());
  copy_bytes(reinterpret_cast<char*>(&row + 1), cells.data(), cells.size());
  ranking.rows.insert_before(at, row);
  ++held_rows_;

  const bool ties_before = tie(before, &row);
  for (std::size_t side = 0; side < 2; ++side) {
    row.is_before[side] = (after != nullptr && after->is_before[side]) || (ties_before && before->is_before[side]);
    if (!row.is_before[side]) continue;
    Ranking::Cut& cut = ranking.cuts[side];
    if (!is_dense() || !(ties_before || tie(&row, after))) ++cut.count;
    if (cut.ties != 0 && tie(&row, cut.last)) ++cut.ties;
    if (cut.last == before) cut.last = &row;
    ranking.has_moved = true;
  }
  if (row.is_wanted()) mark(row);
  if (plan_.rows.has_changes) return true;

  settle(ranking);
  while (!ranking.rows.empty() && !ranking.rows.rbegin()->is_before[1]) erase(ranking, *ranking.rows.rbegin());
  const Ranking::Cut& cut = ranking.cuts[1];
  if (cut.last != nullptr && cut.count >= places_[1]) ranking.worst_prefix = cut.last->prefix;
  return true;
}

bool Rankings::remove(Ranking& ranking, std::string_view cells) {
  RankedRow* row = ranked_before(ranking, behind(ranking, order_.row_of(cells)));
  if (row == nullptr || row->cells() != cells) return false;
  erase(ranking, *row);
  return true;
}

void Rankings::erase(Ranking& ranking, RankedRow& row) {
  if (row.place != 0) mark(row);
  for (std::size_t side = 0; side < 2; ++side) {
    if (!row.is_before[side]) continue;
    Ranking::Cut& cut = ranking.cuts[side];
    RankedRow* const before = ranked_before(ranking, row);
    if (!is_dense() || !(tie(before, &row) || tie(&row, ranked_after(ranking, &row)))) --cut.count;
    if (cut.ties != 0 && tie(&row, cut.last)) --cut.ties;
    if (cut.last == &row) cut.last = before;
    row.is_before[side] = false;
    ranking.has_moved = true;
  }
  ranking.rows.erase(ranking.rows.iterator_to(row));
  row.is_removed = true;
  if (!row.is_marked) free(row);
}

std::size_t Rankings::settle(Ranking& ranking) {
  const std::size_t passed = places_[0] == 0 ? 0 : move_cut(ranking, 0);
  return passed + move_cut(ranking, 1);
}

std::size_t Rankings::move_cut(Ranking& ranking, std::size_t side) {
  Ranking::Cut& cut = ranking.cuts[side];
  std::size_t passed = 0;
  while (cut.count > places_[side]) {
    if (plan_.numbering == RankPlan::Numbering::rank) {
      if (cut.ties == 0) {
        for (RankedRow* row = cut.last; tie(row, cut.last); row = ranked_before(ranking, *row)) ++cut.ties;
      }
      // They all have the place of the first of them.
      if (cut.count - cut.ties < places_[side]) break;
    }
    std::uint32_t rows = 0;
    for (const RankedRow* const worst = cut.last; rows == 0 || tie(cut.last, worst); ++rows) {
      turn(ranking, *cut.last, side);
      cut.last = ranked_before(ranking, *cut.last);
    }
    cut.count -= is_dense() ? 1 : rows;
    cut.ties = 0;
    passed += rows;
  }
  while (cut.count < places_[side]) {
    RankedRow* next = ranked_after(ranking, cut.last);
    if (next == nullptr) break;
    std::uint32_t rows = 0;
    for (; rows == 0 || tie(cut.last, next); ++rows, next = ranked_after(ranking, next)) {
      turn(ranking, *next, side);
      cut.last = next;
    }
    cut.count += is_dense() ? 1 : rows;
    cut.ties = 0;
    passed += rows;
  }
  return passed;
}

/// The cut passes the row.
void Rankings::turn(Ranking& ranking, RankedRow& row, std::size_t side) {
  row.is_before[side] = !row.is_before[side];
  ranking.has_moved = true;
  mark(row);
}

void Rankings::mark(RankedRow& row) {
  if (row.is_marked || (row.place == 0 && !marks_new_rows_)) return;
  marked_.push_back(&row);
  row.is_marked = true;
}

void Rankings::unmark() noexcept {
  for (RankedRow* row : marked_) {
    row->is_marked = false;
    if (row->is_removed) free(*row);
  }
  marked_.clear();
}

void Rankings::clear(Ranking& ranking) noexcept {
  ranking.rows.clear_and_dispose([this](RankedRow* row) { free(*row); });
}

void Rankings::free(RankedRow& row) noexcept {
  account_.give(&row, sizeof(RankedRow) + row.size + cell_padding);
  --held_rows_;
}

}  // namespace weir
