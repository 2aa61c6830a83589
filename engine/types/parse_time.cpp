#include "types/parse_time.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <weir/error.hpp>

#include "types/numbers.hpp"
#include "types/parse_quickly.hpp"
#include "types/text.hpp"
#include "types/time_names.hpp"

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
  return word.size() >= 3 && word.size() <= 5 && word.front() <= 'Z' && std::ranges::all_of(word, is_letter);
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

constexpr std::array<std::string_view, 7> day_names{"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                    "Friday", "Saturday", "Sunday"};

/// Takes a name, or its first three letters. Returns its place from 1, or -1 if the text starts with none.
int take_name(std::string_view& text, std::span<const std::string_view> names) noexcept {
  for (std::size_t at = 0; at < names.size(); ++at) {
    for (const std::string_view name : {names[at], names[at].substr(0, 3)}) {
      if (!equal_in_any_case(text.substr(0, name.size()), name)) continue;
      text.remove_prefix(name.size());
      return static_cast<int>(at) + 1;
    }
  }
  return -1;
}

int number_of_name(std::string_view word, std::span<const std::string_view> names) noexcept {
  return word.size() == 3 ? take_name(word, names) : -1;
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
  if (number_of_name(text.substr(0, 3), day_names) > 0) {
    text.remove_prefix(3);
    take(text, ',');
    if (!take(text, ' ')) return Flaw::malformed;
  }
  const std::string_view first = take_word(text);
  const std::string_view second = take_word(text);
  const bool is_month_first = number_of_name(first, month_names) > 0;
  CivilTime time{.month = number_of_name(is_month_first ? first : second, month_names),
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

bool is_space(char c) noexcept { return c == ' ' || (c >= '\t' && c <= '\r'); }

void skip_spaces(std::string_view& text) noexcept {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
}

/// Takes no digit that would put the number past `highest`, so that `%m%d` reads 31 as the first of March.
bool take_in_range(std::string_view& text, int lowest, int highest, int& number) noexcept {
  skip_spaces(text);
  number = take_number(text, 1, 1);
  for (int left = highest / 10; number >= 0 && left > 0 && number * 10 <= highest; left /= 10) {
    const int digit = take_number(text, 1, 1);
    if (digit < 0) break;
    number = (number * 10) + digit;
  }
  return number >= lowest && number <= highest;
}

bool take_offset(std::string_view& text, CivilTime& time) noexcept {
  skip_spaces(text);
  // The sizes of +01:00, +0100, +01 and Z.
  for (const std::size_t size : {6, 5, 3, 1}) {
    time.offset_seconds = size <= text.size() ? parse_utc_offset(text.substr(0, size)) : std::nullopt;
    if (time.offset_seconds) return text.remove_prefix(size), true;
  }
  return false;
}

/// What the parts of a pattern have read so far.
struct PatternReading {
  CivilTime time{.month = 1, .day = 1};
  int day_of_year = 0;
  /// 1 for AM and 2 for PM.
  int half_day = 0;

  bool take_part(char letter, std::string_view& text) noexcept {
    switch (letter) {
      // Otherwise the 24 of 03/04/24 would pass for a year in the first century.
      case 'Y': return take_in_range(text, 1000, 9999, time.year);
      case 'y':
        if (!take_in_range(text, 0, 99, time.year)) return false;
        time.year += time.year < 69 ? 2000 : 1900;
        return true;
      case 'm': return take_in_range(text, 1, 12, time.month);
      case 'b': return (time.month = take_name(text, month_names)) > 0;
      case 'd': return take_in_range(text, 1, 31, time.day);
      case 'j': return take_in_range(text, 1, 366, day_of_year);
      case 'a': return take_name(text, day_names) > 0;
      case 'H': return take_in_range(text, 0, 23, time.hour);
      case 'I': return take_in_range(text, 1, 12, time.hour);
      case 'p': return (half_day = take_name(text, half_day_names)) > 0;
      case 'M': return take_in_range(text, 0, 59, time.minute);
      case 'S': return take_in_range(text, 0, 61, time.second);
      case 'f': return time.fraction = take_digits(text), true;
      case 'z': return take_offset(text, time);
      default: return take(text, letter);
    }
  }
};

/// In the parts that `PatternReading` knows. Empty for an unknown part.
std::string spelled_out(char letter) {
  constexpr std::array<std::pair<char, std::string_view>, 14> synonyms{{{'A', "%a"},
                                                                        {'B', "%b"},
                                                                        {'h', "%b"},
                                                                        {'e', "%d"},
                                                                        {'k', "%H"},
                                                                        {'l', "%I"},
                                                                        {'n', " "},
                                                                        {'t', " "},
                                                                        {'c', "%a %b %d %H:%M:%S %Y"},
                                                                        {'D', "%m/%d/%y"},
                                                                        {'F', "%Y-%m-%d"},
                                                                        {'r', "%I:%M:%S %p"},
                                                                        {'R', "%H:%M"},
                                                                        {'T', "%H:%M:%S"}}};
  for (const auto& [synonym, parts] : synonyms) {
    if (synonym == letter) return std::string(parts);
  }
  return std::string_view("YymbdjaHIpMSfz%").find(letter) != std::string_view::npos ? std::string{'%', letter} : "";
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
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      pattern_ += pattern[i];
      continue;
    }
    if (pattern[++i] == '-') ++i;
    const char letter = i < pattern.size() ? pattern[i] : ' ';
    if (letter == 'Z') refuse("has %Z, but zone abbreviations are ambiguous. Use %z for an offset, or set time_zone.");
    if (letter == 's') refuse("has %s. For epoch seconds, leave it out and set epoch_unit = \"s\".");
    const std::string parts = spelled_out(letter);
    if (parts.empty())
      refuse(std::string("has the unknown part %") + letter + ". Write it like \"%d/%m/%Y %H:%M:%S\".");
    pattern_ += parts;
  }
  // Where the first part with one of these letters is, from `at` on.
  const auto find = [this](std::string_view letters, std::size_t at = 0) {
    while ((at = pattern_.find('%', at)) != std::string::npos && letters.find(pattern_[at + 1]) == std::string::npos)
      at += 2;
    return at;
  };
  const auto has = [&](std::string_view letters) { return find(letters) != std::string::npos; };
  if (!has("Yy")) refuse("has no year. Write it like \"%d/%m/%Y %H:%M:%S\".");
  if (has("d") && !has("mb")) refuse("has a day but no month. %m is the month and %M the minute.");
  if (has("I") != has("p")) refuse("needs %I and %p together for a 12-hour clock, or %H alone for a 24-hour one.");
  const std::size_t clock = find("HIpMSf");
  if (clock == std::string::npos) {
    date_end_ = pattern_.size();
  } else if (find("Yymbdj", clock) == std::string::npos) {
    date_end_ = pattern_.find_last_not_of(" T,:-_@", clock - 1) + 1;
  }
}

Parsed TimePattern::parse(std::string_view text, TimeUnit resolution, const TimeZone& zone) const {
  PatternReading reading;
  CivilTime& time = reading.time;
  std::size_t at = 0;
  // Spreadsheets leave out a clock that shows midnight.
  for (; at < pattern_.size() && !(at == date_end_ && text.empty()); ++at) {
    if (is_space(pattern_[at])) {
      skip_spaces(text);
    } else if (pattern_[at] == '%' ? !reading.take_part(pattern_[++at], text) : !take(text, pattern_[at])) {
      return Flaw::malformed;
    }
  }
  if (!text.empty()) return Flaw::malformed;
  time.has_clock = at != date_end_;
  if (reading.half_day > 0) time.hour = (time.hour % 12) + (12 * (reading.half_day - 1));
  if (reading.day_of_year > 0) {
    const date::year year(time.year);
    const date::year_month_day day = date::sys_days(year / 1 / 1) + date::days(reading.day_of_year - 1);
    if (day.year() != year) return Flaw::malformed;
    time.month = static_cast<int>(static_cast<unsigned>(day.month()));
    time.day = static_cast<int>(static_cast<unsigned>(day.day()));
  }
  return to_ticks(time, resolution, zone);
}

}  // namespace weir
