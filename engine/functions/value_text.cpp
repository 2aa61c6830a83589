#include "functions/value_text.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "types/digits.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

char* write_text(char* to, std::string_view text) noexcept { return std::ranges::copy(text, to).out; }

/// Java takes any control character for a space.
std::string_view without_spaces(std::string_view text) noexcept {
  const auto is_space = [](char letter) { return static_cast<unsigned char>(letter) <= ' '; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

bool take_minus(std::string_view& text) noexcept { return !take(text, '+') && take(text, '-'); }

}  // namespace

char* write_java_float(char* to, double number, bool has_32_bits) noexcept {
  if (std::isnan(number)) return write_text(to, "NaN");
  if (std::signbit(number)) *to++ = '-';
  if (std::isinf(number)) return write_text(to, "Infinity");
  const Exact exact = shortest_decimal(std::abs(number), has_32_bits);
  std::array<char, 48> room{};
  const std::string_view digits(room.data(), write_digits(room.data(), static_cast<std::uint64_t>(exact.units)));
  const std::int64_t exponent = std::ssize(digits) - 1 - exact.scale;
  const bool is_plain = exponent >= -3 && exponent < 7;
  if (is_plain && exponent < 0) return write_text(std::fill_n(write_text(to, "0."), -exponent - 1, '0'), digits);
  const auto whole = static_cast<std::size_t>(is_plain ? exponent + 1 : 1);
  to = std::fill_n(write_text(to, digits.substr(0, whole)), whole - std::min(whole, digits.size()), '0');
  to = write_text(store(to, '.'), digits.size() > whole ? digits.substr(whole) : "0");
  return is_plain ? to : write_decimal(store(to, 'E'), exponent, 0);
}

char* TimeWriter::write_date(char* to, std::int64_t days) noexcept {
  if (days != days_) {
    days_ = days;
    const CivilDate date = date_of(days);
    char* end = date.year < 0 ? store(date_.data(), '-') : date_.data();
    end = store(write_digits(end, std::abs(date.year), 4), '-');
    end = write_digits(store(write_digits(end, date.month, 2), '-'), date.day, 2);
    date_size_ = end - date_.data();
  }
  std::memcpy(to, date_.data(), 24);
  return to + date_size_;
}

char* TimeWriter::write(char* to, Moment time, int precision) noexcept {
  using namespace digits_detail;
  to = store(write_date(to, time.days()), ' ');
  const auto clock = static_cast<std::uint32_t>(time.second_of_day());
  // HH0MM0SS, whose two spare zeros become colons.
  const std::uint64_t digits = spread((clock / 3600 * 1'000'000) + (clock / 60 % 60 * 1000) + (clock % 60));
  to = store(to, digits | ascii_zeros | 0x0000'0A00'000A'0000U);
  if (precision == 0) return to;
  const auto nanos = static_cast<std::uint32_t>(time.nanos);
  store(store(store(to, '.'), spread(nanos / 10) | ascii_zeros), static_cast<char>('0' + (nanos % 10)));
  return to + 1 + precision;
}

std::optional<std::int64_t> read_whole_number(std::string_view text) noexcept {
  text = trimmed(text);
  const bool is_negative = take_minus(text);
  if (text.empty()) return std::nullopt;
  Int128 number = 0;
  for (const char digit : take_digits(text)) number = std::min((number * 10) + (digit - '0'), Int128{1} << 64U);
  if (take(text, '.')) take_digits(text);
  if (is_negative) number = -number;
  return text.empty() && fits_64_bits(number) ? std::optional(static_cast<std::int64_t>(number)) : std::nullopt;
}

std::optional<Int128> read_decimal(std::string_view text, SqlType type) noexcept {
  text = without_spaces(text);
  const bool is_negative = take_minus(text);
  const std::string_view whole = take_digits(text);
  const std::string_view fraction = take(text, '.') ? take_digits(text) : "";
  std::optional<std::int64_t> exponent = 0;
  if (take(text, 'e') || take(text, 'E')) {
    const bool is_small = take_minus(text);
    exponent = take_number(text, 1, 9);
    if (exponent && is_small) exponent = -*exponent;
  }
  const std::int64_t count = std::ssize(whole) + std::ssize(fraction);
  if (!text.empty() || !exponent || count == 0) return std::nullopt;
  const auto digit = [&](std::size_t at) {
    return (at < whole.size() ? whole[at] : fraction[at - whole.size()]) - '0';
  };
  const std::int64_t kept = std::ssize(whole) + *exponent + type.scale;
  Int128 units = 0;
  for (std::int64_t at = 0; at < std::min(kept, count); ++at) {
    if (units >= decimal_bound / 10) return std::nullopt;
    units = (units * 10) + digit(at);
  }
  if (kept >= 0 && kept < count && digit(kept) >= 5) ++units;
  return as_decimal({is_negative ? -units : units, type.scale - std::max<std::int64_t>(kept - count, 0)}, type);
}

std::optional<double> read_java_float(std::string_view text, bool has_32_bits) noexcept {
  text = without_spaces(text);
  const double sign = take_minus(text) ? -1 : 1;
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (text == "Infinity") return sign * std::numeric_limits<double>::infinity();
  if (text.empty() || (!is_digit(text.front()) && text.front() != '.')) return std::nullopt;
  if (lower_case(text.back()) == 'd' || lower_case(text.back()) == 'f') text.remove_suffix(1);
  const auto read = [&](auto number) {
    const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), number);
    return error != std::errc::invalid_argument && end == text.end() ? std::optional(sign * number) : std::nullopt;
  };
  return has_32_bits ? read(0.0F) : read(0.0);
}

std::optional<bool> read_boolean(std::string_view text) noexcept {
  const auto is_spelled = [&](std::string_view word) { return equal_in_any_case(text, word); };
  if (std::ranges::any_of(std::array{"t", "true", "y", "yes", "1"}, is_spelled)) return true;
  if (std::ranges::any_of(std::array{"f", "false", "n", "no", "0"}, is_spelled)) return false;
  return std::nullopt;
}

std::optional<std::int64_t> take_number(std::string_view& text, std::size_t least, std::size_t most) noexcept {
  std::int64_t number = 0;
  std::size_t size = 0;
  for (; size < std::min(most, text.size()) && is_digit(text[size]); ++size)
    number = (number * 10) + (text[size] - '0');
  text.remove_prefix(size);
  return size >= least ? std::optional(number) : std::nullopt;
}

std::optional<std::int64_t> take_nanos(std::string_view& text, std::size_t least, std::size_t most) noexcept {
  const std::size_t before = text.size();
  const std::optional<std::int64_t> number = take_number(text, least, std::min<std::size_t>(most, 9));
  return number ? std::optional(*number * powers_of_ten[9 - (before - text.size())]) : std::nullopt;
}

std::optional<std::int64_t> read_date(std::string_view text) noexcept {
  text = trimmed(text);
  text = text.substr(0, text.find(' '));
  const std::optional<std::int64_t> year = take_number(text, 1, 4);
  const std::optional<std::int64_t> month = take(text, '-') ? take_number(text, 1, 2) : 1;
  const std::optional<std::int64_t> day = take(text, '-') ? take_number(text, 1, 2) : 1;
  if (!text.empty() || !year || month < 1 || month > 12 || day < 1 || day > days_in_month(*year, *month))
    return std::nullopt;
  return days_of({*year, *month, *day});
}

std::optional<Moment> checked_moment(CivilDate date, std::int64_t hour, std::int64_t minute, std::int64_t second,
                                     std::int64_t nanos) noexcept {
  if (date.month < 1 || date.month > 12 || date.day < 1 || date.day > 31 || minute > 59 || second > 59)
    return std::nullopt;
  if (hour > (minute + second + nanos == 0 ? 24 : 23)) return std::nullopt;
  if (date.day > 28) date.day = std::min(date.day, days_in_month(date.year, date.month));
  return Moment{(days_of(date) * seconds_a_day) + (hour * 3600) + (minute * 60) + second, nanos};
}

std::optional<Moment> read_timestamp(std::string_view text) noexcept {
  constexpr std::string_view marks = "-- ::";
  std::array<std::int64_t, 6> parts{};
  for (std::size_t i = 0; i < parts.size() && (i != 3 || !text.empty()); ++i) {
    const auto part = i == 0                     ? take_number(text, 4, 4)
                      : take(text, marks[i - 1]) ? take_number(text, 1, 2)
                                                 : std::nullopt;
    if (!part) return std::nullopt;
    parts[i] = *part;
  }
  const std::int64_t nanos = take(text, '.') ? take_nanos(text, 0, 9).value_or(0) : 0;
  if (!text.empty()) return std::nullopt;
  return checked_moment({parts[0], parts[1], parts[2]}, parts[3], parts[4], parts[5], nanos);
}

}  // namespace weir
