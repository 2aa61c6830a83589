#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "io/text/text_format.hpp"
#include "plan/input_rules.hpp"
#include "types/bytes.hpp"
#include "types/text.hpp"

// The CSV grammar, a row at a time. A cell is quoted if its first character after any blanks is a quote; elsewhere a
// quote is a character like any other.

namespace weir {

/// Files that `cat` has joined have it at the start of a later line.
inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

struct CsvSyntax {
  // Implicit: a separator alone means RFC 4180.
  CsvSyntax(char between_cells) noexcept : separator(between_cells) {}
  CsvSyntax(char between_cells, const InputPlan& input) noexcept;

  /// It has a quote or an escape that the quick paths do not know.
  [[nodiscard]] bool is_unusual() const noexcept { return (quotes && quote != '"') || has_flink_escapes; }

  char separator;
  bool quotes = true;
  /// A backslash makes text of the character after it, be that a separator, a quote or a line end.
  bool escapes = false;

  // These are for SQL tables.
  char quote = '"';
  char escape = '\\';
  /// They are fewer than MySQL's, and none is null.
  bool has_flink_escapes = false;
  /// Blanks are text, so a quote opens a cell only as its first character.
  bool keeps_blanks = false;
  bool has_comments = false;
};

enum class RowFault : std::uint8_t {
  none,
  /// A quote is open at the end of the lines, or their last line end is escaped, and more follow.
  incomplete,
  // A row with one of these is one line long, so that it cannot swallow the rows after it.
  unclosed_quote,
  text_after_quote,
  too_long,
  /// Each line end is escaped, up to the end of the input or the limit of a row. The row has all those lines.
  endless,
  /// No row, and no mistake.
  comment,
};

struct CsvRow {
  RowFault fault = RowFault::none;
  /// Without its line end.
  std::string_view text;
  /// With its line end.
  Progress extent;
  std::size_t cells = 0;
};

/// Splits the first row of the lines, which should have `cell_ends.size()` cells. Sets as many of those as it has.
[[nodiscard]] CsvRow split_row(Lines lines, CsvSyntax syntax, std::span<std::uint32_t> cell_ends) noexcept;

/// Whether the row holds only separators and blanks.
[[nodiscard]] inline bool is_empty_row(std::string_view row, char separator) noexcept {
  for (const char c : row) {
    if (c != separator && !is_blank(c)) return false;
  }
  return true;
}

struct CsvCell {
  std::string_view text;
  bool is_quoted = false;
  /// It is the escape `\N`.
  bool is_null = false;
};

/// What a cell of a faultless row says. Text with doubled quotes or escapes is appended to `unescaped`, which must
/// already have the room if earlier cells are to stay in place.
[[nodiscard]] CsvCell read_cell_text(std::string_view cell, Bytes& unescaped, CsvSyntax syntax = ',');

/// The cell with this index, as it stands in the row.
[[nodiscard]] inline std::string_view cell_at(std::string_view row, std::span<const std::uint32_t> cell_ends,
                                              std::size_t index) noexcept {
  const std::size_t begin = index == 0 ? 0 : cell_ends[index - 1] + 1;
  return row.substr(begin, cell_ends[index] - begin);
}

/// Whether the row ends in a separator, with only blanks after it.
[[nodiscard]] inline bool ends_in_separator(const CsvRow& row, std::span<const std::uint32_t> cell_ends) noexcept {
  return row.cells > 1 && row.cells <= cell_ends.size() && trimmed(cell_at(row.text, cell_ends, row.cells - 1)).empty();
}

}  // namespace weir
