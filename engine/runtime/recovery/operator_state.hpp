#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "runtime/scheduler/shard.hpp"
#include "state/saved.hpp"

// The operators' part of a checkpoint. It runs to the end, and is an id and a state for each operator of each shard
// that has one. The shards that it is dealt out to may be more or fewer.

namespace weir {

/// Appends the pieces of what the shards have saved at their last barrier. Some of them point into `storage`.
void list_operator_state(const PhysicalPlan& physical, const std::deque<Shard>& shards, bool is_last, Bytes& storage,
                         std::vector<std::string_view>& pieces);

/// Before the first turn. The state is as of `frontier`.
void restore_operator_state(const PhysicalPlan& physical, std::deque<Shard>& shards, Saved saved,
                            const Frontier& frontier);

}  // namespace weir
