#pragma once

#include <string>
#include <weir/spec.hpp>

#include "status/diagnosis.hpp"
#include "status/history.hpp"
#include "status/observation.hpp"

// The two JSON documents. The status has every member of the report, in the same place.

namespace weir::cli {

/// For `--report`.
[[nodiscard]] std::string report_json(const Observation& run, const Findings& findings);
/// For `/status.json`.
[[nodiscard]] std::string status_json(const PipelineSpec& spec, const Observation& run, const Findings& findings,
                                      const History& history);

}  // namespace weir::cli
