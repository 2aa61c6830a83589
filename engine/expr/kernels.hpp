#pragma once

#include <string_view>

#include "expr/node.hpp"
#include "vector/column.hpp"

namespace weir {

/// Applies a node of one or two arguments to some rows. With one argument, `right` is the same as `left`.
/// `out` has been cleared.
void run_kernel(const Node& node, const Column& left, const Column& right, RowNumbers rows, ColumnBuffer& out);

/// Reads cell number `index` of packed rows. Those are text, or words that point to stored rows.
void read_cells(const Column& packed, std::size_t index, RowNumbers rows, ColumnBuffer& out);

/// Throws the `Error` for a result that does not fit its type.
[[noreturn]] void refuse_overflow(std::string_view expression, FieldType type);

}  // namespace weir
