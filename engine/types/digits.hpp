#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "types/numbers.hpp"

// Numbers as text, eight digits at a time. Each call may touch `max_scalar_chars` bytes, and returns the text's end.

namespace weir {
namespace digits_detail {

inline constexpr std::uint64_t group = 100'000'000;
inline constexpr std::uint64_t ascii_zeros = 0x3030'3030'3030'3030;

/// The digits of each number below 10^4, one to a byte, the first in the lowest.
extern const std::array<std::uint32_t, 10'000> four_digits;

/// The same for a number below 10^8. Two loads take half the time of computing them.
[[nodiscard]] inline std::uint64_t spread(std::uint64_t number) noexcept {
  const auto small = static_cast<std::uint32_t>(number);
  return four_digits[small / 10'000] | (std::uint64_t{four_digits[small % 10'000]} << 32U);
}

/// How many leading zeros to leave out, so that at least `least` digits (1 to 8) remain.
[[nodiscard]] constexpr unsigned spare_zeros(std::uint64_t digits, unsigned least) noexcept {
  return static_cast<unsigned>(std::countr_zero(digits | (std::uint64_t{1} << (64 - (8 * least))))) / 8;
}

[[gnu::always_inline]] inline char* write_group(char* to, std::uint64_t number, unsigned least) noexcept {
  const std::uint64_t digits = spread(number);
  const unsigned spare = spare_zeros(digits, least);
  return store(to, (digits | ascii_zeros) >> (8 * spare)) - spare;
}

}  // namespace digits_detail

/// With zeros in front, up to `least` digits: 1 to 20.
[[gnu::always_inline]] inline char* write_digits(char* to, std::uint64_t number, unsigned least = 1) noexcept {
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

/// For any units and scale, and slower than the others.
char* write_wide_decimal(char* to, Int128 units, unsigned scale) noexcept;

/// `write_digits` with a point before the last `scale` digits. `least` is above `scale`.
inline char* write_fixed_point(char* to, std::uint64_t units, unsigned scale, unsigned least) noexcept {
  using namespace digits_detail;
  if (scale == 0) return write_digits(to, units, least);
  if (units < group && least <= 8) {
    char* point = write_group(to, units, least) - scale;
    store(point + 1, (spread(units) | ascii_zeros) >> (64 - (8 * scale)));
    return store(point, '.') + scale;
  }
  if (scale >= powers_of_ten.size()) return write_wide_decimal(to, units, scale);
  const auto one = static_cast<std::uint64_t>(powers_of_ten[scale]);
  return write_digits(store(write_digits(to, units / one, least - scale), '.'), units % one, scale);
}

/// An int has scale 0.
[[gnu::always_inline]] inline char* write_decimal(char* to, std::int64_t units, unsigned scale) noexcept {
  auto magnitude = static_cast<std::uint64_t>(units);
  if (units < 0) {
    *to++ = '-';
    magnitude = 0 - magnitude;
  }
  return scale == 0 ? write_digits(to, magnitude) : write_fixed_point(to, magnitude, scale, scale + 1);
}

}  // namespace weir
