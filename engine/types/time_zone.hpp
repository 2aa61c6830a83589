#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <weir/spec.hpp>

#include "types/parsed.hpp"

namespace date {
class time_zone;
}

namespace weir {

/// Seconds east of UTC, from `Z`, `UTC`, `+01`, `+0100` or `+01:00`.
[[nodiscard]] std::optional<std::int64_t> parse_utc_offset(std::string_view text) noexcept;

/// Where times that carry no offset were taken. Any thread may use it.
class TimeZone {
 public:
  TimeZone() = default;
  /// An offset or a name of the system's zone database. Empty is UTC. Throws `Error` for any other.
  /// Under `in_order` it gives the earlier reading, and leaves the choice to `OrderedValues`.
  explicit TimeZone(const std::string& name, std::optional<RepeatedHour> repeated_hour = {});

  // These take a local time and give UTC, both in seconds since 1970.
  [[nodiscard]] Parsed to_utc(std::int64_t local_seconds) const {
    return zone_ == nullptr ? local_seconds - offset_seconds_ : look_up(local_seconds);
  }
  /// For a date alone: the day begins once, even if the clocks skipped or repeated its midnight.
  [[nodiscard]] Parsed start_of_day(std::int64_t local_seconds) const;
  /// For a time that has its zone's letters, such as `CEST`, in place of an offset.
  [[nodiscard]] Parsed to_utc(std::int64_t local_seconds, std::string_view letters) const;

  /// A stretch of instants, in seconds since 1970, in which the clocks are not changed. It excludes its end.
  struct Period {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::int64_t offset_seconds = 0;
  };
  /// It takes a search, so a loop keeps the last one.
  [[nodiscard]] Period period_at(std::int64_t seconds) const;
  [[nodiscard]] bool is_utc() const noexcept { return zone_ == nullptr && offset_seconds_ == 0; }

  // These take and give ticks of `unit`. A result past 64 bits is the nearest that fits.
  /// What the clocks show at an instant.
  [[nodiscard]] std::int64_t to_local(std::int64_t instant, TimeUnit unit = TimeUnit::s) const;
  /// The lowest time that the clocks show at this or any later instant.
  [[nodiscard]] std::int64_t lowest_local_from(std::int64_t instant, TimeUnit unit = TimeUnit::s) const;
  /// As in Java: a time that is repeated or skipped has the offset from before the change.
  [[nodiscard]] std::int64_t to_instant(std::int64_t local, TimeUnit unit = TimeUnit::s) const;
  /// The last instant at which the clocks show less than `local`.
  [[nodiscard]] std::int64_t last_instant_before(std::int64_t local, TimeUnit unit = TimeUnit::s) const;

 private:
  [[nodiscard]] Parsed look_up(std::int64_t local_seconds) const;

  const date::time_zone* zone_ = nullptr;
  std::int64_t offset_seconds_ = 0;
  std::optional<RepeatedHour> repeated_hour_;
};

}  // namespace weir
