#pragma once

#include <weir/survey.hpp>

#include "survey/observations.hpp"

namespace weir {

/// The peak state of `plan` on the observed input, with as many shards as were observed for.
[[nodiscard]] StateEstimate estimate_state(const Plan& plan, const AllObservations& seen);

}  // namespace weir
