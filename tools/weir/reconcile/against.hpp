#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <weir/spec.hpp>

namespace weir::reconcile {

/// Finds what `--against` names, or if it is empty the output's own file or table. Returns the file, or else leaves
/// the table in the output's `database`. `format` is from `--from`. Throws a wrong call.
[[nodiscard]] std::optional<FileSpec> find_written(PipelineSpec& spec, std::size_t output, const std::string& against,
                                                   Format format);

}  // namespace weir::reconcile
