#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "operators/window/timeline.hpp"
#include "types/limits.hpp"

namespace weir {

inline constexpr Range event_times{-limits::event_time_ticks, limits::event_time_ticks};

/// The newest time of a run of rows, which one wrong clock does not move. A row that lies more than `longest_step` past
/// it is a jump, and counts only if the row before was one too.
struct NewestTime {
  std::int64_t time = start_of_time;
  /// The time of the row before, if that was a jump.
  std::int64_t jump = start_of_time;

  /// With a `longest_step` of 0, no row is a jump. Returns whether the time has moved.
  bool take(std::int64_t row, std::int64_t longest_step) noexcept {
    const std::int64_t jump_before = std::exchange(jump, start_of_time);
    if (is_jump(row, longest_step)) {
      jump = row;
      row = std::min(row, jump_before);
    }
    if (row <= time) return false;
    time = row;
    return true;
  }

  [[nodiscard]] bool is_jump(std::int64_t row, std::int64_t longest_step) const noexcept {
    return longest_step != 0 && time != start_of_time && row > time + longest_step;
  }

  /// What the time becomes at most if the next row confirms a jump.
  [[nodiscard]] std::int64_t with_jump() const noexcept { return std::max(time, jump); }

  friend bool operator==(const NewestTime&, const NewestTime&) = default;
};

}  // namespace weir
