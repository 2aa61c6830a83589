#include "operators/join/walker.hpp"

#include <utility>

namespace weir {

Walker::Walker(const JoinPlan& plan, const OperatorContext& context, const StreamStates& streams)
    : plan_(plan),
      timeline_(context.timeline),
      streams_(streams),
      evaluator_(context.expressions),
      levels_(plan.inputs.size()),
      joined_(plan.inputs.size()),
      frame_(plan.inputs.size()) {}

void Walker::start(std::size_t stream, StoredRow row, JoinKey key, Range times) {
  key_ = key;
  pinned_stream_ = stream;
  pinned_ = row;
  // Without this, a key that one stream lacks would still cost the product of the others' rows.
  for (std::size_t other = 2; other < levels_.size(); ++other) {
    if (other == stream || streams_[other].has_epochs()) continue;
    if (streams_[other].index->newest(streams_[other].index_hash(key.hash, 0)) == nullptr) return;
  }
  enter(0, times);
}

void Walker::enter(std::size_t stream, Range times) {
  Level& level = levels_[stream];
  depth_ = stream + 1;
  level.times = times;
  level.offers_pinned = stream == pinned_stream_;
  level.offers_pinned ? level.candidates.close() : level.candidates.open(streams_[stream], key_.hash, times);
}

bool Walker::next(Work& budget) {
  while (!done()) {
    const std::size_t stream = depth_ - 1;
    Level& level = levels_[stream];
    const StoredRow* row = std::exchange(level.offers_pinned, false)
                               ? &pinned_
                               : level.candidates.next(streams_[stream], key_.cells, budget);
    if (row == nullptr) {
      if (!level.candidates.done()) return false;
      --depth_;
      continue;
    }
    joined_[stream] = *row;
    frame_.set(0, stream, row->cells, row->time);
    if (!passes(plan_.inputs[stream].condition) || !passes(plan_.inputs[stream].after)) continue;
    if (depth_ == levels_.size()) return true;
    // Two rows that each share a window with a third need not share one with each other.
    const bool narrows = stream != pinned_stream_ && levels_.size() > 2;
    enter(stream + 1, narrows ? level.times.within(timeline_.reach(stream, row->time)) : level.times);
  }
  return false;
}

bool Walker::passes(const std::optional<NodeId>& condition) {
  if (!condition) return true;
  evaluator_.begin(frame_.frame(1, 0), 1);
  return evaluator_.evaluate(*condition).words()[0] != 0;
}

}  // namespace weir
