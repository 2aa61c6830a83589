#pragma once

#include <string>
#include <weir/spec.hpp>

#include "status/diagnosis.hpp"
#include "status/observation.hpp"

namespace weir::cli {

/// For `/metrics`, in Prometheus's text format.
[[nodiscard]] std::string metrics_text(const PipelineSpec& spec, const Observation& run, const Findings& findings);

}  // namespace weir::cli
