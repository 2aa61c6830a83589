#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// SQL's operators over whole tables, as plainly as they can be written. Nothing here comes from the engine.

namespace weir::batch {

/// Null, which sorts lowest; an int, a bool, hundredths or milliseconds; or text.
using Cell = std::variant<std::monostate, std::int64_t, std::string>;
using Row = std::vector<Cell>;
using Rows = std::vector<Row>;
using Formula = std::function<Cell(const Row&)>;
using Formulas = std::vector<Formula>;
using Fold = std::function<Cell(const Rows&)>;

inline bool is_null(const Cell& cell) { return cell.index() == 0; }
inline std::int64_t number(const Cell& cell) { return std::get<std::int64_t>(cell); }
inline Cell truth(bool holds) { return std::int64_t{holds ? 1 : 0}; }
inline bool is_true(const Cell& cell) { return cell == truth(true); }
inline Formula cell_at(std::size_t column) {
  return [column](const Row& row) { return row.at(column); };
}

/// A join that would make more rows than a test has time for.
struct TooLarge {};

struct Order {
  Formula key;
  bool descending = false;
  bool nulls_first = true;
};

Row cells_of(const Row& row, const Formulas& formulas);
Rows filtered(Rows rows, const Formula& condition);
Rows sorted(Rows rows, const std::vector<Order>& order);
Rows distinct(Rows rows);

/// Each group's keys, then its folds. No keys make one group, even of no rows.
Rows grouped(const Rows& rows, const Formulas& keys, const std::vector<Fold>& folds);
/// `function` is SQL's name in capitals. It passes over nulls, and FIRST_VALUE and LAST_VALUE take the rows as they
/// are.
Cell aggregate(const std::string& function, Row values, bool is_distinct);

/// `condition` reads both rows' cells. A side is kept if its rows without a match are padded.
Rows joined(const Rows& left, const Rows& right, const Formula& condition, std::optional<std::size_t> pad_right,
            std::optional<std::size_t> pad_left);
/// The right rows that meet the condition with this left row, behind it.
Rows matches(const Row& left, const Rows& right, const Formula& condition);

/// Adds each row's ROW_NUMBER, RANK or DENSE_RANK.
Rows ranked(const Rows& rows, const Formulas& keys, const std::vector<Order>& order, const std::string& function);

struct Frame {
  bool counts_rows = false;
  std::optional<std::int64_t> preceding{};
};
/// Adds the folds of each row's frame. The first of `order` is the time.
Rows over(const Rows& rows, const Formulas& keys, const std::vector<Order>& order, Frame frame,
          const std::vector<Fold>& folds);

/// Windows of `size` that begin every `step`, or else grow by `step` up to `size`.
struct Grid {
  std::int64_t size = 1;
  std::int64_t step = 1;
  std::int64_t offset = 0;
  bool grows = false;
};
// Both write a row for each of its windows, with the start, the end and the last instant behind it.
Rows in_windows(const Rows& rows, const Formula& time, Grid grid);
Rows in_sessions(const Rows& rows, const Formulas& keys, const Formula& time, std::int64_t gap);

}  // namespace weir::batch
