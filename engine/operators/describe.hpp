#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "operators/window/timeline.hpp"
#include "vector/column.hpp"

// Keys, rows and windows as people read them, for traces and statistics.

namespace weir {

class JoinedRows;

/// One row of a key's columns, with commas between its values.
[[nodiscard]] std::string key_text(const Plan& plan, std::span<const NodeId> key, Columns columns, std::size_t row);
/// The key of a packed row.
[[nodiscard]] std::string key_text(const Plan& plan, std::size_t stream, const char* cells);
/// Whether a key's text is what a user has typed. Zeros at the end of a fraction do not count.
[[nodiscard]] bool is_same_key(std::string_view text, std::string_view typed) noexcept;
[[nodiscard]] bool has_key(const Plan& plan, const JoinedRows& rows, std::size_t row, std::string_view typed);

/// A time or, where counts are used, a row's number.
[[nodiscard]] std::string moment_text(const Timeline& timeline, std::int64_t time);
[[nodiscard]] std::string window_text(const Timeline& timeline, const Window& window);
/// Such as `orders at 2024-03-01T06:00:00Z with no payments`.
[[nodiscard]] std::string joined_text(const Plan& plan, const Timeline& timeline, const JoinedRows& rows,
                                      std::size_t row);

}  // namespace weir
