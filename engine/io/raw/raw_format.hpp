#pragma once

#include <memory>

#include "io/text/text_format.hpp"
#include "plan/plan.hpp"

namespace weir {

/// Each line, also an empty one, is a row with one string. `input` outlives it.
[[nodiscard]] std::unique_ptr<TextFormat> make_raw_format(const InputPlan& input);

}  // namespace weir
