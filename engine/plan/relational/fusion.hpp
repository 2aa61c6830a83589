#pragma once

#include <span>

#include "plan/relational/dataflow.hpp"

namespace weir {

/// Where the results are what a pipeline file could say, plans them as that: one window or one interval join, on the
/// streams as they are routed. It needs no exchange before the join, and takes grace. Returns whether it has.
/// Otherwise the plan is as it was.
bool fuse(Symbols& symbols, std::span<const Result> results, Plan& plan);

}  // namespace weir
