#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/written/line_encoder.hpp"
#include "runtime/sink.hpp"

namespace weir {

/// Whether a SQL job's output with this path is a folder, even if it has no partitions.
[[nodiscard]] bool is_output_folder(const std::string& path);

/// Adds a file to the folder, or to each of its partitions. `job` is the same for all runs from one checkpoint.
[[nodiscard]] std::unique_ptr<Sink> make_folder_sink(const std::string& folder, const OutputPlan& output,
                                                     std::unique_ptr<LineEncoder> lines, std::uint64_t job,
                                                     const SinkOptions& options);

}  // namespace weir
