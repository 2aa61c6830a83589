#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <weir/value.hpp>

#include "types/divisor.hpp"
#include "types/numbers.hpp"
#include "types/time_zone.hpp"

namespace weir {

inline constexpr std::int64_t seconds_a_day = 86'400;
inline constexpr std::int64_t nanos_a_second = 1'000'000'000;

struct CivilDate {
  std::int64_t year = 1970;
  std::int64_t month = 1;
  std::int64_t day = 1;
};

// Days count from 1970. Months and days past their ends run on into the next.
[[nodiscard]] CivilDate date_of(std::int64_t days) noexcept;
[[nodiscard]] std::int64_t days_of(CivilDate date) noexcept;
[[nodiscard]] std::int64_t days_in_month(std::int64_t year, std::int64_t month) noexcept;
/// A day that the month lacks becomes its last.
[[nodiscard]] std::int64_t plus_months(std::int64_t days, std::int64_t months) noexcept;
/// 0 for Sunday.
[[nodiscard]] constexpr std::int64_t weekday_of(std::int64_t days) noexcept { return ((days % 7) + 11) % 7; }

/// A time apart from any resolution.
struct Moment {
  std::int64_t seconds = 0;
  std::int64_t nanos = 0;

  [[nodiscard]] std::int64_t days() const noexcept { return floor_divide(seconds, seconds_a_day); }
  [[nodiscard]] std::int64_t second_of_day() const noexcept { return seconds - (days() * seconds_a_day); }
  /// The years 0 to 9999.
  [[nodiscard]] bool is_in_calendar() const noexcept { return seconds >= -62'167'219'200 && seconds < 253'402'300'800; }
};

/// The units of a job's times.
struct Ticks {
  explicit Ticks(TimeUnit resolution) noexcept
      : unit(resolution),
        digits(static_cast<int>(resolution)),
        second(powers_of_ten[digits]),
        day(second * seconds_a_day),
        nanos(nanos_a_second / second),
        by_second(second) {}

  [[nodiscard]] Moment moment(std::int64_t time) const noexcept {
    const std::int64_t seconds = by_second.floor_divide(time);
    return {seconds, static_cast<std::int64_t>(time - (Int128{seconds} * second)) * nanos};
  }
  /// Rounds down. It may not fit 64 bits.
  [[nodiscard]] Int128 of(Moment time) const noexcept { return (Int128{time.seconds} * second) + (time.nanos / nanos); }

  TimeUnit unit;
  int digits;
  std::int64_t second;
  std::int64_t day;
  /// In one tick.
  std::int64_t nanos;
  Divisor by_second;
};

/// Also by Java's names for offsets, such as `GMT+08:00`. Empty for an unknown one.
[[nodiscard]] std::optional<TimeZone> zone_named(std::string name);

/// Finds a zone's offsets for instants that lie near each other.
class ZoneOffsets {
 public:
  explicit ZoneOffsets(const TimeZone& zone) noexcept : zone_(zone) {}

  [[nodiscard]] std::int64_t at(std::int64_t seconds) {
    if (seconds < period_.begin || seconds >= period_.end) period_ = zone_.period_at(seconds);
    return period_.offset_seconds;
  }

 private:
  const TimeZone& zone_;
  TimeZone::Period period_;
};

}  // namespace weir
