#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "types/bytes.hpp"
#include "vector/column.hpp"

// From columns to rows of cells.

namespace weir {

/// Appends the rows, and notes in `ends` where in `out` each one ends. It stops early, though not before the second
/// row, once long text has taken `out` past `limit_bytes`. Returns how many rows it has packed.
std::size_t pack_rows(Columns columns, RowNumbers rows, Bytes& out, std::uint32_t* ends,
                      std::size_t limit_bytes = ~std::size_t{0});

/// The first of the rows, as many as hold about `limit_bytes` of long text. At least one, if there is any.
[[nodiscard]] RowNumbers rows_within(Columns columns, RowNumbers rows, std::size_t limit_bytes) noexcept;

/// Some rows as cells, numbered as they were given.
class PackedRows {
 public:
  void pack(Columns columns, RowNumbers rows) {
    bytes_.clear();
    pack_rows(columns, rows, bytes_, bounds_.data() + 1);
  }

  [[nodiscard]] std::string_view operator[](std::size_t i) const noexcept {
    return {bytes_.data() + bounds_[i], bytes_.data() + bounds_[i + 1]};
  }

 private:
  /// Enough for most batches, so that it need not grow while rows flow.
  Bytes bytes_{batch_rows * 64};
  std::array<std::uint32_t, batch_rows + 1> bounds_{};
};

}  // namespace weir
