#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <weir/value.hpp>

namespace weir {

__extension__ using Uint128 = unsigned __int128;

inline constexpr std::int64_t lowest_int = std::numeric_limits<std::int64_t>::min();
inline constexpr std::int64_t highest_int = std::numeric_limits<std::int64_t>::max();

inline constexpr std::array<std::int64_t, 19> powers_of_ten = [] {
  std::array<std::int64_t, 19> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

[[nodiscard]] constexpr bool is_int_or_decimal(FieldType type) noexcept {
  return type.type == Type::integer || type.type == Type::decimal;
}

[[nodiscard]] constexpr bool is_number(FieldType type) noexcept {
  return is_int_or_decimal(type) || type.type == Type::floating;
}

/// Rounds towards minus infinity. The divisor is positive.
[[nodiscard]] constexpr std::int64_t floor_divide(std::int64_t number, std::int64_t divisor) noexcept {
  return (number / divisor) - (number % divisor < 0 ? 1 : 0);
}

[[nodiscard]] constexpr bool fits_64_bits(Int128 number) noexcept {
  return number >= lowest_int && number <= highest_int;
}

/// `units` with `from` digits after the point, with `to` digits instead. Rounds down. Empty if it does not fit.
[[nodiscard]] constexpr std::optional<std::int64_t> rescale(std::int64_t units, unsigned from, unsigned to) noexcept {
  if (to < from) return floor_divide(units, powers_of_ten[from - to]);
  std::int64_t scaled = 0;
  if (__builtin_mul_overflow(units, powers_of_ten[to - from], &scaled)) return std::nullopt;
  return scaled;
}

/// Reads from any alignment.
template <typename Plain>
[[nodiscard]] inline Plain load(const char* bytes) noexcept {
  Plain plain;
  std::memcpy(&plain, bytes, sizeof plain);
  return plain;
}

/// Writes to any alignment, and returns the end of what it wrote.
template <typename Plain>
inline char* store(char* bytes, const Plain& plain) noexcept {
  std::memcpy(bytes, &plain, sizeof plain);
  return bytes + sizeof plain;
}

}  // namespace weir
