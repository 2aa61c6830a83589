#pragma once

#include <functional>
#include <span>
#include <string>

#include "gen/workload.hpp"

namespace weir::gen {

/// Makes a named pipe at each path, calls `when_ready`, and feeds each its input at the pace of the clock, with times
/// that begin when the first reader comes. It ends with the rows, at Ctrl-C or SIGTERM, or when a reader goes away, and
/// removes the pipes. Returns the signal, or 0. Throws `Error`.
int write_live(const Workload& workload, const Settings& settings, std::span<const std::string> paths,
               const std::function<void()>& when_ready);

}  // namespace weir::gen
