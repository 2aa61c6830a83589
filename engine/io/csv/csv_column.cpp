#include "io/csv/csv_column.hpp"

#include <algorithm>

#include "io/csv/csv_escapes.hpp"
#include "types/lanes.hpp"
#include "types/utf8.hpp"

namespace weir {

CsvColumn::CsvColumn(const InputPlan& input, std::size_t field, std::size_t column, CsvSyntax syntax,
                     const ValueParser& parser, const VectorCells* vectors)
    : name_(input.fields[field].name),
      field_(field),
      column_(column),
      syntax_(syntax),
      doubts_escapes_(!input.file.escape),
      parser_(parser),
      quick_(parser, input.fields[field].type, input.own_unit(field), vectors) {}

template <bool is_text>
CellSpans CsvColumn::unwrap(const CellTable& table) {
  if (unwrapped_.size() < 2 * table.rows) unwrapped_.resize(4 * table.rows);
  // Copies, which the compiler can keep in registers across the stores.
  const CellSpans cells = table.spans(column_);
  const unsigned strips = table.has_tight_quotes ? 1 : 0;
  const bool seeks_quotes = !table.has_plain_quotes;
  const bool seeks_backslashes = table.has_backslashes;
  std::uint32_t* bounds = unwrapped_.data();
  for (std::uint32_t row = 0; row < cells.rows; ++row, bounds += 2) {
    const std::string_view cell = cells[row];
    const unsigned quotes = *cell.data() == '"' ? strips : 0;
    const std::string_view text(cell.data() + quotes, cell.size() - (std::size_t{2} * quotes));
    bounds[0] = static_cast<std::uint32_t>(text.data() - cells.text - 1);
    bounds[1] = static_cast<std::uint32_t>(text.data() - cells.text + text.size());
    if constexpr (is_text) {
      const auto edge = std::min<std::uint8_t>(*cell.data(), cell.data()[cell.size() - (cell.empty() ? 0 : 1)]);
      const bool has_odd_edge = (unsigned{edge <= ' '} | unsigned{text.empty()}) > unsigned{cell.empty()};
      if (has_odd_edge || (seeks_quotes && holds_padded(text, '"')) || (seeks_backslashes && holds_padded(text, '\\')))
          [[unlikely]] {
        odd_rows_.push_back(std::uint32_t{row});
      }
    }
  }
  return {cells.text, unwrapped_.data(), 2, cells.rows};
}

void CsvColumn::note_quick_mark(const CellTable& table, const Column& values, DecimalMarks& marks) const noexcept {
  if (!parser_.number_style().allows_comma) return;
  const char mark = quick_.decimal_mark();
  for (std::size_t row = 0; row < table.rows && !marks[mark]; ++row) {
    marks[mark] = holds_padded(table.cell(row, column_), mark) && !values.is_null(row);
  }
}

void CsvColumn::convert(const CellTable& table, BatchFiller& filler, ChunkNotes& notes) {
  const Type type = quick_.type().type;
  if (type == Type::string && !table.is_utf8) {
    for (std::size_t row = 0; row < table.rows; ++row) convert_rare(table, row, filler, notes);
    return;
  }
  odd_rows_.clear();
  CellSpans cells = table.spans(column_);
  if (type == Type::string && (!table.is_bare || table.has_backslashes)) cells = unwrap<true>(table);
  if (type != Type::string && is_quoted_) cells = unwrap<false>(table);
  ColumnBuffer& out = filler.column(field_);
  for (const std::size_t row : quick_.read(cells, out, filler.next_row())) convert_rare(table, row, filler, notes);
  for (const std::size_t row : odd_rows_) convert_rare(table, row, filler, notes);
  if (type == Type::floating || type == Type::decimal) note_quick_mark(table, out.view(filler.next_row()), notes.marks);
}

void CsvColumn::convert_rare(const CellTable& table, std::size_t row, BatchFiller& filler, ChunkNotes& notes) {
  const FieldType type = quick_.type();
  const auto set = [&](const Value& value) { filler.column(field_).set(filler.next_row() + row, value); };
  const auto reject = [&](const std::string& reason) {
    set({});
    filler.reject(filler.next_lines()[row], name_ + ": " + reason, table.row_text(row));
  };
  // All the room at once, so that earlier values stay in place. No cell comes here more than twice.
  if (notes.unescaped.empty()) static_cast<void>(notes.unescaped.room(2 * table.text.size()));
  const std::string_view cell = table.cell(row, column_);
  const CsvCell content = read_cell_text(cell, notes.unescaped, syntax_);
  if (means_null(content, type, parser_)) return set({});
  if (doubts_escapes_ && table.has_backslashes && looks_escaped(content, syntax_.separator)) {
    return reject(quoted_excerpt(content.text) + (content.text == "\\N" ? " may mean null: " : " may hold escapes: ") +
                  std::string(escape_advice));
  }
  if (type.type == Type::string && table.is_utf8) return set(content.text);
  is_quoted_ |= content.is_quoted;
  Value value;
  if (content.text.size() != cell.size() && quick_.try_read(content.text, value)) return set(value);
  Int128 wide = 0;
  const Flaw flaw = parser_.parse(content.text, type, value, quick_.unit(), &wide);
  if (flaw != Flaw::none) return reject(parser_.explain(flaw, content.text, type));
  set(value);
  const bool is_number = type.type == Type::integer || type.type == Type::decimal || type.type == Type::floating;
  if (!is_number || !parser_.number_style().allows_comma) return;
  if (const std::size_t mark = cell.find_first_of(".,"); mark != std::string_view::npos) notes.marks[cell[mark]] = true;
}

}  // namespace weir
