#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "io/csv/csv_row.hpp"
#include "io/text/batch_filler.hpp"
#include "io/text/quick_reader.hpp"
#include "types/bytes.hpp"
#include "types/parse.hpp"
#include "types/text.hpp"

namespace weir {

/// The cells of some rows. Cell c of row r lies between the offsets `bounds[r * stride + c]` and the next, both left
/// out. The first bound of a text is -1, which wraps.
struct CellTable {
  std::string_view text;
  const std::uint32_t* bounds = nullptr;
  std::size_t stride = 0;
  std::size_t rows = 0;
  /// In each row.
  std::size_t cells = 0;
  /// 1 if a CR stands before each row's last bound.
  std::uint32_t return_bytes = 0;
  bool is_utf8 = false;
  /// Some cell may have a backslash, and that may be an escape.
  bool has_backslashes = false;
  /// A cell that starts with a quote ends with one.
  bool has_tight_quotes = false;
  /// A quoted cell has no other quote.
  bool has_plain_quotes = false;
  bool has_quotes = true;
  /// A cell may start or end with a blank.
  bool has_padding = true;
  /// Each cell has to be read by the syntax's own rules.
  bool is_unusual = false;

  [[nodiscard]] CellSpans spans(std::size_t column) const noexcept {
    return {text.data(), bounds + column, stride, rows, column + 1 == cells ? return_bytes : 0};
  }
  [[nodiscard]] std::string_view cell(std::size_t row, std::size_t column) const noexcept {
    return between(row, column, column + 1);
  }
  /// Without its line end.
  [[nodiscard]] std::string_view row_text(std::size_t row) const noexcept { return between(row, 0, cells); }
  [[nodiscard]] std::string_view between(std::size_t row, std::size_t first, std::size_t last) const noexcept {
    const std::uint32_t begin = bounds[(row * stride) + first] + 1;
    return {text.data() + begin, bounds[(row * stride) + last] - (last == cells ? return_bytes : 0) - begin};
  }
};

/// What the columns of one `CellTable::text` share.
struct ChunkNotes {
  /// Keeps the text of cells that had doubled quotes or escapes.
  Bytes unescaped;
  /// Only where the input's keys leave the mark open.
  DecimalMarks marks;
};

/// Converts the cells of one field. Owned by one decoder.
class CsvColumn {
 public:
  CsvColumn(const InputPlan& input, std::size_t field, std::size_t column, CsvSyntax syntax, const ValueParser& parser,
            const VectorCells* vectors);

  /// Writes the filler's next values, and rejects the rows whose cell is bad.
  void convert(const CellTable& table, BatchFiller& filler, ChunkNotes& notes);

 private:
  /// The cells without their quotes.
  [[nodiscard]] CellSpans unquote(const CellSpans& cells);
  /// Lists the rows of the strings that say more than their `texts` do.
  void find_odd_texts(const CellTable& table, const CellSpans& texts);
  /// The quick paths read one decimal mark, and do not say whether they met it.
  void note_quick_mark(const CellTable& table, const Column& values, DecimalMarks& marks) const noexcept;
  void convert_rare(const CellTable& table, std::size_t row, BatchFiller& filler, ChunkNotes& notes);

  const std::string& name_;
  std::size_t field_;
  std::size_t column_;
  CsvSyntax syntax_;
  /// `escape` is not set.
  bool doubts_escapes_;
  bool ignores_errors_;
  /// An empty cell is an empty string.
  bool keeps_empty_text_;
  const ValueParser& parser_;
  QuickReader quick_;
  /// Some cell that is no string has had quotes.
  bool is_quoted_ = false;
  std::vector<std::uint32_t> unquoted_;
  std::vector<std::uint32_t> odd_rows_;
};

/// Whether a cell has no value. An empty cell is an empty string if it is quoted, or in a SQL table.
[[nodiscard]] inline bool means_null(CsvCell cell, FieldType type, const ValueParser& parser) noexcept {
  const std::string_view text = type.type == Type::string ? cell.text : trimmed(cell.text);
  const bool may_be_empty = type.type == Type::string && (cell.is_quoted || parser.is_sql());
  return cell.is_null || (text.empty() && !may_be_empty) || parser.spells_null(text);
}

}  // namespace weir
