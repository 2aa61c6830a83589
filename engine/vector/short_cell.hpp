#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "vector/text.hpp"

// Most cells are *short*: null, or up to sixteen bytes in all. These tables go by a cell's size byte, and let a loop
// treat all short cells alike, with no branch on their size.

namespace weir {

/// The whole size of a short cell. 0 for any other.
inline constexpr std::array<std::uint8_t, 256> short_cell_bytes = [] {
  std::array<std::uint8_t, 256> bytes{};
  for (std::uint8_t size = 0; size <= Text::longest_inline; ++size) bytes[size] = size + 1;
  bytes[null_cell] = 1;
  return bytes;
}();

/// All bits of a short cell. None for any other.
inline constexpr std::array<WordPair, 256> short_cell_masks = [] {
  std::array<WordPair, 256> masks{};
  for (std::size_t size = 0; size < masks.size(); ++size) {
    for (std::size_t byte = 0; byte < short_cell_bytes[size]; ++byte) {
      (byte < 8 ? masks[size].head : masks[size].tail) |= std::uint64_t{0xFF} << (8 * (byte % 8));
    }
  }
  return masks;
}();

/// Sixteen bytes in one vector register.
using VectorWord [[gnu::vector_size(16)]] = std::uint64_t;

[[nodiscard, gnu::always_inline]] inline VectorWord short_cell_mask(std::uint8_t size_byte) noexcept {
  return load<VectorWord>(reinterpret_cast<const char*>(&short_cell_masks[size_byte]));
}

}  // namespace weir
