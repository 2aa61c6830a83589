#include "value/time_zone.hpp"

#include <date/tz.h>

#include <weir/error.hpp>

#include "value/text.hpp"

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

}  // namespace

std::optional<std::int64_t> parse_utc_offset(std::string_view text) noexcept {
  if (text == "Z" || text == "z" || equal_in_any_case(text, "UTC") || text == "GMT") return 0;
  const bool west = take(text, '-');
  if (!west && !take(text, '+')) return std::nullopt;
  const std::optional<int> hours = take_two_digits(text);
  const std::optional<int> minutes = take(text, ':') || !text.empty() ? take_two_digits(text) : 0;
  if (!hours || !minutes || !text.empty() || *hours > 23 || *minutes > 59) return std::nullopt;
  return ((*hours * 60) + *minutes) * (west ? -60 : 60);
}

TimeZone::TimeZone(const std::string& name) {
  if (name.empty()) return;
  if (const std::optional<std::int64_t> offset = parse_utc_offset(name)) {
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
  const date::local_seconds time{std::chrono::seconds(local_seconds)};
  const date::local_info info = zone_->get_info(within_listed_years(time));
  if (info.result == date::local_info::ambiguous) return Flaw::repeated_time;
  if (info.result == date::local_info::nonexistent) return Flaw::skipped_time;
  return local_seconds - info.first.offset.count();
}

}  // namespace weir
