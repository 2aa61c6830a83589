#pragma once

#include <span>
#include <string>
#include <vector>
#include <weir/spec.hpp>
#include <weir/value.hpp>

// Questions about files, for tools around a pipeline. Any thread may ask them. They write nothing.

namespace weir {

/// Throws `Error` if the pipeline would write over one of its inputs or its own file, or write one file twice, under
/// any name. `also_written` are the caller's own outputs, such as a report. An `Engine` makes this check itself.
void refuse_overwrites(const PipelineSpec& spec, std::span<const std::string> also_written = {});

}  // namespace weir
