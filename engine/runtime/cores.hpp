#pragma once

#include <vector>

namespace weir {

/// The cores in this thread's affinity mask, from the one that it is on, so that small engines spread out.
[[nodiscard]] std::vector<int> usable_cores();
/// Pins this thread. Returns 0, or the `errno` of the refusal.
[[nodiscard]] int pin_to(int core) noexcept;

}  // namespace weir
