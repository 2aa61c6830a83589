#include "io/csv/csv_column.hpp"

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
      ignores_errors_(ignores_errors(input)),
      keeps_empty_text_(input.sql && input.fields[field].type.type == Type::string && !parser.spells_null("")),
      parser_(parser),
      quick_(parser, input.fields[field].type, input.own_unit(field), vectors) {}

CellSpans CsvColumn::unquote(const CellSpans& cells) {
  if (unquoted_.size() < 2 * cells.rows) unquoted_.resize(4 * cells.rows);
  // A copy, which the compiler can keep in registers across the stores.
  const CellSpans from = cells;
  const std::uint32_t* bounds = from.bounds;
  for (std::uint32_t *to = unquoted_.data(), *end = to + (2 * from.rows); to != end; to += 2, bounds += from.stride) {
    const std::uint32_t before = bounds[0];
    const std::uint32_t behind = bounds[1] - from.return_bytes;
    // An empty string keeps its quotes, since an empty cell is null.
    const unsigned quotes = unsigned{from.text[before + 1] == '"'} & unsigned{behind - before > 3};
    to[0] = before + quotes;
    to[1] = behind - quotes;
  }
  return {from.text, unquoted_.data(), 2, from.rows};
}

void CsvColumn::find_odd_texts(const CellTable& table, const CellSpans& texts) {
  const auto find = [this, cells = texts](auto is_odd) {
    odd_rows_.resize(cells.rows);
    std::uint32_t* odd = odd_rows_.data();
    for (std::uint32_t row = 0; row < cells.rows; ++row) {
      if (is_odd(cells[row])) [[unlikely]]
        *odd++ = row;
    }
    odd_rows_.resize(static_cast<std::size_t>(odd - odd_rows_.data()));
  };
  if (table.has_padding || table.has_backslashes) {
    find([](std::string_view text) {
      return !text.empty() &&
             (is_blank(text.front()) || is_blank(text.back()) || holds_padded(text, '"') || holds_padded(text, '\\'));
    });
  } else if (table.has_quotes && !table.has_plain_quotes) {
    find([](std::string_view text) { return holds_padded(text, '"'); });
  } else if (table.has_quotes) {
    find([](std::string_view text) { return *text.data() == '"'; });
  }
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
  if (column_ >= table.cells) {
    for (std::size_t row = 0; row < table.rows; ++row) filler.column(field_).set_null(filler.next_row() + row);
    return;
  }
  if (table.is_unusual || (type == Type::string && !table.is_utf8)) {
    for (std::size_t row = 0; row < table.rows; ++row) convert_rare(table, row, filler, notes);
    return;
  }
  odd_rows_.clear();
  CellSpans cells = table.spans(column_);
  if (table.has_quotes && table.has_tight_quotes && (type == Type::string || is_quoted_)) cells = unquote(cells);
  if (type == Type::string) find_odd_texts(table, cells);
  ColumnBuffer& out = filler.column(field_);
  for (const std::size_t row : quick_.read(cells, out, filler.next_row())) convert_rare(table, row, filler, notes);
  for (const std::size_t row : odd_rows_) convert_rare(table, row, filler, notes);
  if (keeps_empty_text_ && out.view(filler.next_row()).nulls != nullptr) {
    for (std::size_t row = 0; row < table.rows; ++row) {
      if (cells[row].empty()) out.set(filler.next_row() + row, std::string_view(""));
    }
  }
  if (type == Type::floating || type == Type::decimal) note_quick_mark(table, out.view(filler.next_row()), notes.marks);
}

void CsvColumn::convert_rare(const CellTable& table, std::size_t row, BatchFiller& filler, ChunkNotes& notes) {
  const FieldType type = quick_.type();
  const auto set = [&](const Value& value) { filler.column(field_).set(filler.next_row() + row, value); };
  const auto reject = [&](const std::string& reason) {
    set({});
    if (ignores_errors_) return filler.note_nulled(filler.next_lines()[row], name_ + ": " + reason);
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
  if (!is_number(type) || !parser_.number_style().allows_comma) return;
  if (const std::size_t mark = cell.find_first_of(".,"); mark != std::string_view::npos) notes.marks[cell[mark]] = true;
}

}  // namespace weir
