#include "functions/calendar.hpp"

#include <date/date.h>

#include <algorithm>
#include <weir/error.hpp>

namespace weir {

// The library's years have 16 bits, and the calendar repeats every 400 of them.
constexpr std::int64_t days_an_era = 146'097;

CivilDate date_of(std::int64_t days) noexcept {
  const date::year_month_day day{date::sys_days{date::days{days % days_an_era}}};
  return {int{day.year()} + (days / days_an_era * 400), unsigned{day.month()}, unsigned{day.day()}};
}

std::int64_t days_of(CivilDate date) noexcept {
  const std::int64_t years = floor_divide(date.month - 1, 12);
  const std::int64_t year = date.year + years;
  const date::sys_days first =
      date::year(static_cast<int>(year % 400)) / static_cast<int>(date.month - (12 * years)) / 1;
  return first.time_since_epoch().count() + (year / 400 * days_an_era) + date.day - 1;
}

std::int64_t days_in_month(std::int64_t year, std::int64_t month) noexcept {
  return days_of({year, month + 1, 1}) - days_of({year, month, 1});
}

std::int64_t plus_months(std::int64_t days, std::int64_t months) noexcept {
  const CivilDate date = date_of(days);
  return std::min(days_of({date.year, date.month + months, date.day}),
                  days_of({date.year, date.month + months + 1, 0}));
}

std::optional<TimeZone> zone_named(std::string name) {
  if ((name.starts_with("GMT") || name.starts_with("UTC")) && name.find_first_of("+-") == 3) {
    name.erase(0, 3);
    if (name.size() == 2 || name.find(':') == 2) name.insert(1, "0");
  }
  try {
    return TimeZone(name);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace weir
