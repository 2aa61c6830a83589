#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace weir {

/// How many cores' time this process may use, rounded up: the lowest quota of its control group and of those above it,
/// in version 1 or 2. Empty if there is none. `root` stands before every path that is read.
[[nodiscard]] std::optional<std::size_t> cpu_quota(const std::string& root = "");

}  // namespace weir
