#pragma once

#include <cstddef>
#include <span>
#include <weir/value.hpp>

#include "state/cell.hpp"
#include "types/bytes.hpp"

namespace weir {

/// Turns result rows into the bytes that their sink takes. Every shard calls it at once, so it keeps no state.
/// This one writes packed rows, for sinks that want values back: see `read_row`.
class RowEncoder {
 public:
  RowEncoder() = default;
  RowEncoder(const RowEncoder&) = delete;
  RowEncoder& operator=(const RowEncoder&) = delete;
  virtual ~RowEncoder() = default;

  /// Appends `rows` rows. Each value is null or of its column's type.
  virtual void encode(std::span<const Value* const> columns, std::size_t rows, Bytes& out) const {
    for (std::size_t row = 0; row < rows; ++row) {
      for (const Value* column : columns) append_cell(out, column[row]);
    }
  }
};

}  // namespace weir
