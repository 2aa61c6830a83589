#pragma once

#include <array>
#include <cstdint>

#include "types/bytes.hpp"
#include "vector/packing.hpp"

namespace weir {

/// Turns result rows into the bytes that their sink takes. Every shard calls it at once, so it keeps no state.
/// This one writes packed rows, for sinks that want values back: see `read_row`.
class RowEncoder {
 public:
  RowEncoder() = default;
  RowEncoder(const RowEncoder&) = delete;
  RowEncoder& operator=(const RowEncoder&) = delete;
  virtual ~RowEncoder() = default;

  virtual void encode(Columns columns, RowNumbers rows, Bytes& out) const {
    std::array<std::uint32_t, batch_rows> ends;
    pack_rows(columns, rows, out, ends.data());
  }
};

}  // namespace weir
