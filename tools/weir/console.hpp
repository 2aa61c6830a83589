#pragma once

#include <string>
#include <string_view>
#include <weir/options.hpp>

// All that the program prints. Any thread may call these.

namespace weir::cli {

/// Results, to standard output. Throws `Error` for a closed pipe or a full disk.
void print(std::string_view text);
/// Text for people, to standard error, at any log level. It brings its own line ends.
void tell(std::string_view text);

/// One line to standard error, with its level in front. Fits `Options::log`.
void log(LogLevel level, std::string_view message);
void log_error(std::string_view message);
/// "debug", "info", "warning" or "error".
void set_log_level(const std::string& name);
[[nodiscard]] bool logs(LogLevel level);
/// Fits `Options::log_level`.
[[nodiscard]] LogLevel lowest_level_logged();

/// Shows one line at the foot of a terminal's standard error until anything else is printed. Empty removes it.
void show_status(std::string_view line);

}  // namespace weir::cli
