#pragma once

#include <string>
#include <weir/spec.hpp>

#include "outcome.hpp"

namespace weir::cli {

/// Says on standard error what became of every row.
void tell_summary(const PipelineSpec& spec, const Outcome& outcome, const std::string& checkpoint_folder);
/// The same for programs, as JSON.
[[nodiscard]] std::string report_of(const Outcome& outcome);

}  // namespace weir::cli
