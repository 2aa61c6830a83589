#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "operators/batch.hpp"
#include "operators/window/timeline.hpp"

// Keys, rows and windows as people read them, for traces and statistics.

namespace weir {

/// One row of a key's columns, with commas between its values.
[[nodiscard]] std::string key_text(const Plan& plan, std::span<const NodeId> key, Columns columns, std::size_t row);
/// The key of a packed row.
[[nodiscard]] std::string key_text(const Plan& plan, std::size_t stream, const char* cells);
/// Whether a key's text is what a user has typed. Zeros at the end of a fraction do not count.
[[nodiscard]] bool is_same_key(std::string_view text, std::string_view typed) noexcept;

/// A time or, where counts are used, a row's number.
[[nodiscard]] std::string moment_text(const Timeline& timeline, std::int64_t time);
[[nodiscard]] std::string window_text(const Timeline& timeline, const Window& window);

/// Adds a note for each joined row of the traced key, which says whether it is among those that have `passed` into an
/// output.
void trace_joined_rows(const Plan& plan, const Timeline& timeline, std::string_view traced_key, std::size_t output,
                       const Batch& batch, RowNumbers passed, Bytes& records);

/// The same for the results of a dataflow that have the key in any column.
void trace_results(std::string_view traced_key, const OutputPlan& output, const Batch& batch, Bytes& records);

}  // namespace weir
