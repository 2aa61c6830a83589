#pragma once

#include <string>
#include <weir/spec.hpp>

// Where rows come from and go to, in words. They hold no address of a server, so they cannot hold a password.

namespace weir::cli {

[[nodiscard]] bool is_standard_output(const OutputSpec& output) noexcept;

/// "orders.csv", "standard input", "topic orders".
[[nodiscard]] std::string origin_of(const SourceSpec& source);
/// The same, or "Redis hashes user:{userId}", "MySQL table users".
[[nodiscard]] std::string origin_of(const TableSpec& table);
/// "out.csv", "standard output", "topic results", "SQLite table dashboard".
[[nodiscard]] std::string destination_of(const OutputSpec& output);
/// Empty if late rows are not kept.
[[nodiscard]] std::string destination_of(const LateSpec& late);

}  // namespace weir::cli
