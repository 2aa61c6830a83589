#pragma once

#include <algorithm>

#include "operators/context.hpp"
#include "operators/operator.hpp"
#include "plan/physical/physical_plan.hpp"

namespace weir {

/// Counts the hits and misses of the table joins that need the joined row, and passes every row on.
class CountLookups final : public Operator {
 public:
  CountLookups(const CountLookupsPlan& plan, const OperatorContext& context)
      : plan_(plan), counts_(context.join_counts), evaluator_(context.expressions) {}

  void push(const Batch& batch) override {
    if (batch.sign > 0 && !batch.rows.empty() && (batch.step == nullptr || !batch.step->corrects)) count(batch);
    emit(batch);
  }

 private:
  void count(const Batch& batch) {
    evaluator_.begin(batch.columns, batch.rows);
    const auto found = [&](NodeId node) -> std::uint64_t {
      const Column rows = evaluator_.evaluate(node);
      return std::ranges::count_if(batch.rows, [&](std::size_t row) { return !rows.is_null(row); });
    };
    for (const LookupTally& tally : plan_.lookups) counts_[tally.join].add(batch.rows.size(), found(tally.match));
    for (const LookupTally& tally : plan_.later_matches)
      counts_[tally.join].add(found(tally.lookup), found(tally.match));
  }

  const CountLookupsPlan& plan_;
  std::span<JoinCounts> counts_;
  Evaluator evaluator_;
};

}  // namespace weir
