#pragma once

#include <cstdint>

namespace weir {

/// Stands before the cells of a row that is on its way to a shard.
struct RowHeader {
  std::int64_t time;
  std::uint32_t size;
  std::uint32_t stream;
};

}  // namespace weir
