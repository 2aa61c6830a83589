#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "vector/text.hpp"

// Stands in for a table's packed row, so that a wide one is not copied into every stream row that finds it. It is the
// size byte of a long cell and the row's address. No packed row that begins with a long cell is so short.

namespace weir {

inline constexpr std::size_t row_reference_bytes = 1 + sizeof(const char*);
/// Up to this size, a copy is quicker to read than a row that lies elsewhere.
inline constexpr std::size_t widest_copied_row = 64;

/// The row has to stay in place for the rest of the run.
[[nodiscard]] inline Text reference_to(std::string_view row) noexcept {
  std::array<char, row_reference_bytes> bytes{};
  store(store(bytes.data(), long_cell), std::bit_cast<std::uintptr_t>(row.data()));
  return Text::of({bytes.data(), bytes.size()});
}

/// Of a packed row, or of the one that it refers to.
[[nodiscard]] inline const char* first_cell_of(std::string_view row) noexcept {
  const bool refers = row.size() == row_reference_bytes && load<std::uint8_t>(row.data()) == long_cell;
  return refers ? std::bit_cast<const char*>(load<std::uintptr_t>(row.data() + 1)) : row.data();
}

}  // namespace weir
