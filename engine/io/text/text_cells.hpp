#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <weir/value.hpp>

#include "types/cell.hpp"
#include "types/digits.hpp"
#include "types/format.hpp"

// What the CSV and JSON encoders share.
#include "vector/column.hpp"

namespace weir {

inline constexpr std::uint64_t each_byte = 0x0101'0101'0101'0101;

// A result's top bits say whether any byte of the word is such a one. Its other bits mean nothing.
[[nodiscard]] constexpr std::uint64_t bytes_below(std::uint64_t word, char limit) noexcept {
  return (word - (each_byte * static_cast<std::uint8_t>(limit))) & ~word;
}
[[nodiscard]] constexpr std::uint64_t bytes_equal(std::uint64_t word, char letter) noexcept {
  return bytes_below(word ^ (each_byte * static_cast<std::uint8_t>(letter)), 1);
}

/// Whether `find`, made of the two functions above, finds any byte of a text that is not empty. Reads only the text.
template <typename Find>
[[nodiscard, gnu::always_inline]] inline bool has_byte(std::string_view text, Find find) noexcept {
  const char* bytes = text.data();
  const std::size_t size = text.size();
  std::uint64_t found = 0;
  if (size >= 8) {
    for (std::size_t at = 0; at + 8 < size; at += 8) found |= find(load<std::uint64_t>(bytes + at));
    found |= find(load<std::uint64_t>(bytes + size - 8));
  } else if (size >= 4) {
    found = find(load<std::uint32_t>(bytes) | (std::uint64_t{load<std::uint32_t>(bytes + size - 4)} << 32U));
  } else {
    const auto byte = [bytes](std::size_t at) { return std::uint64_t{load<std::uint8_t>(bytes + at)}; };
    found = find(((byte(0) * each_byte) << 16U) | (byte(size / 2) << 8U) | byte(size - 1));
  }
  return (found & (each_byte << 7U)) != 0;
}

/// `write_scalar`, with the common types inline.
[[gnu::always_inline]] inline char* write_number(char* to, const Value& value) noexcept {
  const Type type = value.type();
  if (type != Type::integer && type != Type::decimal && type != Type::timestamp) return write_scalar(to, value);
  if (value.is_wide()) return write_scalar(to, value);
  return write_decimal(to, value.raw_bits(), type == Type::decimal ? value.scale() : 0);
}

/// The text of all the string columns of a batch, so that an encoder can make room once.
[[nodiscard]] inline std::size_t text_bytes(Columns columns, RowNumbers rows) noexcept {
  std::size_t bytes = 0;
  for (const Column& column : columns) {
    if (column.is_text()) each_row(rows, [&](std::size_t row) { bytes += column.texts()[row].view().size(); });
  }
  return bytes;
}

}  // namespace weir
