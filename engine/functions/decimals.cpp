#include "functions/decimals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <cstdlib>

#include "types/text.hpp"

namespace weir {
namespace {

using Huge = boost::multiprecision::int512_t;

template <typename Number>
Number rounded_quotient(const Number& number, const Number& divisor, Rounding rounding) {
  const Number quotient = number / divisor;
  const Number rest = number - (quotient * divisor);
  if (rounding == Rounding::down) return rest < 0 ? quotient - 1 : quotient;
  if (rounding == Rounding::up) return rest > 0 ? quotient + 1 : quotient;
  const Number size = rest < 0 ? -rest : rest;
  return rounding == Rounding::toward_zero || size < divisor - size ? quotient : quotient + (rest < 0 ? -1 : 1);
}

Huge huge_power(std::int64_t places) { return pow(Huge(10), static_cast<unsigned>(places)); }

std::optional<Int128> huge_result(char symbol, Exact left, Exact right, SqlType type) {
  std::int64_t scale = std::max(left.scale, right.scale);
  Huge a = Huge(left.units) * huge_power(scale - left.scale);
  Huge b = Huge(right.units) * huge_power(scale - right.scale);
  if (symbol == '*') {
    a = Huge(left.units) * Huge(right.units);
    scale = left.scale + right.scale;
  } else if (symbol == '/') {
    // Flink rounds a quotient to 38 digits first, and then to its type.
    scale = type.scale + 40;
    a = a * huge_power(scale) / b;
    const auto spare = static_cast<std::int64_t>(Huge(abs(a)).str().size()) - decimal_digits;
    if (spare > 0) a = rounded_quotient(a, huge_power(spare), Rounding::half_away) * huge_power(spare);
  } else {
    a = symbol == '+' ? a + b : symbol == '-' ? a - b : a % b;
  }
  a = scale > type.scale ? rounded_quotient(a, huge_power(scale - type.scale), Rounding::half_away)
                         : a * huge_power(type.scale - scale);
  if (abs(a) >= huge_power(type.precision)) return std::nullopt;
  const auto size = static_cast<Int128>(Huge(abs(a)).convert_to<Uint128>());
  return a < 0 ? -size : size;
}

/// `units` × 10^`places`, if that has so few digits that rounding twice changes nothing.
std::optional<Int128> shifted_quickly(Int128 units, std::int64_t places) noexcept {
  constexpr std::int64_t most = 36;
  if (places > most || magnitude_of(units) >= magnitude_of(wide_powers_of_ten[most - places])) return std::nullopt;
  return units * wide_powers_of_ten[places];
}

Int128 quotient_of(Int128 number, Int128 divisor, Rounding rounding) noexcept {
  if (!fits_64_bits(number) || !fits_64_bits(divisor)) return rounded_quotient(number, divisor, rounding);
  return rounded_quotient(static_cast<std::int64_t>(number), static_cast<std::int64_t>(divisor), rounding);
}

}  // namespace

Int128 without_digits(Int128 units, std::int64_t places, Rounding rounding) noexcept {
  // All that is left of it is its sign.
  if (places > decimal_digits) return quotient_of(std::clamp<Int128>(units, -1, 1), 10, rounding);
  return quotient_of(units, wide_powers_of_ten[places], rounding);
}

std::optional<Int128> as_decimal(Exact number, SqlType type) noexcept {
  const std::int64_t places = type.scale - number.scale;
  const Int128 units =
      places == 0  ? number.units
      : places < 0 ? without_digits(number.units, -places, Rounding::half_away)
                   : clamped_product(number.units, wide_powers_of_ten[std::min<std::int64_t>(places, decimal_digits)]);
  return magnitude_of(units) < magnitude_of(wide_powers_of_ten[type.precision]) ? std::optional(units) : std::nullopt;
}

std::optional<Int128> decimal_result(char symbol, Exact left, Exact right, SqlType type) {
  if (symbol == '*') {
    const Int128 product = clamped_product(left.units, right.units);
    if (fits_decimal(product)) return as_decimal({product, left.scale + right.scale}, type);
    return huge_result(symbol, left, right, type);
  }
  const std::int64_t places = right.scale - left.scale + (symbol == '/' ? type.scale : 0);
  const std::optional<Int128> a = shifted_quickly(left.units, std::max<std::int64_t>(places, 0));
  const std::optional<Int128> b = shifted_quickly(right.units, std::max<std::int64_t>(-places, 0));
  if (!a || !b) return huge_result(symbol, left, right, type);
  if (symbol == '/') {
    return as_decimal({quotient_of(*b < 0 ? -*a : *a, *b < 0 ? -*b : *b, Rounding::half_away), type.scale}, type);
  }
  return as_decimal({symbol == '+'   ? *a + *b
                     : symbol == '-' ? *a - *b
                                     : *a % *b,
                     std::max(left.scale, right.scale)},
                    type);
}

SqlType as_decimal_type(SqlType type) noexcept {
  if (!type.is_integer()) return type;
  const int width = static_cast<int>(type.kind) - static_cast<int>(SqlType::Kind::tinyint);
  return {SqlType::Kind::decimal, std::array{3, 5, 10, 19}[width]};
}

SqlType full_result_type(char symbol, SqlType left, SqlType right) noexcept {
  const SqlType a = as_decimal_type(left);
  const SqlType b = as_decimal_type(right);
  const int a_whole = a.precision - a.scale;
  const int b_whole = b.precision - b.scale;
  const auto type = [](int whole, int scale) { return SqlType{SqlType::Kind::decimal, whole + scale, scale}; };
  if (symbol == '*') return type(a_whole + b_whole + 1, a.scale + b.scale);
  if (symbol == '/') return type(a_whole + b.scale, std::max(6, a.scale + b.precision + 1));
  const int scale = std::max(a.scale, b.scale);
  if (symbol == '%') return scale == 0 ? b : type(std::min(a_whole, b_whole), scale);
  return type(std::max(a_whole, b_whole) + 1, scale);
}

SqlType within_38_digits(SqlType type) noexcept {
  const int excess = type.precision - Value::max_scale;
  if (excess <= 0) return type;
  return {type.kind, Value::max_scale, std::max(type.scale - excess, std::min(type.scale, 6))};
}

Exact shortest_decimal(double number, bool has_32_bits) noexcept {
  std::array<char, 32> text{};
  constexpr std::chars_format form = std::chars_format::scientific;
  has_32_bits ? std::to_chars(text.begin(), text.end(), static_cast<float>(number), form)
              : std::to_chars(text.begin(), text.end(), number, form);
  std::int64_t units = 0;
  std::int64_t scale = -1;
  const char* at = text.data();
  for (; *at != 'e'; ++at) {
    if (!is_digit(*at)) continue;
    units = (units * 10) + (*at - '0');
    ++scale;
  }
  return {number < 0 ? -units : units, scale - std::strtol(at + 1, nullptr, 10)};
}

double nearest_float(Exact number) noexcept {
  if (number.scale >= 0 && number.scale <= decimal_digits)
    return to_float(number.units, static_cast<unsigned>(number.scale));
  std::array<char, 64> text{};
  fmt::format_to(text.data(), "{}e{}", number.units, -number.scale);
  return std::strtod(text.data(), nullptr);
}

}  // namespace weir
