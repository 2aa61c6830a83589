#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <weir/error.hpp>

#include "plan/plan.hpp"

// What to tell a user whose state nears or reaches `memory_limit`.

namespace weir {

struct Stages;

[[nodiscard]] std::string memory_warning(const Stages& stages);
[[nodiscard]] Error memory_error(const Stages& stages);
[[nodiscard]] Error table_memory_error(const InputPlan& table, std::size_t limit_bytes, std::uint64_t rows);
/// The limit is too low for an engine that holds nothing.
[[nodiscard]] Error startup_memory_error(std::size_t limit_bytes, std::size_t shards);

}  // namespace weir
