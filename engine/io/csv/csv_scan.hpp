#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "io/text/vector_cells.hpp"

namespace weir {

/// What one pass of vector code finds in a run of lines.
struct CsvScan {
  /// Every line is a row, its quotes stand tightly around cells, and all lines end alike, in LF or in CRLF.
  /// Otherwise the rest says nothing, and `split_row` must read the lines.
  bool is_regular = false;
  bool has_crlf = false;
  bool has_quotes = false;
  bool has_doubled_quotes = false;
  // These three may be true where they could be false.
  /// A cell starts or ends with a blank.
  bool has_padding = false;
  bool has_backslashes = false;
  bool has_non_ascii = false;
  std::size_t lines = 0;
  std::size_t marks = 0;
};

/// How many entries a scanner may write past the marks that it counts.
inline constexpr std::size_t spare_marks = 64;

/// The code for one kind of processor.
struct CsvScanner {
  /// Writes `base` plus the offset of each LF, and of each separator outside quotes, to `marks`. The text is whole
  /// lines, with 64 readable bytes behind them.
  CsvScan (*scan)(std::string_view text, char separator, std::uint32_t base, std::uint32_t* marks) = nullptr;
  /// May be null.
  const VectorCells* vectors = nullptr;
};

[[nodiscard]] CsvScanner portable_csv_scanner() noexcept;
/// All that this processor runs, the fastest last.
[[nodiscard]] std::vector<CsvScanner> csv_scanners();
/// The fastest that this processor runs.
[[nodiscard]] CsvScanner best_csv_scanner();

}  // namespace weir
