#include "runtime/recovery/operator_state.hpp"

#include <algorithm>

namespace weir {

void list_operator_state(const PhysicalPlan& physical, const std::deque<Shard>& shards, bool is_last, Bytes& storage,
                         std::vector<std::string_view>& pieces) {
  // All the room at once, so that the pieces stay in place.
  std::size_t most_bytes = 0;
  for (const OperatorPlan& plan : physical.operators) most_bytes += plan.id.size() + (2 * cell_overhead);
  char* at = storage.room(most_bytes * shards.size());
  for (const Shard& shard : shards) {
    for (std::size_t index = 0; index < physical.operators.size(); ++index) {
      const std::string_view state = shard.at(index).saved(is_last);
      if (state.empty()) continue;
      const char* head = at;
      at = write_number_cell(write_text_cell(at, physical.operators[index].id), std::ssize(state));
      pieces.insert(pieces.end(), {{head, at}, state});
    }
  }
}

void restore_operator_state(const PhysicalPlan& physical, std::deque<Shard>& shards, Saved saved,
                            const Frontier& frontier) {
  std::vector<Operator*> instances(shards.size());
  while (!saved.empty()) {
    const std::size_t index =
        std::ranges::find(physical.operators, saved.text(), &OperatorPlan::id) - physical.operators.begin();
    Saved::require(index < physical.operators.size());
    Saved state = saved.part(saved.number<std::size_t>());
    const auto* aggregate = std::get_if<FinalAggregatePlan>(&physical.operators[index].kind);
    if (aggregate != nullptr && aggregate->grouping.is_rebuilt) continue;
    for (std::size_t shard = 0; shard < shards.size(); ++shard) instances[shard] = &shards[shard].at(index);
    instances.front()->restore(state, instances);
    Saved::require(state.empty());
  }
  for (const Shard& shard : shards) {
    for (std::size_t index = 0; index < physical.operators.size(); ++index) shard.at(index).resume(frontier);
  }
}

}  // namespace weir
