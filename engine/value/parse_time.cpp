#include "value/parse_time.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <ctime>
#include <weir/error.hpp>

#include "value/numbers.hpp"
#include "value/parse_quickly.hpp"
#include "value/text.hpp"

namespace weir {
namespace {

/// A time as a calendar and a clock show it. A part that was not there as it should be is negative.
struct CivilTime {
  int year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  std::string_view fraction{};
  std::optional<std::int64_t> offset_seconds{};
};

int take_number(std::string_view& text, std::size_t fewest_digits, std::size_t most_digits) noexcept {
  int number = 0;
  std::size_t size = 0;
  for (; size < most_digits && size < text.size() && is_digit(text[size]); ++size) {
    number = (number * 10) + (text[size] - '0');
  }
  text.remove_prefix(size);
  return size < fewest_digits ? -1 : number;
}

/// The usual `2024-03-01T06:00:00`, with no branch for each character.
bool take_date_and_clock(std::string_view& text, CivilTime& time) noexcept {
  constexpr std::string_view layout = "0000-00-00T00:00:00";
  if (text.size() < layout.size() || (text[10] != 'T' && text[10] != ' ')) return false;
  // Digits become 0 to 9 and the right marks 0. The three words cover all but the `T`.
  const auto word_at = [&](std::size_t at) {
    return load<std::uint64_t>(text.data() + at) ^ load<std::uint64_t>(layout.data() + at);
  };
  const std::uint64_t year = word_at(0);
  const std::uint64_t date = word_at(2);
  const std::uint64_t clock = word_at(11);
  constexpr std::uint64_t marks = 0x0000'FF00'00FF'0000;
  if ((digits::strays(year) | digits::strays(date) | digits::strays(clock) | ((date | clock) & marks)) != 0)
    return false;
  const auto pair = [](std::uint64_t word, unsigned at) {
    return static_cast<int>((((word * 10) + (word >> 8U)) >> (8 * at)) & 0xFFU);
  };
  time = {(pair(year, 0) * 100) + pair(date, 0),
          pair(date, 3),
          pair(date, 6),
          pair(clock, 0),
          pair(clock, 3),
          pair(clock, 6)};
  text.remove_prefix(layout.size());
  return true;
}

bool take_fraction(std::string_view& text, CivilTime& time) noexcept {
  if (!take(text, '.') && !take(text, ',')) return true;
  time.fraction = take_digits(text);
  return !time.fraction.empty();
}

bool take_date(std::string_view& text, CivilTime& time) noexcept {
  time.year = take_number(text, 4, 4);
  if (text.empty()) return false;
  const char mark = text.front();
  const bool marked = take(text, '-') || take(text, '/') || take(text, '.');
  time.month = take_number(text, marked ? 1 : 2, 2);
  if (marked && !take(text, mark)) return false;
  time.day = take_number(text, marked ? 1 : 2, 2);
  return true;
}

bool take_clock(std::string_view& text, CivilTime& time) noexcept {
  const bool marked = text.size() > 2 && (text[1] == ':' || text[2] == ':');
  const auto take_part = [&] { return marked ? take(text, ':') : !text.empty() && is_digit(text.front()); };
  time.hour = take_number(text, marked ? 1 : 2, 2);
  if (!take_part()) return true;
  time.minute = take_number(text, 2, 2);
  if (!take_part()) return true;
  time.second = take_number(text, 2, 2);
  return take_fraction(text, time);
}

[[gnu::always_inline]] inline Parsed to_ticks(const CivilTime& time, TimeUnit resolution, const TimeZone& zone) {
  if (std::min({time.year, time.month, time.day, time.hour, time.minute, time.second}) < 0) return Flaw::malformed;
  const date::year_month_day day = date::year(time.year) / time.month / time.day;
  const bool ends_day = time.hour == 24 && time.minute == 0 && time.second == 0 &&
                        time.fraction.find_first_not_of('0') == std::string_view::npos;
  if (!day.ok() || (time.hour > 23 && !ends_day) || time.minute > 59 || time.second > 59) return Flaw::malformed;

  const std::int64_t days = date::sys_days(day).time_since_epoch().count();
  const std::int64_t local = (days * 86400) + (time.hour * 3600) + (time.minute * 60) + time.second;
  const Parsed seconds = time.offset_seconds ? local - *time.offset_seconds : zone.to_utc(local);
  if (!seconds.ok()) return seconds;

  const auto places = static_cast<std::size_t>(resolution);
  std::int64_t fraction = 0;
  for (std::size_t i = 0; i < places; ++i) {
    fraction = (fraction * 10) + (i < time.fraction.size() ? time.fraction[i] - '0' : 0);
  }
  const Int128 ticks = (Int128{seconds.bits} * powers_of_ten[places]) + fraction;
  if (!fits_64_bits(ticks)) return Flaw::out_of_range;
  return static_cast<std::int64_t>(ticks);
}

/// Month names must not follow the locale of a program that embeds weir.
const char* read_by_pattern(const char* text, const std::string& pattern, std::tm& parts) noexcept {
  static const locale_t english = newlocale(LC_ALL_MASK, "C", nullptr);
  return strptime_l(text, pattern.c_str(), &parts, english);
}

}  // namespace

Parsed parse_iso_time(std::string_view text, TimeUnit resolution, const TimeZone& zone) {
  CivilTime time;
  if (take_date_and_clock(text, time)) {
    if (!take_fraction(text, time)) return Flaw::malformed;
  } else if (!take_date(text, time)) {
    return Flaw::malformed;
  } else if (!text.empty()) {
    if (!(take(text, 'T') || take(text, ' ') || take(text, 't')) || !take_clock(text, time)) return Flaw::malformed;
  }
  if (text == "Z") {
    time.offset_seconds = 0;
  } else if (!text.empty()) {
    take(text, ' ');
    time.offset_seconds = parse_utc_offset(text);
    if (!time.offset_seconds) return Flaw::malformed;
  }
  return to_ticks(time, resolution, zone);
}

TimePattern::TimePattern(const std::string& pattern) {
  const auto refuse = [&](const std::string& reason) {
    throw Error(ErrorKind::pipeline, "time_format \"" + pattern + "\" " + reason);
  };
  std::string letters;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      pattern_ += pattern[i];
      continue;
    }
    if (pattern[++i] == '-') ++i;
    const char letter = i < pattern.size() ? pattern[i] : ' ';
    if (letter == 'Z') refuse("has %Z, but zone abbreviations are ambiguous. Use %z for an offset, or set time_zone.");
    if (letter == 's') refuse("has %s. For epoch seconds, leave it out and set epoch_unit = \"s\".");
    if (std::string_view("aAbBcdDefFhHIjklmMnprRStTyYz%").find(letter) == std::string_view::npos) {
      refuse(std::string("has the unknown part %") + letter + ". Write it like \"%d/%m/%Y %H:%M:%S\".");
    }
    letters += letter;
    if (letter == 'f') {
      before_fraction_ = pattern_;
    } else {
      pattern_ += {'%', letter};
    }
  }
  const auto has = [&](const char* any) { return letters.find_first_of(any) != std::string::npos; };
  if (!has("YyFDc")) refuse("has no year. Write it like \"%d/%m/%Y %H:%M:%S\".");
  if (has("de") && !has("mbBh")) refuse("has a day but no month. %m is the month and %M the minute.");
  if (has("Il") != has("p")) refuse("needs %I and %p together for a 12-hour clock, or %H alone for a 24-hour one.");
  has_offset_ = has("z");
}

Parsed TimePattern::parse(std::string_view text, TimeUnit resolution, const TimeZone& zone) const {
  std::array<char, 128> copy{};
  if (text.size() >= copy.size() || text.find('\0') != std::string_view::npos) return Flaw::malformed;
  std::ranges::copy(text, copy.data());
  std::tm parts{};
  parts.tm_mday = 1;

  // strptime knows no fractions: find the digits, and cut them out of what it sees.
  std::string_view fraction;
  if (before_fraction_) {
    std::tm ignored = parts;
    const char* at = read_by_pattern(copy.data(), *before_fraction_, ignored);
    if (at == nullptr) return Flaw::malformed;
    const auto offset = static_cast<std::size_t>(at - copy.data());
    std::string_view rest = text.substr(offset);
    fraction = take_digits(rest);
    *std::ranges::copy(rest, copy.data() + offset).out = '\0';
  }
  const char* end = read_by_pattern(copy.data(), pattern_, parts);
  // %Y would take the 24 of 03/04/24 for a year in the first century.
  if (end == nullptr || *end != '\0' || parts.tm_year + 1900 < 1000) return Flaw::malformed;
  return to_ticks({.year = parts.tm_year + 1900,
                   .month = parts.tm_mon + 1,
                   .day = parts.tm_mday,
                   .hour = parts.tm_hour,
                   .minute = parts.tm_min,
                   .second = parts.tm_sec,
                   .fraction = fraction,
                   .offset_seconds = has_offset_ ? std::optional<std::int64_t>(parts.tm_gmtoff) : std::nullopt},
                  resolution, zone);
}

}  // namespace weir
