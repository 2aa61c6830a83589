#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weir {

/// Operators work on this many rows at a time, so that a batch's columns stay in the first-level cache.
inline constexpr std::size_t batch_rows = 256;

/// Some of a batch's rows, in order.
using RowNumbers = std::span<const std::uint16_t>;

[[nodiscard]] inline RowNumbers first_rows(std::size_t count) noexcept {
  static constexpr auto all = [] {
    std::array<std::uint16_t, batch_rows> rows{};
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row] = static_cast<std::uint16_t>(row);
    return rows;
  }();
  return {all.data(), count};
}

/// Calls `visit` with each row. Where none is left out, the loop is one that the compiler can vectorise.
template <typename Visit>
[[gnu::always_inline]] inline void each_row(RowNumbers rows, Visit visit) {
  if (!rows.empty() && rows.back() == rows.size() - 1) {
    const std::size_t count = rows.size();
#pragma GCC unroll 2
    for (std::size_t row = 0; row < count; ++row) visit(row);
  } else {
    for (const std::size_t row : rows) visit(row);
  }
}

/// `RowNumbers` that can be narrowed. As a range, it converts to them.
struct Selection {
  std::array<std::uint16_t, batch_rows> rows;
  std::size_t size = 0;

  void assign(RowNumbers some) noexcept {
    size = some.size();
    if (size == 1) {
      rows[0] = some[0];
    } else {
      std::ranges::copy(some, rows.begin());
    }
  }
  template <typename Keeps>
  void keep_if(Keeps keeps) {
    std::size_t kept = 0;
    for (const std::uint16_t row : *this) {
      const bool stays = keeps(row);
      rows[kept] = row;
      kept += stays ? 1 : 0;
    }
    size = kept;
  }

  [[nodiscard]] const std::uint16_t* begin() const noexcept { return rows.data(); }
  [[nodiscard]] const std::uint16_t* end() const noexcept { return rows.data() + size; }
};

}  // namespace weir
