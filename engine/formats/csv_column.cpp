#include "formats/csv_column.hpp"

namespace weir {
namespace {

/// Whether a cell is its own text: not empty, not quoted, and with no blank at either end.
[[gnu::always_inline]] inline bool is_bare(const char* cell, std::size_t size) noexcept {
  static_assert(' ' < '"' && '\t' < ' ');
  return size > 0 && static_cast<unsigned char>(cell[0]) > '"' && static_cast<unsigned char>(cell[size - 1]) > ' ';
}

}  // namespace

template <Type type, bool has_null_spellings>
void CsvColumn::convert_as(const CellTable& table, BatchFiller& filler, Bytes& unescaped) const {
  // Copies, which the compiler can keep in registers across the stores of values.
  const QuickReader quick = quick_;
  const char* const text = table.text.data();
  const std::size_t stride = table.stride;
  const std::size_t rows = table.rows;
  const bool is_utf8 = table.is_utf8;
  const std::uint32_t return_bytes = column_ + 1 == table.cells ? table.return_bytes : 0;
  const std::uint32_t* bounds = table.bounds + column_;
  Value* const values = filler.next_values(field_);

  for (std::size_t row = 0; row < rows; ++row, bounds += stride) {
    const std::uint32_t begin = bounds[0] + 1;
    const std::size_t size = bounds[1] - return_bytes - begin;
    const char* const cell = text + begin;
    if (!has_null_spellings || !quick.could_spell_null(size)) [[likely]] {
      if constexpr (type == Type::string) {
        if (is_utf8 && is_bare(cell, size)) [[likely]] {
          values[row] = std::string_view(cell, size);
          continue;
        }
      } else if (quick.try_read<type>(cell, size, values[row])) [[likely]] {
        continue;
      }
    }
    convert_rare(table, row, {cell, size}, filler, unescaped);
  }
}

template <Type type>
void CsvColumn::convert_as(const CellTable& table, BatchFiller& filler, Bytes& unescaped) const {
  if (quick_.has_null_spellings()) return convert_as<type, true>(table, filler, unescaped);
  convert_as<type, false>(table, filler, unescaped);
}

void CsvColumn::convert(const CellTable& table, BatchFiller& filler, Bytes& unescaped) const {
  switch (quick_.type().type) {
    case Type::string: return convert_as<Type::string>(table, filler, unescaped);
    case Type::integer: return convert_as<Type::integer>(table, filler, unescaped);
    case Type::floating: return convert_as<Type::floating>(table, filler, unescaped);
    case Type::decimal: return convert_as<Type::decimal>(table, filler, unescaped);
    case Type::boolean: return convert_as<Type::boolean>(table, filler, unescaped);
    case Type::timestamp: return convert_as<Type::timestamp>(table, filler, unescaped);
    case Type::null: break;
  }
}

[[gnu::noinline]] void CsvColumn::convert_rare(const CellTable& table, std::size_t row, std::string_view cell,
                                               BatchFiller& filler, Bytes& unescaped) const {
  Value& value = filler.next_values(field_)[row];
  value = Value();
  if (cell.empty()) return;
  // All the room at once, so that earlier values stay in place.
  if (unescaped.empty()) static_cast<void>(unescaped.room(table.text.size()));
  const CsvCell content = read_cell_text(cell, unescaped);
  const FieldType type = quick_.type();
  if (means_null(content, type, parser_)) return;
  if (type.type == Type::string && table.is_utf8) {
    value = content.text;
    return;
  }
  if (content.text.size() != cell.size() && quick_.try_read_any(content.text, value)) return;
  const Flaw flaw = parser_.parse(content.text, type, value);
  if (flaw == Flaw::none) return;

  const std::uint32_t* bounds = table.bounds + (row * table.stride);
  const std::uint32_t begin = bounds[0] + 1;
  filler.reject(filler.next_lines()[row], name_ + ": " + parser_.explain(flaw, content.text, type),
                table.text.substr(begin, bounds[table.cells] - table.return_bytes - begin));
}

}  // namespace weir
