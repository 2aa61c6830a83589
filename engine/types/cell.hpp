#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <weir/value.hpp>

#include "types/bytes.hpp"
#include "types/numbers.hpp"

// The row codec. A row is a run of cells, and a cell is one size byte and that many bytes: a string's text, or the
// fewest little-endian bytes that hold a number with its sign. Size 254 is null; 255 is followed by a 32-bit size.
// A number takes up to 8 bytes, and a wide decimal 9 to 16.
// A value has one encoding only, so a run of cells is also a canonical key.
//
// Numbers are read and written eight bytes at a time: every buffer of cells has `cell_padding` bytes behind it.

namespace weir {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t cell_padding = 8;
inline constexpr std::uint8_t null_cell = 254;
inline constexpr std::uint8_t long_cell = 255;
/// The most that a cell takes beyond its text.
inline constexpr std::size_t cell_overhead = 9;

/// A memcpy that stays inline for the short strings that most fields are.
[[gnu::always_inline]] inline char* copy_bytes(char* to, const char* from, std::size_t size) noexcept {
  if (size > 16) {
    std::memcpy(to, from, size);
  } else if (size >= 8) {
    store(to, load<std::uint64_t>(from));
    store(to + size - 8, load<std::uint64_t>(from + size - 8));
  } else if (size >= 4) {
    store(to, load<std::uint32_t>(from));
    store(to + size - 4, load<std::uint32_t>(from + size - 4));
  } else if (size > 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
  return to + size;
}

inline constexpr std::size_t wide_copy_bytes = 32;

/// Copies at least `wide_copy_bytes`, for which both sides have room. That spares short rows a branch on their size.
inline char* copy_wide(char* to, std::string_view from) noexcept {
  std::memcpy(to, from.data(), wide_copy_bytes);
  if (from.size() > wide_copy_bytes) std::memcpy(to, from.data(), from.size());
  return to + from.size();
}

[[nodiscard]] inline std::size_t number_bytes(std::int64_t number) noexcept {
  const auto magnitude = static_cast<std::uint64_t>(number ^ (number >> 63));
  // Counted from the other end, since a search for the highest bit is slow on AMD's processors.
  return 8 - (static_cast<std::size_t>(std::countr_zero(__builtin_bswap64((magnitude * 2) + 1))) / 8);
}

inline char* write_number_cell(char* to, std::int64_t number) noexcept {
  const std::size_t size = number_bytes(number);
  *to = static_cast<char>(size);
  store(to + 1, number);
  return to + 1 + size;
}

inline char* write_cell_size(char* to, std::size_t size) noexcept {
  if (size < null_cell) [[likely]] {
    return store(to, static_cast<std::uint8_t>(size));
  }
  return store(store(to, long_cell), static_cast<std::uint32_t>(size));
}

[[gnu::always_inline]] inline char* write_text_cell(char* to, std::string_view text) noexcept {
  return copy_bytes(write_cell_size(to, text.size()), text.data(), text.size());
}

[[gnu::always_inline]] inline char* write_cell(char* to, const Value& value) noexcept {
  if (value.type() == Type::string || !value.raw_text().empty()) return write_text_cell(to, value.raw_text());
  return value.is_null() ? store(to, null_cell) : write_number_cell(to, value.raw_bits());
}

/// No less than the bytes that `write_cell` takes.
[[nodiscard]] inline std::size_t cell_bound(const Value& value) noexcept {
  return cell_overhead + value.raw_text().size();
}

inline void append_cell(Bytes& to, const Value& value) { to.commit(write_cell(to.room(cell_bound(value)), value)); }

[[nodiscard]] inline bool is_null_cell(const char* cell) noexcept { return load<std::uint8_t>(cell) == null_cell; }

/// The bytes of a cell after its size. Null has none.
[[nodiscard]] inline std::string_view cell_text(const char* cell) noexcept {
  const auto size = load<std::uint8_t>(cell);
  if (size < null_cell) [[likely]] {
    return {cell + 1, size};
  }
  if (size == null_cell) return {cell + 1, cell + 1};
  return {cell + 5, load<std::uint32_t>(cell + 1)};
}

[[nodiscard]] inline const char* skip_cell(const char* cell) noexcept {
  const std::size_t size = load<std::uint8_t>(cell);
  if (size < null_cell) [[likely]] {
    return cell + 1 + size;
  }
  return size == null_cell ? cell + 1 : cell + 5 + load<std::uint32_t>(cell + 1);
}

[[nodiscard]] inline const char* skip_cells(const char* cell, std::size_t count) noexcept {
  for (; count > 0; --count) cell = skip_cell(cell);
  return cell;
}

/// The first `count` cells of a row, whole.
[[nodiscard]] inline std::string_view leading_cells(const char* row, std::size_t count) noexcept {
  if (count == 1) [[likely]] {
    return {row, skip_cell(row)};
  }
  return {row, skip_cells(row, count)};
}

/// The cell is neither null nor wide.
[[nodiscard]] inline std::int64_t cell_number(const char* cell) noexcept {
  const unsigned spare_bits = 64U - (8U * load<std::uint8_t>(cell));
  return static_cast<std::int64_t>(load<std::uint64_t>(cell + 1) << spare_bits) >> spare_bits;
}

[[nodiscard]] inline Value read_cell(const char* cell, FieldType type) noexcept {
  if (is_null_cell(cell)) return {};
  const bool points = type.type == Type::string || load<std::uint8_t>(cell) > sizeof(std::int64_t);
  return points ? Value::from_text(type, cell_text(cell)) : Value::from_bits(type, cell_number(cell));
}

/// Reads one cell for each field, and returns the end of the row.
inline const char* read_row(const char* row, std::span<const Field> fields, Value* values) noexcept {
  for (const Field& field : fields) {
    *values++ = read_cell(row, field.type);
    row = skip_cell(row);
  }
  return row;
}

}  // namespace weir
