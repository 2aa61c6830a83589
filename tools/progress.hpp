#pragma once

#include <weir/engine.hpp>
#include <weir/spec.hpp>

namespace weir::cli {

/// Lets the engine run to its end. On a terminal that no results go to, it shows a progress bar meanwhile.
void run_with_progress(Engine& engine, const PipelineSpec& spec);

}  // namespace weir::cli
