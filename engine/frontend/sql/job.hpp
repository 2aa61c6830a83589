#pragma once

#include <span>
#include <string>
#include <weir/spec.hpp>

#include "plan/plan.hpp"

// Both throw `Error` for a mistake.

namespace weir {

/// `load_spec` for a SQL job. `file` is where its paths begin, and what messages call it.
[[nodiscard]] PipelineSpec sql_spec(const std::string& file, std::string text, std::span<const std::string> overrides);
/// `make_plan` for such a spec. An output that has been taken out of it is not computed.
[[nodiscard]] Plan make_sql_plan(PipelineSpec spec);

}  // namespace weir
