#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "types/bytes.hpp"

namespace weir {

/// A row that is to be in a table, or no longer.
struct Change {
  /// A cell for each of the table's columns, and any that the output adds, with `cell_padding` behind them.
  std::string_view row;
  bool adds = true;
  std::int64_t copies = 1;
};

/// Appends the changes in packed rows. They point into `rows`.
void read_changes(std::string_view rows, std::size_t columns, bool has_op, std::vector<Change>& changes);
/// Packs it as a row with `op`, once for each copy.
void append_change(Bytes& to, const Change& change);

/// Without the changes that cancel out, and with each row once, where it came last.
[[nodiscard]] std::vector<Change> net_changes(std::span<const Change> changes);

}  // namespace weir
