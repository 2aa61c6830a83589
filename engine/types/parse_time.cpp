#include "types/parse_time.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <ctime>
#include <weir/error.hpp>

#include "types/numbers.hpp"
#include "types/parse_quickly.hpp"
#include "types/text.hpp"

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
  /// In place of an offset.
  std::string_view zone_letters{};
  bool has_clock = true;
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

std::string_view take_word(std::string_view& text) noexcept {
  const std::string_view word = text.substr(0, text.find(' '));
  text = trimmed(text.substr(word.size()));
  return word;
}

bool is_zone_letters(std::string_view word) noexcept {
  return word.size() >= 3 && word.size() <= 5 && word.front() <= 'Z' &&
         std::ranges::all_of(word, [](char c) { return lower_case(c) >= 'a' && lower_case(c) <= 'z'; });
}

/// All that follows the clock.
bool read_zone(std::string_view text, CivilTime& time) noexcept {
  take(text, ' ');
  time.offset_seconds = parse_utc_offset(text);
  if (time.offset_seconds) return true;
  if (is_zone_letters(text)) {
    time.zone_letters = text;
    return true;
  }
  // What follows an offset adds nothing to it: Java's `[Europe/Paris]`, or Go's `CET` and its monotonic `m=+0.001`.
  if (text.ends_with(']')) {
    time.offset_seconds = parse_utc_offset(text.substr(0, text.find('[')));
    return time.offset_seconds.has_value();
  }
  time.offset_seconds = parse_utc_offset(take_word(text));
  const std::string_view name = take_word(text);
  if (!time.offset_seconds || !(is_zone_letters(name) || parse_utc_offset(name) == time.offset_seconds)) return false;
  if (take(text, "m=+") || take(text, "m=-"))
    return !take_digits(text).empty() && take(text, '.') && !take_digits(text).empty() && text.empty();
  return text.empty();
}

/// Its place among names of three letters each, from 1. Negative if it is none of them.
int number_of_name(std::string_view word, std::string_view names) noexcept {
  for (std::size_t at = 0; at < names.size(); at += 3) {
    if (equal_in_any_case(word, names.substr(at, 3))) return static_cast<int>(at / 3) + 1;
  }
  return -1;
}

int number_of_word(std::string_view word, std::size_t fewest_digits, std::size_t most_digits) noexcept {
  const int number = take_number(word, fewest_digits, most_digits);
  return word.empty() ? number : -1;
}

[[gnu::noinline]] Parsed odd_time_to_utc(std::int64_t local, const CivilTime& time, const TimeZone& zone) {
  return time.has_clock ? zone.to_utc(local, time.zone_letters) : zone.start_of_day(local);
}

[[gnu::always_inline]] inline Parsed to_ticks(const CivilTime& time, TimeUnit resolution, const TimeZone& zone) {
  if (std::min({time.year, time.month, time.day, time.hour, time.minute, time.second}) < 0) return Flaw::malformed;
  const date::year_month_day day = date::year(time.year) / time.month / time.day;
  const bool ends_day = time.hour == 24 && time.minute == 0 && time.second == 0 &&
                        time.fraction.find_first_not_of('0') == std::string_view::npos;
  if (!day.ok() || (time.hour > 23 && !ends_day) || time.minute > 59 || time.second > 59) return Flaw::malformed;

  const std::int64_t days = date::sys_days(day).time_since_epoch().count();
  const std::int64_t local = (days * 86400) + (time.hour * 3600) + (time.minute * 60) + time.second;
  const Parsed seconds = time.offset_seconds                           ? local - *time.offset_seconds
                         : time.has_clock && time.zone_letters.empty() ? zone.to_utc(local)
                                                                       : odd_time_to_utc(local, time, zone);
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

/// `Fri Mar 01 07:00:00 CET 2024` from Java and `date`, `01 Mar 2024 07:00:00,250` from log4j, and
/// `Fri, 01 Mar 2024 06:00:00 GMT` from mail and HTTP.
Parsed parse_named_month(std::string_view text, TimeUnit resolution, const TimeZone& zone) {
  constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  if (number_of_name(text.substr(0, 3), "MonTueWedThuFriSatSun") > 0) {
    text.remove_prefix(3);
    take(text, ',');
    if (!take(text, ' ')) return Flaw::malformed;
  }
  const std::string_view first = take_word(text);
  const std::string_view second = take_word(text);
  const bool is_month_first = number_of_name(first, months) > 0;
  CivilTime time{.month = number_of_name(is_month_first ? first : second, months),
                 .day = number_of_word(is_month_first ? second : first, 1, 2)};
  if (is_month_first) {
    const std::size_t last = text.rfind(' ');
    if (last == std::string_view::npos) return Flaw::malformed;
    time.year = number_of_word(text.substr(last + 1), 4, 4);
    text = text.substr(0, last);
  } else {
    time.year = number_of_word(take_word(text), 4, 4);
  }
  time.has_clock = !text.empty();
  if (time.has_clock && (!take_clock(text, time) || (!text.empty() && !read_zone(text, time)))) return Flaw::malformed;
  return to_ticks(time, resolution, zone);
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
  } else if (text.size() > 3 && (text[1] == ' ' || text[2] == ' ' || text[0] >= 'A')) {
    return parse_named_month(text, resolution, zone);
  } else if (!take_date(text, time)) {
    return Flaw::malformed;
  } else if (text.empty()) {
    time.has_clock = false;
  } else if (!(take(text, 'T') || take(text, ' ') || take(text, 't')) || !take_clock(text, time)) {
    return Flaw::malformed;
  }
  if (text == "Z") {
    time.offset_seconds = 0;
  } else if (!text.empty() && !read_zone(text, time)) {
    return Flaw::malformed;
  }
  return to_ticks(time, resolution, zone);
}

TimePattern::TimePattern(const std::string& pattern) {
  const auto refuse = [&](const std::string& reason) {
    throw Error(ErrorKind::pipeline, "time_format \"" + pattern + "\" " + reason);
  };
  constexpr std::string_view clock_parts = "cfHIklMprRST";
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
    if (clock_parts.find(letter) == std::string_view::npos) {
      if (std::string_view("bBdDeFhjmyY").find(letter) != std::string_view::npos) date_alone_.clear();
    } else if (letters.find_first_of(clock_parts) == std::string::npos) {
      date_alone_ = pattern_.substr(0, pattern_.find_last_not_of(" T,:-_@") + 1);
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
  has_clock_ = letters.find_first_of(clock_parts) != std::string::npos;
}

Parsed TimePattern::parse(std::string_view text, TimeUnit resolution, const TimeZone& zone) const {
  const Parsed time = parse(text, false, resolution, zone);
  // Spreadsheets leave out a clock that shows midnight.
  return time.flaw == Flaw::malformed && !date_alone_.empty() ? parse(text, true, resolution, zone) : time;
}

Parsed TimePattern::parse(std::string_view text, bool is_date_alone, TimeUnit resolution, const TimeZone& zone) const {
  std::array<char, 128> copy{};
  if (text.size() >= copy.size() || text.find('\0') != std::string_view::npos) return Flaw::malformed;
  std::ranges::copy(text, copy.data());
  std::tm parts{};
  parts.tm_mday = 1;

  // strptime knows no fractions: find the digits, and cut them out of what it sees.
  std::string_view fraction;
  if (before_fraction_ && !is_date_alone) {
    std::tm ignored = parts;
    const char* at = read_by_pattern(copy.data(), *before_fraction_, ignored);
    if (at == nullptr) return Flaw::malformed;
    const auto offset = static_cast<std::size_t>(at - copy.data());
    std::string_view rest = text.substr(offset);
    fraction = take_digits(rest);
    *std::ranges::copy(rest, copy.data() + offset).out = '\0';
  }
  const char* end = read_by_pattern(copy.data(), is_date_alone ? date_alone_ : pattern_, parts);
  // %Y would take the 24 of 03/04/24 for a year in the first century.
  if (end == nullptr || *end != '\0' || parts.tm_year + 1900 < 1000) return Flaw::malformed;
  return to_ticks(
      {.year = parts.tm_year + 1900,
       .month = parts.tm_mon + 1,
       .day = parts.tm_mday,
       .hour = parts.tm_hour,
       .minute = parts.tm_min,
       .second = parts.tm_sec,
       .fraction = fraction,
       .offset_seconds = has_offset_ && !is_date_alone ? std::optional<std::int64_t>(parts.tm_gmtoff) : std::nullopt,
       .has_clock = has_clock_ && !is_date_alone},
      resolution, zone);
}

}  // namespace weir
