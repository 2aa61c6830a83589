#pragma once

#include <string>
#include <string_view>
#include <weir/file_handle.hpp>

// Temporary files. Each call throws `Error`, whose message ends in `way_out`.

namespace weir::cli {

/// Throws with the cause that `errno` gives.
[[noreturn]] void fail_io(const std::string& what, std::string_view way_out = "");

[[nodiscard]] FileHandle temporary_file(const std::string& folder, std::string_view way_out);
/// Reads a pipe to its end, into a temporary file. "-" is standard input.
[[nodiscard]] FileHandle copy_of_pipe(const std::string& path, const std::string& folder, std::string_view way_out);

}  // namespace weir::cli
