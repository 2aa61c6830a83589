#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "io/text/cell_spans.hpp"
#include "vector/text.hpp"

namespace weir {

/// What most of a column's numbers look like. They have up to 16 digits, and up to `places` of them after the mark.
struct NumberForm {
  /// Each number is multiplied by ten to this power.
  unsigned places = 0;
  /// 0: the numbers are whole.
  char decimal_mark = 0;
  bool may_be_negative = false;
};

/// Converts `at_once` or more cells side by side. Each reader returns whether a cell was empty, which gives null.
struct VectorCells {
  static constexpr std::size_t at_once = 4;
  static constexpr std::size_t most_digits = 16;
  static constexpr unsigned most_places = 9;

  bool (*read_texts)(const CellSpans& cells, Text* texts);
  /// Writes the rows of any other form to `declined`, which has room for all, and moves it past them.
  bool (*read_numbers)(const CellSpans& cells, NumberForm form, std::int64_t* numbers, std::uint32_t*& declined);
  /// Writes the offsets of the first lines that start after `from` and before `stop` in padded text, and returns their
  /// count. `starts` has room for well over 64.
  std::size_t (*find_lines)(const char* text, std::size_t from, std::size_t stop, std::span<std::uint32_t> starts);
};

/// Null unless this processor has the instructions.
[[nodiscard]] const VectorCells* vector_cells() noexcept;

}  // namespace weir
