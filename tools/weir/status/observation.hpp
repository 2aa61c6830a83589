#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weir/stats.hpp>

#include "outcome.hpp"
#include "wording.hpp"

namespace weir::cli {

/// What only the clock tells about a source.
struct SourceTiming {
  /// Since its last row.
  double quiet_seconds = 0;
  /// For how long it has kept windows open that newer rows elsewhere have passed. Empty if it does not.
  std::optional<double> stalled_seconds;
  double longest_stall_seconds = 0;
};

/// An outside system that has failed, and is being tried again.
struct OpenOutage {
  /// What needs it, such as `output "dashboard"`.
  std::string part;
  double seconds = 0;
};

/// A run at one moment, with as much of its past as rates and findings need.
struct Observation {
  bool has_started = false;
  std::optional<Ending> ending;
  std::string error_message;
  double seconds = 0;
  Stats now;
  /// As of `recent_seconds` ago. Its lists are as long as those of `now`.
  Stats earlier;
  double recent_seconds = 0;
  /// At the sample that held the most.
  StateStats fullest;
  /// In the order of `now.sources`.
  std::vector<SourceTiming> timings;
  std::vector<OpenOutage> outages;
  /// What the machine, or the process's control group, has in all.
  std::size_t machine_bytes = 0;

  /// "starting", "running", or how it ended.
  [[nodiscard]] std::string_view phase() const noexcept {
    if (ending) return name_of(*ending);
    return has_started ? "running" : "starting";
  }
  /// How fast a figure has risen of late, for each second.
  [[nodiscard]] double rate(double before, double after) const noexcept {
    return recent_seconds > 0 ? std::max(0.0, after - before) / recent_seconds : 0;
  }
  [[nodiscard]] double rate(std::uint64_t before, std::uint64_t after) const noexcept {
    return rate(static_cast<double>(before), static_cast<double>(after));
  }
  /// The share of the recent time that a shard or an output was busy.
  [[nodiscard]] double busy_share(Duration before, Duration after) const noexcept;
};

/// Since 1970.
[[nodiscard]] inline double seconds_of(Timestamp time) noexcept {
  double ticks_a_second = 1;
  for (int digit = 0; digit < static_cast<int>(time.unit); ++digit) ticks_a_second *= 10;
  return static_cast<double>(time.ticks) / ticks_a_second;
}

/// Zero if the whole is.
[[nodiscard]] inline double share_of(std::uint64_t part, std::uint64_t whole) noexcept {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

/// Under the names that the metrics and the status give them.
[[nodiscard]] inline std::array<std::pair<std::string_view, std::size_t>, 6> state_parts(const StateStats& state) {
  return {{{"slab", state.slab_bytes},
           {"join_table", state.join_table_bytes},
           {"aggregate", state.aggregate_bytes},
           {"dedup", state.dedup_bytes},
           {"table", state.table_bytes},
           {"slack", state.slack_bytes}}};
}

inline double Observation::busy_share(Duration before, Duration after) const noexcept {
  return std::min(1.0, rate(seconds_of(before), seconds_of(after)));
}

}  // namespace weir::cli
