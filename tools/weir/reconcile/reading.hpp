#pragma once

#include <span>
#include <string>
#include <string_view>
#include <weir/options.hpp>
#include <weir/spec.hpp>

namespace weir::reconcile {

/// For an inline engine that leaves outside systems as they are.
[[nodiscard]] Options reading_options();

/// A pipeline that passes on these fields of each row of one source, and then its `arrival()`. It has no window, so
/// no row is late and none is held.
[[nodiscard]] PipelineSpec reader_of(SourceSpec source, std::span<const std::string> fields, TimeUnit resolution,
                                     RowCallback on_row);

/// A source, still without a path, that declares these columns.
[[nodiscard]] SourceSpec source_with(std::span<const Field> columns);

/// For an expression.
[[nodiscard]] std::string as_quoted_name(std::string_view name);

}  // namespace weir::reconcile
