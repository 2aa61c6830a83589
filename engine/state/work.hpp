#pragma once

#include <cstdint>
#include <limits>

namespace weir {

/// A budget, in rows stored, probed or written. A function that takes `Work&` spends from it, stops soon after it has
/// run out, and goes on from there when it is called again.
using Work = std::int64_t;

inline constexpr Work unlimited_work = std::numeric_limits<Work>::max() / 2;

}  // namespace weir
