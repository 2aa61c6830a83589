#include "operators/packer.hpp"

namespace weir {

Packer::Packer(const Plan& plan, const Tables& tables, std::size_t own_shard, std::size_t shards)
    : plan_(plan),
      own_shard_(own_shard),
      by_key_(shards > 1 && (plan.streams.size() > 1 || plan.keeps_arrival)),
      evaluator_(plan, tables),
      join_counts_(plan.spec.joins.size()) {}

const PackedRows& Packer::pack(std::size_t stream) {
  const StreamPlan& plan = plan_.streams[stream];
  const Selection& selection = evaluator_.selection();
  for (const LookupTally& tally : plan.lookups) {
    const Value* found = evaluator_.evaluate(tally.lookup);
    std::uint64_t matched = 0;
    for (const std::size_t row : selection) matched += found[row].is_null() ? 0 : 1;
    join_counts_[tally.join].tried.add(selection.size);
    join_counts_[tally.join].matched.add(matched);
  }
  evaluator_.keep(plan.filter);
  packed_.pack(evaluator_.evaluate(plan.cells), selection);
  return packed_;
}

void Packer::route_packed(std::size_t stream, const std::int64_t* times) {
  const Selection& selection = evaluator_.selection();
  for (std::size_t i = 0; i < selection.size; ++i) route(stream, times[selection.rows[i]], packed_[i]);
}

}  // namespace weir
