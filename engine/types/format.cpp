#include "types/format.hpp"

#include <date/date.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <weir/error.hpp>

#include "types/decimal.hpp"
#include "types/digits.hpp"
#include "types/numbers.hpp"

namespace weir {

constexpr std::array<std::uint32_t, 10'000> digits_detail::four_digits = [] {
  std::array<std::uint32_t, 10'000> table{};
  for (std::uint32_t n = 0; n < table.size(); ++n) {
    table[n] = (n / 1000) | ((n / 100 % 10) << 8U) | ((n / 10 % 10) << 16U) | ((n % 10) << 24U);
  }
  return table;
}();

char* write_wide_decimal(char* to, Int128 units, unsigned scale) noexcept {
  if (units < 0) *to++ = '-';
  // Two groups of 19 digits, behind a zero for a number that has no other before its point.
  constexpr auto group = static_cast<Uint128>(wide_powers_of_ten[19]);
  std::array<char, max_scalar_chars> digits{};
  char* end = write_digits(digits.data(), static_cast<std::uint64_t>(magnitude_of(units) / group), 20);
  end = write_digits(end, static_cast<std::uint64_t>(magnitude_of(units) % group), 19);
  char* const point = end - scale;
  to = std::copy(std::find_if(digits.data(), point - 1, [](char digit) { return digit != '0'; }), point, to);
  return scale == 0 ? to : std::copy(point, end, store(to, '.'));
}

char* write_scalar(char* to, const Value& value) noexcept {
  if (value.is_wide()) return write_wide_decimal(to, value.raw_units(), value.scale());
  switch (value.type()) {
    case Type::integer:
    case Type::timestamp: return write_decimal(to, value.raw_bits(), 0);
    case Type::decimal: return write_decimal(to, value.raw_bits(), value.scale());
    case Type::floating: return fmt::format_to(to, FMT_COMPILE("{}"), std::bit_cast<double>(value.raw_bits()));
    case Type::boolean: return std::ranges::copy(std::string_view(value.raw_bits() != 0 ? "true" : "false"), to).out;
    case Type::null:
    case Type::string: break;
  }
  return to;
}

char* write_iso_time(char* to, Timestamp time) noexcept {
  constexpr std::int64_t year_0 = -62'167'219'200;
  constexpr std::int64_t year_10000 = 253'402'300'800;
  const auto digits = static_cast<unsigned>(time.unit);
  const std::int64_t second = powers_of_ten[digits];
  const std::int64_t seconds = floor_divide(time.ticks, second);
  // ISO 8601 has four digits for the year. The epoch number still reads back the same.
  if (seconds < year_0 || seconds >= year_10000) return write_scalar(to, time);

  const std::int64_t days = floor_divide(seconds, 86400);
  const std::int64_t of_day = seconds - (days * 86400);
  const date::year_month_day day{date::sys_days{date::days{days}}};
  to = store(write_digits(to, int{day.year()}, 4), '-');
  to = store(write_digits(to, unsigned{day.month()}, 2), '-');
  to = store(write_digits(to, unsigned{day.day()}, 2), 'T');
  to = store(write_digits(to, of_day / 3600, 2), ':');
  to = store(write_digits(to, of_day / 60 % 60, 2), ':');
  to = write_digits(to, of_day % 60, 2);
  if (digits > 0) {
    *to++ = '.';
    to = write_digits(to, static_cast<std::uint64_t>(((time.ticks % second) + second) % second), digits);
  }
  *to++ = 'Z';
  return to;
}

std::string to_string(FieldType type) {
  switch (type.type) {
    case Type::string: return "string";
    case Type::integer: return "int";
    case Type::floating: return "float";
    case Type::decimal: return fmt::format("decimal({})", type.scale);
    case Type::boolean: return "bool";
    case Type::timestamp: return "timestamp";
    case Type::null: break;
  }
  return "null";
}

std::string Value::to_string() const {
  if (type() == Type::string) return std::string(raw_text());
  std::array<char, max_scalar_chars> text{};
  return {text.data(), write_scalar(text.data(), *this)};
}

void Value::refuse_as(Type wanted) const {
  const std::string wanted_name = wanted == Type::decimal ? "decimal" : weir::to_string({wanted});
  throw Error(ErrorKind::usage, fmt::format("A value of type {} was read as {}. Check type() or is_null() first.",
                                            weir::to_string({type(), scale()}), wanted_name));
}

void Value::refuse(const char* reason) { throw Error(ErrorKind::usage, reason); }

}  // namespace weir
