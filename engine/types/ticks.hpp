#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

#include "types/format.hpp"
#include "types/numbers.hpp"

// Ticks of a pipeline's resolution, to and from the types that people read.

namespace weir {

[[nodiscard]] inline Duration duration_of(std::int64_t ticks, TimeUnit unit) noexcept {
  return Duration(rescale(ticks, static_cast<unsigned>(unit), 9).value_or(ticks < 0 ? lowest_int : highest_int));
}

[[nodiscard]] inline std::int64_t ticks_of(Duration duration, TimeUnit unit) noexcept {
  return floor_divide(duration.count(), powers_of_ten[9 - static_cast<unsigned>(unit)]);
}

[[nodiscard]] inline timespec timespec_of(Duration duration) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {seconds.count(), (duration - seconds).count()};
}

}  // namespace weir
