#pragma once

#include <cstdint>

namespace weir::test {

/// How often any thread of this program has called `operator new`.
[[nodiscard]] std::uint64_t allocations() noexcept;

}  // namespace weir::test
