#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "value/numbers.hpp"

// Numbers as text, eight digits at a time. Each call may touch `max_scalar_chars` bytes, and returns the text's end.

namespace weir {
namespace digits_detail {

inline constexpr std::uint64_t group = 100'000'000;
inline constexpr std::uint64_t ascii_zeros = 0x3030'3030'3030'3030;

/// The digits of a number below 10^8, one to a byte, the first in the lowest. Each step halves every lane by
/// multiplying with a reciprocal that is exact over the lane's range.
[[nodiscard]] constexpr std::uint64_t spread(std::uint64_t number) noexcept {
  const std::uint64_t fours = (number / 10'000) | ((number % 10'000) << 32U);
  const std::uint64_t hundreds = ((fours * 10'486) >> 20U) & 0x0000'007F'0000'007F;
  const std::uint64_t twos = hundreds | ((fours - (hundreds * 100)) << 16U);
  const std::uint64_t tens = ((twos * 103) >> 10U) & 0x000F'000F'000F'000F;
  return tens | ((twos - (tens * 10)) << 8U);
}

/// How many leading zeros to leave out, so that at least `least` digits (1 to 8) remain.
[[nodiscard]] constexpr unsigned spare_zeros(std::uint64_t digits, unsigned least) noexcept {
  return static_cast<unsigned>(std::countr_zero(digits | (std::uint64_t{1} << (64 - (8 * least))))) / 8;
}

inline char* write_group(char* to, std::uint64_t number, unsigned least) noexcept {
  const std::uint64_t digits = spread(number);
  const unsigned spare = spare_zeros(digits, least);
  return store(to, (digits | ascii_zeros) >> (8 * spare)) - spare;
}

}  // namespace digits_detail

/// With zeros in front, up to `least` digits: 1 to 20.
inline char* write_digits(char* to, std::uint64_t number, unsigned least = 1) noexcept {
  using namespace digits_detail;
  if (number < group && least <= 8) return write_group(to, number, least);
  const std::uint64_t upper = number / group;
  if (upper < group && least <= 16) {
    to = write_group(to, upper, std::max(least, 9U) - 8);
  } else {
    to = write_group(to, upper / group, std::max(least, 17U) - 16);
    to = store(to, spread(upper % group) | ascii_zeros);
  }
  return store(to, spread(number % group) | ascii_zeros);
}

/// The same, with a point before the last `scale` digits. `least` is above `scale`.
inline char* write_fixed_point(char* to, std::uint64_t units, unsigned scale, unsigned least) noexcept {
  using namespace digits_detail;
  if (scale == 0) return write_digits(to, units, least);
  if (units < group && least <= 8) {
    char* point = write_group(to, units, least) - scale;
    store(point + 1, (spread(units) | ascii_zeros) >> (64 - (8 * scale)));
    return store(point, '.') + scale;
  }
  const auto one = static_cast<std::uint64_t>(powers_of_ten[scale]);
  return write_digits(store(write_digits(to, units / one, least - scale), '.'), units % one, scale);
}

/// An int has scale 0.
inline char* write_decimal(char* to, std::int64_t units, unsigned scale) noexcept {
  auto magnitude = static_cast<std::uint64_t>(units);
  if (units < 0) {
    *to++ = '-';
    magnitude = 0 - magnitude;
  }
  return write_fixed_point(to, magnitude, scale, scale + 1);
}

}  // namespace weir
