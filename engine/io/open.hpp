#pragma once

#include <memory>
#include <span>
#include <string>
#include <weir/files.hpp>
#include <weir/row.hpp>
#include <weir/spec.hpp>

#include "plan/plan.hpp"
#include "runtime/driver.hpp"
#include "runtime/reader.hpp"
#include "runtime/sink.hpp"

// Opens a pipeline's files in their formats. Each call throws `Error`, and none waits for a pipe's writer.
// `refuse_overwrites` comes before any sink is opened.

namespace weir {

/// `input` outlives the reader.
[[nodiscard]] std::unique_ptr<Reader> open_reader(const InputPlan& input, const ReaderOptions& options);
/// The same for workers on threads. If a claim would have to read, and `options.wake` is set, a thread reads ahead.
[[nodiscard]] std::unique_ptr<Reader> open_reader_for_workers(const InputPlan& input, const ReaderOptions& options);

/// `open_reader` for one file, whatever its name.
[[nodiscard]] std::unique_ptr<Reader> open_file_reader(const InputPlan& input, const ReaderOptions& options);
/// `columns` outlives the sink.
[[nodiscard]] std::unique_ptr<Sink> open_sink(const OutputSpec& output, std::span<const Field> columns,
                                              const SinkOptions& options = {});
/// For the file or folder of any output of a plan, which outlives the sink. Of a finished job it only checks the
/// output, and returns null.
[[nodiscard]] std::unique_ptr<Sink> open_file_output(const Plan& plan, std::size_t output, const SinkOptions& options,
                                                     const EngineContext& context);
[[nodiscard]] std::unique_ptr<AsideSink<LateRow>> open_late_sink(const PipelineSpec& spec,
                                                                 const SinkOptions& options = {});
[[nodiscard]] std::unique_ptr<AsideSink<RejectedRow>> open_rejects_sink(const std::string& path,
                                                                        const SinkOptions& options = {});

/// Throws unless the file is as the job left it when it finished.
void refuse_changed_output(const std::string& path, Format format, const SinkOptions& options);

}  // namespace weir
