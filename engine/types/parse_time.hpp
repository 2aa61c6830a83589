#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <weir/value.hpp>

#include "types/parsed.hpp"
#include "types/time_zone.hpp"

namespace weir {

/// ISO 8601, its near spellings that start with the year, and dates that name their month, in ticks of `resolution`.
/// Finer digits round down.
[[nodiscard]] Parsed parse_iso_time(std::string_view text, TimeUnit resolution, const TimeZone& zone);

/// A `strptime` pattern, in English, with `%f` for the digits of a fraction of a second. Any thread may use it.
class TimePattern {
 public:
  /// Throws `Error` for a pattern that cannot give an instant.
  explicit TimePattern(const std::string& pattern);

  [[nodiscard]] Parsed parse(std::string_view text, TimeUnit resolution, const TimeZone& zone) const;

 private:
  /// With parts such as `%T` spelled out.
  std::string pattern_;
  /// Where the date ends, if all of it stands before the clock.
  std::optional<std::size_t> date_end_;
};

}  // namespace weir
