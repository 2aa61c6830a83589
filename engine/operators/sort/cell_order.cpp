#include "operators/sort/cell_order.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "state/key.hpp"
#include "types/cell.hpp"

namespace weir {
namespace {

/// Grows with the value of a cell that is not null. Long texts and wide decimals that differ may have the same.
std::uint64_t ascending_word(const char* cell, Type type) noexcept {
  constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;
  const std::string_view bytes = cell_text(cell);
  if (type == Type::string) return __builtin_bswap64(WordPair::of(bytes.data(), std::min(bytes.size(), 8UL)).head);
  if (bytes.size() > sizeof(std::int64_t)) return load<std::int8_t>(&bytes.back()) < 0 ? 0 : ~std::uint64_t{0};
  const auto bits = static_cast<std::uint64_t>(cell_number(cell));
  if (type != Type::floating) return bits ^ sign_bit;
  // The two zeros are equal, and NaN is above all numbers.
  if (std::isnan(std::bit_cast<double>(bits))) return ~std::uint64_t{0};
  return bits > sign_bit ? ~bits : bits | sign_bit;
}

Int128 units_in_cell(const char* cell, FieldType type) noexcept {
  return cell_text(cell).size() > sizeof(std::int64_t) ? read_cell(cell, type).raw_units() : cell_number(cell);
}

template <typename Number>
int compare_numbers(Number left, Number right) noexcept {
  return (left > right ? 1 : 0) - (left < right ? 1 : 0);
}

int compare_cells(const char* left, const char* right, FieldType type) noexcept {
  if (type.type == Type::string) return compare_numbers(cell_text(left).compare(cell_text(right)), 0);
  if (type.type == Type::decimal) return compare_numbers(units_in_cell(left, type), units_in_cell(right, type));
  return compare_numbers(ascending_word(left, type.type), ascending_word(right, type.type));
}

}  // namespace

CellOrder::CellOrder(std::span<const FieldType> columns, std::span<const SortKey> order,
                     std::span<const SortKey> tie_breaks) {
  for (const SortKey& key : order) order_.push_back({key, columns[key.column]});
  for (const SortKey& key : tie_breaks) tie_breaks_.push_back({key, columns[key.column]});
}

std::uint64_t CellOrder::prefix_of(const Key& key, const char* row) noexcept {
  const char* cell = skip_cells(row, key.column);
  if (is_null_cell(cell)) return key.nulls_first ? 0 : ~std::uint64_t{0};
  const std::uint64_t word = ascending_word(cell, key.type.type);
  return key.descending ? ~word : word;
}

int CellOrder::compare(std::span<const Key> keys, const char* left, const char* right) noexcept {
  for (const Key& key : keys) {
    const char* first = skip_cells(left, key.column);
    const char* second = skip_cells(right, key.column);
    if (is_null_cell(first) != is_null_cell(second)) return is_null_cell(first) == key.nulls_first ? -1 : 1;
    const int order = is_null_cell(first) ? 0 : compare_cells(first, second, key.type);
    if (order != 0) return key.descending ? -order : order;
  }
  return 0;
}

bool CellOrder::comes_before(std::string_view left, std::string_view right) const noexcept {
  int order = compare(order_, left.data(), right.data());
  if (order == 0) order = compare(tie_breaks_, left.data(), right.data());
  return order == 0 ? left < right : order < 0;
}

}  // namespace weir
