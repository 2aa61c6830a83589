#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <weir/value.hpp>

#include "types/numbers.hpp"

// Exact arithmetic on the units of decimals of up to 38 digits. A decimal is *wide* if they do not fit 64 bits.

namespace weir {

inline constexpr unsigned decimal_digits = Value::max_scale;
/// Any number of this many digits fits 64 bits.
inline constexpr unsigned word_digits = 18;

inline constexpr std::array<Int128, decimal_digits + 1> wide_powers_of_ten = [] {
  std::array<Int128, decimal_digits + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// The least number with too many digits.
inline constexpr Int128 decimal_bound = wide_powers_of_ten.back();

[[nodiscard]] constexpr bool fits_decimal(Int128 units) noexcept {
  return units > -decimal_bound && units < decimal_bound;
}

/// For an int, a decimal or a timestamp.
[[nodiscard]] constexpr bool fits_type(Int128 units, FieldType type) noexcept {
  return type.type == Type::decimal ? fits_decimal(units) : fits_64_bits(units);
}

[[nodiscard]] constexpr Uint128 magnitude_of(Int128 units) noexcept {
  return units < 0 ? 0 - static_cast<Uint128>(units) : static_cast<Uint128>(units);
}

/// A wide value points to `units`.
[[nodiscard]] inline Value exact_value(FieldType type, const Int128& units) noexcept {
  if (fits_64_bits(units)) return Value::from_bits(type, static_cast<std::int64_t>(units));
  const auto upper = static_cast<std::uint64_t>((units < 0 ? ~units : units) >> 64U);
  return Value::from_text(
      type, {reinterpret_cast<const char*>(&units), 9 + (static_cast<std::size_t>(std::bit_width(upper)) / 8)});
}
Value exact_value(FieldType type, const Int128&& units) = delete;

// The arguments of these two fit a decimal. A result that does not is given as ±`decimal_bound`.

[[nodiscard]] Int128 clamped_product(Int128 left, Int128 right) noexcept;
/// `shifted` × 10^`places` + `other`
[[nodiscard]] Int128 clamped_sum(Int128 shifted, unsigned places, Int128 other) noexcept;

/// `units` with `from` digits after the point, as units of `to`. Empty if that would lose a digit, or not fit.
[[nodiscard]] std::optional<Int128> rescale_exactly(Int128 units, unsigned from, FieldType to) noexcept;

/// The float that is nearest to an exact number with `digits` after the point.
[[nodiscard]] double to_float_slowly(Int128 units, unsigned digits) noexcept;
[[nodiscard]] inline double to_float(Int128 units, unsigned digits) noexcept {
  // Where a float holds both numbers exactly, only the division rounds.
  if (magnitude_of(units) >> 53U != 0 || digits > word_digits) return to_float_slowly(units, digits);
  return static_cast<double>(static_cast<std::int64_t>(units)) / static_cast<double>(powers_of_ten[digits]);
}

/// A number as two that are the same at any scale, for keys. Checkpoints hold them.
struct SplitNumber {
  Int128 whole = 0;
  /// In units of 10^-18, and so below 10^18 in size. A finer one is in units of 10^-38, and 10^18 further from zero.
  Int128 fraction = 0;

  [[nodiscard]] static SplitNumber of(Int128 units, unsigned scale) noexcept;
  /// Empty if the type cannot hold it.
  [[nodiscard]] std::optional<Int128> units_as(FieldType type) const noexcept;
};

}  // namespace weir
