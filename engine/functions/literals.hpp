#pragma once

#include <string_view>

#include "functions/site.hpp"

namespace weir {

[[nodiscard]] Typed number_literal(const Site& site, std::string_view digits);
[[nodiscard]] Typed interval_literal(const Site& site, const Syntax& syntax);

/// A unit of time, such as `hour`: a number of nanoseconds or of months.
struct TimeStep {
  std::string_view name;
  std::int64_t nanos = 0;
  std::int64_t months = 0;
};

/// Refuses an unknown one.
[[nodiscard]] const TimeStep& time_step(const Site& site, std::string_view name);

}  // namespace weir
