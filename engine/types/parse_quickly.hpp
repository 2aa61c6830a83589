#pragma once

#include <cstddef>
#include <cstdint>

#include "types/numbers.hpp"

// Reads the commonest spellings of numbers eight bytes at a time, so eight bytes behind the text must be readable.
// False means only that the text needs the full parser.

namespace weir {
namespace digits {

inline constexpr std::uint64_t each_byte = 0x0101010101010101U;

/// The first `size` (1 to 8) characters as the numbers 0 to 9, behind leading zeros.
[[nodiscard]] inline std::uint64_t word_of(const char* text, std::size_t size) noexcept {
  return (load<std::uint64_t>(text) ^ (each_byte * '0')) << (64 - (8 * size));
}

/// Not 0 if any byte is above 9.
[[nodiscard]] inline std::uint64_t strays(std::uint64_t word) noexcept {
  return ((word + (each_byte * 0x76)) | word) & (each_byte * 0x80);
}

/// Adds up neighbours: eight digits, four pairs, two fours, one number.
[[nodiscard]] inline std::uint64_t number_of(std::uint64_t word) noexcept {
  word = ((word * ((10U << 8U) + 1)) >> 8U) & 0x00FF00FF00FF00FFU;
  word = ((word * ((100U << 16U) + 1)) >> 16U) & 0x0000FFFF0000FFFFU;
  return (word * ((std::uint64_t{10000} << 32U) + 1)) >> 32U;
}

}  // namespace digits

/// One to 19 digits with no sign.
[[nodiscard, gnu::always_inline]] inline bool try_digits(const char* text, std::size_t size,
                                                         std::int64_t& number) noexcept {
  using namespace digits;
  constexpr std::uint64_t eight_places = 100'000'000;
  if (size - 1 < 8) {
    const std::uint64_t word = word_of(text, size);
    number = static_cast<std::int64_t>(number_of(word));
    return strays(word) == 0;
  }
  if (size - 1 >= 19) return false;
  const std::uint64_t low = word_of(text + size - 8, 8);
  if (size <= 16) {
    const std::uint64_t high = word_of(text, size - 8);
    number = static_cast<std::int64_t>((number_of(high) * eight_places) + number_of(low));
    return (strays(high) | strays(low)) == 0;
  }
  const std::uint64_t high = word_of(text, size - 16);
  const std::uint64_t middle = word_of(text + size - 16, 8);
  number = static_cast<std::int64_t>((((number_of(high) * eight_places) + number_of(middle)) * eight_places) +
                                     number_of(low));
  return (strays(high) | strays(middle) | strays(low)) == 0 && number >= 0;
}

[[nodiscard, gnu::always_inline]] inline bool try_int(const char* text, std::size_t size,
                                                      std::int64_t& number) noexcept {
  const std::size_t sign = *text == '-' ? 1 : 0;
  if (!try_digits(text + sign, size - sign, number)) return false;
  number = sign != 0 ? -number : number;
  return true;
}

/// Digits, `mark` and exactly `scale` (at least 1) more digits, with no sign.
[[nodiscard, gnu::always_inline]] inline bool try_full_decimal(const char* text, std::size_t size, unsigned scale,
                                                               char mark, std::int64_t& units) noexcept {
  using namespace digits;
  if (size < scale + 2 || text[size - scale - 1] != mark) return false;
  if (size <= 8) {
    // The digits before the mark move up one byte, over it.
    const std::uint64_t word = word_of(text, size);
    const std::uint64_t fraction = ~std::uint64_t{0} << (64 - (8 * scale));
    const std::uint64_t joined = (word & fraction) | ((word << 8U) & ~fraction);
    units = static_cast<std::int64_t>(number_of(joined));
    return strays(joined) == 0;
  }
  std::int64_t whole = 0;
  std::int64_t fraction = 0;
  if (size > 19 || !try_digits(text, size - scale - 1, whole) || !try_digits(text + size - scale, scale, fraction)) {
    return false;
  }
  units = (whole * powers_of_ten[scale]) + fraction;
  return true;
}

/// An optional minus, digits, and optionally `mark` and up to `scale` more.
[[nodiscard, gnu::always_inline]] inline bool try_decimal(const char* text, std::size_t size, unsigned scale, char mark,
                                                          std::int64_t& units) noexcept {
  if (scale > 0 && try_full_decimal(text, size, scale, mark, units)) [[likely]] {
    return true;
  }
  const std::size_t sign = size > 0 && *text == '-' ? 1 : 0;
  text += sign;
  size -= sign;
  unsigned places = scale;
  while (places > 0 && (size <= places || text[size - places - 1] != mark)) --places;
  if (!(places == 0 ? try_digits(text, size, units) : try_full_decimal(text, size, places, mark, units))) return false;
  return !__builtin_mul_overflow(sign != 0 ? -units : units, powers_of_ten[scale - places], &units);
}

}  // namespace weir
