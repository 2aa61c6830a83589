#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weir {

struct CodePoint {
  /// If it is not valid: the first byte.
  char32_t value = 0;
  std::size_t size = 1;
  bool is_valid = false;
};

/// Decodes the start of UTF-8 text that is not empty. Overlong forms and surrogates are not valid.
[[nodiscard]] constexpr CodePoint first_code_point(std::string_view text) noexcept {
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) return {lead, 1, true};
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return {lead};
  char32_t value = lead & (0x7FU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) return {lead};
    value = (value << 6U) | static_cast<char32_t>(next & 0x3F);
  }
  constexpr std::array<char32_t, 5> lowest{0, 0, 0x80, 0x800, 0x10000};
  if (value < lowest[size] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF)) return {lead};
  return {value, size, true};
}

}  // namespace weir
