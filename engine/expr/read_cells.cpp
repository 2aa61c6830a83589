#include <bit>

#include "expr/kernels.hpp"
#include "types/multiversion.hpp"
#include "vector/row_reference.hpp"

namespace weir {
namespace {

/// `find` gives a row's cell, with sixteen readable bytes from its start. No branch depends on whether it is null.
template <typename Find>
[[gnu::always_inline]] inline void read_found_cells(RowNumbers rows, ColumnBuffer& out, Find find) {
  bool has_others = false;  // Nulls or wide decimals, which a second pass sees to.
  if (out.type().type == Type::string) {
    Text* const texts = out.texts();
    each_row(rows, [&](std::size_t row) {
      const Text text = texts[row] = Text::of_padded_cell(find(row));
      has_others |= text.is_null();
    });
  } else {
    std::int64_t* const words = out.words();
    each_row(rows, [&](std::size_t row) {
      const char* cell = find(row);
      const unsigned size = load<std::uint8_t>(cell);
      const unsigned spare_bits = (0 - (8 * size)) % 64;
      const std::int64_t number = static_cast<std::int64_t>(load<std::uint64_t>(cell + 1) << spare_bits) >> spare_bits;
      words[row] = size == null_cell ? 0 : number;
      has_others |= size > sizeof(std::int64_t);
    });
  }
  if (!has_others) return;
  std::uint8_t* const nulls = out.nulls(rows.back() + 1);
  bool has_wides = false;
  for (const std::size_t row : rows) {
    const unsigned size = load<std::uint8_t>(find(row));
    nulls[row] = size == null_cell ? 1 : 0;
    has_wides |= size - 9 < 8;
  }
  if (!has_wides || out.type().type == Type::string) return;
  for (const std::size_t row : rows) out.set(row, read_cell(find(row), out.type()));
}

}  // namespace

WEIR_MULTIVERSION void read_cells(const Column& packed, std::size_t index, RowNumbers rows, ColumnBuffer& out) {
  if (packed.is_text()) {
    for (const std::size_t row : rows) {
      // A short row lies in its column, with nothing readable behind it.
      const std::array<Text, 2> padded{packed.texts()[row]};
      out.set(row, packed.is_null(row) ? Value()
                                       : read_cell(skip_cells(first_cell_of(padded[0].view()), index), out.type()));
    }
    return;
  }
  const auto stored = [words = packed.words()](std::size_t row) { return std::bit_cast<const char*>(words[row]); };
  if (packed.nulls != nullptr) {
    static constexpr std::array<char, sizeof(Text)> padding{static_cast<char>(null_cell)};
    return read_found_cells(rows, out, [=](std::size_t row) {
      return stored(row) == nullptr ? padding.data() : skip_cells(stored(row), index);
    });
  }
  // Most cells that are read lie right behind a key of one cell.
  if (index == 1) return read_found_cells(rows, out, [=](std::size_t row) { return skip_cell(stored(row)); });
  read_found_cells(rows, out, [=](std::size_t row) { return skip_cells(stored(row), index); });
}

}  // namespace weir
