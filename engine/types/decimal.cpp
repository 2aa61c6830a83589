#include "types/decimal.hpp"

#include <fast_float/fast_float.h>
#include <fmt/compile.h>
#include <fmt/format.h>

namespace weir {
namespace {

constexpr auto bound_magnitude = static_cast<Uint128>(decimal_bound);

Uint128 product_up_to(Uint128 most, Int128 left, Int128 right) noexcept {
  Uint128 product = 0;
  return __builtin_mul_overflow(magnitude_of(left), magnitude_of(right), &product) ? most : std::min(product, most);
}

Int128 clamped_units(bool is_negative, Uint128 magnitude) noexcept {
  const auto units = static_cast<Int128>(std::min(magnitude, bound_magnitude));
  return is_negative ? -units : units;
}

Int128 fine_fraction_offset(Int128 fraction) noexcept {
  return fraction < 0 ? -powers_of_ten[word_digits] : powers_of_ten[word_digits];
}

}  // namespace

Value::Value(const WideDecimal& number) : Value(Decimal{0, number.scale}) {
  if (!fits_decimal(number.units)) refuse("A decimal has at most 38 digits.");
  *this = exact_value({Type::decimal, scale()}, number.units);
}

Int128 Value::wide_units() const noexcept {
  const std::string_view bytes = raw_text();
  const std::size_t spare_bits = 8 * (sizeof(Int128) - bytes.size());
  const std::int64_t upper = load<std::int64_t>(bytes.data() + bytes.size() - 8) >> spare_bits;
  return (Int128{upper} << 64U) | load<std::uint64_t>(bytes.data());
}

Int128 clamped_product(Int128 left, Int128 right) noexcept {
  return clamped_units((left < 0) != (right < 0), product_up_to(bound_magnitude, left, right));
}

Int128 clamped_sum(Int128 shifted, unsigned places, Int128 other) noexcept {
  // The other term can bring back one of up to twice the bound, which only an unsigned number holds.
  const Uint128 first = product_up_to(2 * bound_magnitude, shifted, wide_powers_of_ten[places]);
  const Uint128 second = magnitude_of(other);
  if ((shifted < 0) == (other < 0)) return clamped_units(other < 0, first + second);
  return first > second ? clamped_units(shifted < 0, first - second) : clamped_units(other < 0, second - first);
}

std::optional<Int128> rescale_exactly(Int128 units, unsigned from, FieldType to) noexcept {
  if (to.scale >= from) {
    units = clamped_product(units, wide_powers_of_ten[to.scale - from]);
  } else {
    if (units % wide_powers_of_ten[from - to.scale] != 0) return std::nullopt;
    units /= wide_powers_of_ten[from - to.scale];
  }
  return fits_type(units, to) ? std::optional(units) : std::nullopt;
}

double to_float_slowly(Int128 units, unsigned digits) noexcept {
  if (digits == 0) return static_cast<double>(units);
  std::array<char, 64> text{};
  double number = 0;
  fast_float::from_chars(text.data(), fmt::format_to(text.data(), FMT_COMPILE("{}e-{}"), units, digits), number);
  return number;
}

SplitNumber SplitNumber::of(Int128 units, unsigned scale) noexcept {
  if (fits_64_bits(units) && scale <= word_digits) {
    const auto word = static_cast<std::int64_t>(units);
    return {word / powers_of_ten[scale], Int128{word % powers_of_ten[scale]} * powers_of_ten[word_digits - scale]};
  }
  const Int128 whole = units / wide_powers_of_ten[scale];
  const Int128 fine = units % wide_powers_of_ten[scale] * wide_powers_of_ten[decimal_digits - scale];
  const std::optional<Int128> coarse = rescale_exactly(fine, decimal_digits, {Type::decimal, word_digits});
  return {whole, coarse.value_or(fine + fine_fraction_offset(fine))};
}

std::optional<Int128> SplitNumber::units_as(FieldType type) const noexcept {
  const std::optional<Int128> part =
      magnitude_of(fraction) < magnitude_of(powers_of_ten[word_digits])
          ? rescale_exactly(fraction, word_digits, type)
          : rescale_exactly(fraction - fine_fraction_offset(fraction), decimal_digits, type);
  if (!part) return std::nullopt;
  const Int128 units = clamped_sum(whole, type.scale, *part);
  return fits_type(units, type) ? std::optional(units) : std::nullopt;
}

}  // namespace weir
