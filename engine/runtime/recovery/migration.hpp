#pragma once

#include "plan/plan.hpp"
#include "state/saved.hpp"

namespace weir {

/// Turns what follows the sinks' marks in a checkpoint of version 1 or 2 into version 3. Those have each aggregate's
/// state once for all shards, and then each shard's slabs as they lay in memory.
[[nodiscard]] Bytes migrate_to_operators(const Plan& plan, Saved saved);

}  // namespace weir
