#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plan/plan.hpp"

namespace weir {

/// A warning if an input's time would be a recent one in another unit than the one that it is read in.
[[nodiscard]] std::optional<std::string> wrong_unit_warning(const InputPlan& input, std::int64_t time);

}  // namespace weir
