#pragma once

#include <memory>
#include <weir/options.hpp>
#include <weir/pipeline.hpp>

#include "runtime/scheduler/runtime.hpp"

namespace weir {

/// Puts a runtime together with the file formats. `Threads::manual` implies sharded mode.
[[nodiscard]] std::unique_ptr<Runtime> assemble(const Pipeline& pipeline, Options options, Threads threads);

}  // namespace weir
