#pragma once

#include <weir/engine.hpp>
#include <weir/spec.hpp>

namespace weir::cli {

class Monitor;

/// Lets the engine run to its end. On a terminal that no results go to, it shows a progress bar meanwhile.
/// The monitor, if there is one, gets its samples.
void run_with_progress(Engine& engine, const PipelineSpec& spec, Monitor* monitor);

}  // namespace weir::cli
