#pragma once

#include <string>
#include <weir/spec.hpp>

#include "outcome.hpp"
#include "status/diagnosis.hpp"

namespace weir::cli {

/// Says on standard error what became of every row, and what seems wrong.
void tell_summary(const PipelineSpec& spec, const Outcome& outcome, const Findings& findings,
                  const std::string& checkpoint_folder);

}  // namespace weir::cli
