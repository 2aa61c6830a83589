#pragma once

#include <cstddef>
#include <cstdint>

namespace weir {

/// One column's cells, which are mostly unsigned numbers of up to 16 digits. Bounds are as in `CellTable`.
struct NumberCells {
  const char* text = nullptr;
  const std::uint32_t* bounds = nullptr;
  std::size_t stride = 0;
  std::size_t rows = 0;
  std::uint32_t return_bytes = 0;
  /// Each number is multiplied by ten to this power, which is at most `most_number_places`.
  unsigned places = 0;
  /// 0: the numbers are whole.
  char decimal_mark = 0;
};

inline constexpr unsigned most_number_places = 9;

/// Converts cells side by side. Lists the rows that it leaves to the caller in `declined`, which has room for all,
/// and returns their count.
using NumberConverter = std::size_t (*)(const NumberCells& cells, std::int64_t* values, std::uint32_t* declined);

/// Null unless this processor has the instructions.
[[nodiscard]] NumberConverter vector_number_converter() noexcept;

}  // namespace weir
