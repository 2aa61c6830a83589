#include "types/time_zone.hpp"

#include <date/tz.h>

#include <algorithm>
#include <array>
#include <utility>
#include <weir/error.hpp>

#include "types/numbers.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

std::optional<int> take_two_digits(std::string_view& text) noexcept {
  if (text.size() < 2 || !is_digit(text[0]) || !is_digit(text[1])) return std::nullopt;
  const int number = ((text[0] - '0') * 10) + (text[1] - '0');
  text.remove_prefix(2);
  return number;
}

/// Zone files list clock changes up to 2037. A later time follows the last listed year that has the same calendar.
date::local_seconds within_listed_years(date::local_seconds time) {
  constexpr date::year last_listed{2037};
  const date::year year = date::year_month_day(date::floor<date::days>(time)).year();
  if (year <= last_listed) return time;
  const auto new_year = [](date::year of) { return date::local_days(of / 1 / 1); };
  date::year like = last_listed;
  while (like.is_leap() != year.is_leap() || date::weekday(new_year(like)) != date::weekday(new_year(year))) --like;
  return time - (new_year(year) - new_year(like));
}

date::local_info info_at(const date::time_zone& zone, std::int64_t local_seconds) {
  return zone.get_info(within_listed_years(date::local_seconds(std::chrono::seconds(local_seconds))));
}

std::int64_t ticks_a_second(TimeUnit unit) { return powers_of_ten[static_cast<unsigned>(unit)]; }

/// The calendar ends with the year 32767. Times further out have the offset of the nearest that it knows.
std::int64_t calendar_seconds(std::int64_t ticks, TimeUnit unit) {
  constexpr std::int64_t furthest = 900'000'000'000;
  return std::clamp(floor_divide(ticks, ticks_a_second(unit)), -furthest, furthest);
}

std::int64_t plus_seconds(std::int64_t ticks, std::int64_t seconds, TimeUnit unit) {
  return static_cast<std::int64_t>(
      std::clamp<Int128>(ticks + (Int128{seconds} * ticks_a_second(unit)), lowest_int, highest_int));
}

/// Hours east of UTC, for the letters that mean the same in all zones. CST, IST, BST and PST, among others, do not.
constexpr std::array<std::pair<std::string_view, int>, 18> unique_letters = {{{"WET", 0},
                                                                              {"WEST", 1},
                                                                              {"CET", 1},
                                                                              {"CEST", 2},
                                                                              {"EET", 2},
                                                                              {"EEST", 3},
                                                                              {"EST", -5},
                                                                              {"EDT", -4},
                                                                              {"MST", -7},
                                                                              {"MDT", -6},
                                                                              {"PDT", -7},
                                                                              {"HKT", 8},
                                                                              {"JST", 9},
                                                                              {"KST", 9},
                                                                              {"AEST", 10},
                                                                              {"AEDT", 11},
                                                                              {"NZST", 12},
                                                                              {"NZDT", 13}}};

}  // namespace

std::optional<std::int64_t> parse_utc_offset(std::string_view text) noexcept {
  if (text == "Z" || text == "z" || equal_in_any_case(text, "UTC") || text == "GMT") return 0;
  // Java and JavaScript write GMT+01:00.
  if (!take(text, "GMT")) take(text, "UTC");
  const bool west = take(text, '-');
  if (!west && !take(text, '+')) return std::nullopt;
  const std::optional<int> hours = take_two_digits(text);
  const std::optional<int> minutes = take(text, ':') || !text.empty() ? take_two_digits(text) : 0;
  if (!hours || !minutes || !text.empty() || *hours > 23 || *minutes > 59) return std::nullopt;
  return ((*hours * 60) + *minutes) * (west ? -60 : 60);
}

TimeZone::TimeZone(const std::string& name, std::optional<RepeatedHour> repeated_hour) : repeated_hour_(repeated_hour) {
  if (name.empty()) return;
  // As a zone's name, GMT+01 is east to some programs and west to others.
  const bool is_named_offset = name.size() > 3 && (name.starts_with("GMT") || name.starts_with("UTC"));
  if (const std::optional<std::int64_t> offset = parse_utc_offset(name); offset && !is_named_offset) {
    offset_seconds_ = *offset;
    return;
  }
  try {
    zone_ = date::locate_zone(name);
    // A zone reads its file on first use, which must not fail in the middle of a run.
    static_cast<void>(look_up(0));
  } catch (const std::runtime_error&) {
    throw Error(ErrorKind::pipeline, "time_zone \"" + name +
                                         "\" is not known. Give an offset such as \"+08:00\", or a name such as "
                                         "\"Europe/Paris\" (names need the tzdata package).");
  }
}

Parsed TimeZone::look_up(std::int64_t local_seconds) const {
  const date::local_info info = info_at(*zone_, local_seconds);
  if (info.result == date::local_info::nonexistent) return Flaw::skipped_time;
  if (info.result == date::local_info::ambiguous) {
    if (!repeated_hour_) return Flaw::repeated_time;
    if (repeated_hour_ == RepeatedHour::later) return local_seconds - info.second.offset.count();
  }
  return local_seconds - info.first.offset.count();
}

Parsed TimeZone::start_of_day(std::int64_t local_seconds) const {
  return local_seconds - (zone_ == nullptr ? offset_seconds_ : info_at(*zone_, local_seconds).first.offset.count());
}

Parsed TimeZone::to_utc(std::int64_t local_seconds, std::string_view letters) const {
  bool lacks_letters = false;
  if (zone_ != nullptr) {
    const date::local_info info = info_at(*zone_, local_seconds);
    const bool is_second = info.result != date::local_info::unique && info.second.abbrev == letters;
    if (is_second && info.first.abbrev == letters) return look_up(local_seconds);
    if (is_second || info.first.abbrev == letters) {
      return local_seconds - (is_second ? info.second : info.first).offset.count();
    }
    // The database calls Singapore's time +08, where Java says SGT.
    lacks_letters = info.first.abbrev.starts_with('+') || info.first.abbrev.starts_with('-');
  }
  for (const auto& [known, hours] : unique_letters) {
    if (known == letters) return local_seconds - (std::int64_t{hours} * 3600);
  }
  return lacks_letters ? look_up(local_seconds) : Flaw::unknown_zone;
}

TimeZone::Period TimeZone::period_at(std::int64_t seconds) const {
  if (zone_ == nullptr) return {lowest_int, highest_int, offset_seconds_};
  const date::local_seconds time{std::chrono::seconds(calendar_seconds(seconds, TimeUnit::s))};
  const date::local_seconds listed = within_listed_years(time);
  const date::sys_info info = zone_->get_info(date::sys_seconds(listed.time_since_epoch()));
  // Each later year follows another listed one, so a period ends with its year.
  const date::year year = date::year_month_day(date::floor<date::days>(listed)).year();
  const date::sys_seconds begin = std::max<date::sys_seconds>(info.begin, date::sys_days(year / 1 / 1));
  const date::sys_seconds end = std::min<date::sys_seconds>(info.end, date::sys_days(++date::year(year) / 1 / 1));
  const auto unlisted = [&](date::sys_seconds at) { return (at.time_since_epoch() + (time - listed)).count(); };
  return {unlisted(begin), unlisted(end), info.offset.count()};
}

std::int64_t TimeZone::to_local(std::int64_t instant, TimeUnit unit) const {
  return plus_seconds(instant, period_at(calendar_seconds(instant, unit)).offset_seconds, unit);
}

std::int64_t TimeZone::lowest_local_from(std::int64_t instant, TimeUnit unit) const {
  const std::int64_t seconds = calendar_seconds(instant, unit);
  Period period = period_at(seconds);
  std::int64_t lowest = plus_seconds(instant, period.offset_seconds, unit);
  // No clock was ever put back by more than a day.
  while (period.end <= seconds + 86'400 && period.end == calendar_seconds(period.end, TimeUnit::s)) {
    period = period_at(period.end);
    lowest = std::min(lowest, plus_seconds(0, period.begin + period.offset_seconds, unit));
  }
  return lowest;
}

std::int64_t TimeZone::to_instant(std::int64_t local, TimeUnit unit) const {
  const std::int64_t seconds = calendar_seconds(local, unit);
  return plus_seconds(local, start_of_day(seconds).bits - seconds, unit);
}

std::int64_t TimeZone::last_instant_before(std::int64_t local, TimeUnit unit) const {
  const std::int64_t shown = std::max(local, lowest_int + 1) - 1;
  if (zone_ == nullptr) return plus_seconds(shown, -offset_seconds_, unit);
  const std::int64_t seconds = calendar_seconds(shown, unit);
  const date::local_info info = info_at(*zone_, seconds);
  if (info.result == date::local_info::nonexistent) {
    return plus_seconds(-1, period_at(seconds - info.second.offset.count()).end, unit);
  }
  return plus_seconds(shown, -(info.result == date::local_info::unique ? info.first : info.second).offset.count(),
                      unit);
}

}  // namespace weir
