#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/csv/csv_column.hpp"
#include "io/csv/csv_layout.hpp"
#include "io/csv/csv_repeated_header.hpp"
#include "io/csv/csv_scan.hpp"
#include "io/text/text_format.hpp"

namespace weir {

/// A line that leaves the rows around it in doubt, so that rejecting it would not do.
struct CsvDoubt {
  std::uint32_t line = 0;
  std::string reason;
};

/// Takes a chunk in segments that fit the first-level cache: finds a segment's cells, then converts them by column.
class CsvParser final : public RowParser {
 public:
  CsvParser(const InputPlan& input, const CsvLayout& layout, const ValueParser& values, CsvScanner scanner);

  [[nodiscard]] std::optional<Progress> parse(Lines lines, std::size_t stop, BatchFiller& filler) override;
  void whole_row(std::string_view text, std::span<Value> values) override;
  [[nodiscard]] DecimalMarks decimal_marks() const override { return notes_.marks; }
  [[nodiscard]] std::string_view spelling(std::string_view text, std::size_t field) override;
  [[nodiscard]] std::string_view first_row(std::string_view text) override;

  // These tell of the lines last parsed.
  [[nodiscard]] const std::optional<CsvDoubt>& first_doubt() const noexcept { return doubt_; }
  /// The last line ends in a backslash that may be an escape.
  [[nodiscard]] bool ends_in_backslash() const noexcept { return ends_in_backslash_; }
  /// The first line has too few cells, as the rest of such a row would.
  [[nodiscard]] bool starts_short() const noexcept { return starts_short_; }
  [[nodiscard]] static std::string escaped_line_end_reason();

 private:
  // Each reads the rows from `at` to `end`, and moves `at` past them.
  /// False, with nothing done, unless every line is a plain row of the right width.
  [[nodiscard]] bool try_scan(std::string_view text, Progress& at, std::size_t end, BatchFiller& filler);
  /// False if a row needs more lines.
  [[nodiscard]] bool split_rows(Lines lines, Progress& at, std::size_t end, BatchFiller& filler);

  /// In a file of one string column `""` is the empty string, which leaves only a blank line for null.
  [[nodiscard]] bool is_lone_null(std::string_view row) const noexcept;
  /// It is a comment, or empty.
  [[nodiscard]] bool is_no_row(const CsvRow& row) const noexcept;
  /// Whether a SQL table reads a row that has another number of cells than it has columns.
  [[nodiscard]] bool takes_odd_width(const CsvRow& row) const noexcept;
  /// Whether the scanner could misread these lines of a SQL table.
  [[nodiscard]] bool has_unusual_signs(std::string_view segment, const CsvScan& scan) const noexcept;
  void reject(const CsvRow& row, std::uint32_t line, BatchFiller& filler) const;
  [[nodiscard]] bool may_hold_escapes(std::string_view segment) const noexcept;
  void convert(const CellTable& table, BatchFiller& filler);
  /// Goes through the rejected rows from the one at `first` on.
  void take_out_headers(BatchFiller& filler, std::size_t first);

  void doubt(std::uint32_t line, std::string reason);
  void doubt_quotes(Lines row, std::uint32_t line);
  void doubt_short_row(const CsvRow& row, std::string_view before, std::uint32_t line);

  const InputPlan& input_;
  const CsvLayout& layout_;
  const ValueParser& values_;
  CsvScanner scanner_;
  CsvSyntax syntax_;
  bool keeps_empty_rows_;
  RepeatedHeader header_;
  std::vector<CsvColumn> columns_;
  std::vector<std::uint32_t> bounds_;
  ChunkNotes notes_;
  std::optional<CsvDoubt> doubt_;
  bool ends_in_backslash_ = false;
  bool starts_short_ = false;
  // For one row at a time.
  std::vector<std::uint32_t> cell_ends_;
  Bytes row_unescaped_;
  std::vector<Int128> row_wides_;
};

}  // namespace weir
