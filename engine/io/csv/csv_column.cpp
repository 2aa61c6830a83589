#include "io/csv/csv_column.hpp"

#include <algorithm>
#include <functional>

#include "io/csv/csv_escapes.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

/// Whether a cell is its own text: not empty, not quoted, and with no blank at either end.
[[gnu::always_inline]] inline bool is_bare(const char* cell, std::size_t size) noexcept {
  static_assert(' ' < '"' && '\t' < ' ');
  return size > 0 && static_cast<unsigned char>(cell[0]) > '"' && static_cast<unsigned char>(cell[size - 1]) > ' ';
}

}  // namespace

CsvColumn::CsvColumn(const InputPlan& input, std::size_t field, std::size_t column, CsvSyntax syntax,
                     const ValueParser& parser, NumberConverter convert_numbers)
    : name_(input.fields[field].name),
      field_(field),
      column_(column),
      syntax_(syntax),
      doubts_escapes_(!input.file.escape),
      parser_(parser),
      quick_(parser, input.fields[field].type, input.own_unit(field)),
      convert_numbers_(convert_numbers) {
  const auto has_digit = [](const std::string& spelling) { return std::ranges::any_of(spelling, is_digit); };
  if (!quick_.places() || *quick_.places() > most_number_places ||
      std::ranges::any_of(parser.null_spellings(), has_digit)) {
    convert_numbers_ = nullptr;
  }
}

template <Type type, typename RowAt>
void CsvColumn::convert_rows(const CellTable& table, std::size_t count, RowAt row_at, BatchFiller& filler,
                             ChunkNotes& notes) const {
  // Copies, which the compiler can keep in registers across the stores of values.
  const QuickReader quick = quick_;
  const CellTable cells = table;
  const std::uint32_t cut = return_bytes(table);
  ColumnBuffer& out = filler.column(field_);
  const std::size_t first = filler.next_row();

  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t row = row_at(i);
    const std::uint32_t* const bounds = cells.bounds + column_ + (row * cells.stride);
    const std::uint32_t begin = bounds[0] + 1;
    const std::string_view cell(cells.text.data() + begin, bounds[1] - cut - begin);
    const bool is_quoted = *cell.data() == '"' && cells.has_plain_quotes;
    const std::string_view text = is_quoted ? std::string_view(cell.data() + 1, cell.size() - 2) : cell;
    if (!quick.has_null_spellings() || !quick.could_spell_null(text.size())) [[likely]] {
      if constexpr (type == Type::string) {
        if (cells.is_utf8 && (is_quoted || is_bare(text.data(), text.size()))) [[likely]] {
          out.texts()[first + row] = Text::of_padded(text);
          continue;
        }
      } else if (Value value; quick.try_read<type>(text.data(), text.size(), value)) [[likely]] {
        out.set(first + row, value);
        continue;
      }
    }
    convert_rare(table, row, cell, filler, notes);
  }
}

template <Type type>
void CsvColumn::convert_as(const CellTable& table, BatchFiller& filler, ChunkNotes& notes) {
  if constexpr (type == Type::integer || type == Type::decimal || type == Type::timestamp) {
    if (convert_numbers_ != nullptr) {
      if (declined_.size() < table.rows) declined_.resize(2 * table.rows);
      const NumberCells cells{table.text.data(),
                              table.bounds + column_,
                              table.stride,
                              table.rows,
                              return_bytes(table),
                              *quick_.places(),
                              type == Type::decimal ? quick_.decimal_mark() : '\0'};
      const std::size_t left =
          convert_numbers_(cells, filler.column(field_).words() + filler.next_row(), declined_.data());
      const auto declined_row = [rows = declined_.data()](std::size_t i) { return rows[i]; };
      return convert_rows<type>(table, left, declined_row, filler, notes);
    }
  }
  convert_rows<type>(table, table.rows, std::identity(), filler, notes);
}

void CsvColumn::note_quick_mark(const CellTable& table, const Column& values, DecimalMarks& marks) const noexcept {
  if (!parser_.number_style().allows_comma) return;
  const char mark = quick_.decimal_mark();
  for (std::size_t row = 0; row < table.rows && !marks[mark]; ++row) {
    const std::string_view cell = table.cell(row, column_);
    marks[mark] = !values.is_null(row) && std::ranges::find(cell, mark) != cell.end();
  }
}

void CsvColumn::convert_with_backslashes(const CellTable& table, BatchFiller& filler, ChunkNotes& notes) const {
  for (std::size_t row = 0; row < table.rows; ++row) {
    const std::string_view cell = table.cell(row, column_);
    if (cell.find('\\') != std::string_view::npos) {
      convert_rare(table, row, cell, filler, notes);
    } else {
      convert_rows<Type::string>(table, 1, [row](std::size_t /*i*/) { return row; }, filler, notes);
    }
  }
}

void CsvColumn::take_bare_strings(const CellTable& table, ColumnBuffer& out, std::size_t first) const noexcept {
  const char* const text = table.text.data();
  const std::size_t stride = table.stride;
  const std::uint32_t* bounds = table.bounds + column_;
  for (std::size_t row = first; row < first + table.rows; ++row) {
    const std::uint32_t begin = bounds[0] + 1;
    if (begin == bounds[1]) {
      out.set_null(row);
    } else {
      out.texts()[row] = Text::of_padded({text + begin, bounds[1] - begin});
    }
    bounds += stride;
  }
}

void CsvColumn::convert(const CellTable& table, BatchFiller& filler, ChunkNotes& notes) {
  switch (quick_.type().type) {
    case Type::string:
      if (table.has_backslashes) return convert_with_backslashes(table, filler, notes);
      if (table.is_bare && !quick_.has_null_spellings())
        return take_bare_strings(table, filler.column(field_), filler.next_row());
      return convert_as<Type::string>(table, filler, notes);
    case Type::integer: return convert_as<Type::integer>(table, filler, notes);
    case Type::floating:
      convert_as<Type::floating>(table, filler, notes);
      return note_quick_mark(table, filler.column(field_).view(filler.next_row()), notes.marks);
    case Type::decimal:
      convert_as<Type::decimal>(table, filler, notes);
      return note_quick_mark(table, filler.column(field_).view(filler.next_row()), notes.marks);
    case Type::boolean: return convert_as<Type::boolean>(table, filler, notes);
    case Type::timestamp: return convert_as<Type::timestamp>(table, filler, notes);
    case Type::null: break;
  }
}

[[gnu::noinline]] void CsvColumn::convert_rare(const CellTable& table, std::size_t row, std::string_view cell,
                                               BatchFiller& filler, ChunkNotes& notes) const {
  Value value;
  read_rare(table, row, cell, filler, notes, value);
  filler.column(field_).set(filler.next_row() + row, value);
}

void CsvColumn::read_rare(const CellTable& table, std::size_t row, std::string_view cell, BatchFiller& filler,
                          ChunkNotes& notes, Value& value) const {
  if (cell.empty()) return;
  // All the room at once, so that earlier values stay in place.
  if (notes.unescaped.empty()) static_cast<void>(notes.unescaped.room(table.text.size()));
  const CsvCell content = read_cell_text(cell, notes.unescaped, syntax_);
  const FieldType type = quick_.type();
  if (means_null(content, type, parser_)) return;
  const auto reject = [&](const std::string& reason) {
    filler.reject(filler.next_lines()[row], name_ + ": " + reason, table.row_text(row));
  };
  if (doubts_escapes_ && table.has_backslashes && looks_escaped(content, syntax_.separator)) {
    return reject(quoted_excerpt(content.text) + (content.text == "\\N" ? " may mean null: " : " may hold escapes: ") +
                  std::string(escape_advice));
  }
  if (type.type == Type::string && table.is_utf8) {
    value = content.text;
    return;
  }
  if (content.text.size() != cell.size() && quick_.try_read_any(content.text, value)) return;
  const Flaw flaw = parser_.parse(content.text, type, value, quick_.unit());
  if (flaw != Flaw::none) return reject(parser_.explain(flaw, content.text, type));
  const bool is_number = type.type == Type::integer || type.type == Type::decimal || type.type == Type::floating;
  if (!is_number || !parser_.number_style().allows_comma) return;
  if (const std::size_t mark = cell.find_first_of(".,"); mark != std::string_view::npos) notes.marks[cell[mark]] = true;
}

}  // namespace weir
