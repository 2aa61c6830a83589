#include "operators/join/walker.hpp"

#include <algorithm>
#include <utility>

namespace weir {

Walker::Walker(const JoinPlan& plan, const OperatorContext& context, StreamStates& streams)
    : plan_(plan),
      timeline_(context.timeline),
      streams_(streams),
      evaluator_(context.expressions),
      levels_(plan.inputs.size()),
      joined_(plan.inputs.size()),
      frame_(plan.inputs.size()),
      aside_(&streams[0].slab_account) {}

void Walker::start(std::size_t stream, StoredRow row, JoinKey key, Range times) {
  walk_ = {.key = key.cells, .pinned_stream = stream, .pinned = row, .checked = stream < 2 ? 2U : 1U};
  for (std::size_t other = 0; other < levels_.size(); ++other) {
    if (other == stream) continue;
    Level& level = levels_[other];
    level.head = streams_[other].head(key.hash);
    level.candidates.open(streams_[other], level.head, times);
    if (level.candidates.done()) return;
  }
  enter(0, times);
}

/// Without this, a key that one stream lacks at these times would still cost the product of the others' rows.
bool Walker::check_inputs(Work& budget) {
  for (std::size_t& stream = walk_.checked; stream < levels_.size(); ++stream) {
    Candidates& candidates = levels_[stream].candidates;
    if (stream == walk_.pinned_stream || candidates.next(streams_[stream], walk_.key, budget) != nullptr) continue;
    if (candidates.done()) walk_.depth = 0;
    return false;
  }
  return true;
}

void Walker::enter(std::size_t stream, Range times) {
  Level& level = levels_[stream];
  walk_.depth = stream + 1;
  level.times = times;
  level.offers_pinned = stream == walk_.pinned_stream;
  level.offers_pinned ? level.candidates.close() : level.candidates.open(streams_[stream], level.head, times);
}

void Walker::set_aside() {
  aside_.push_front({walk_,
                     {levels_.begin(), levels_.end(), aside_.get_allocator()},
                     {joined_.begin(), joined_.end(), aside_.get_allocator()}});
  walk_.depth = 0;
}

void Walker::take_up() {
  const SavedWalk& saved = aside_.front();
  walk_ = saved.walk;
  std::ranges::copy(saved.levels, levels_.begin());
  std::ranges::copy(saved.joined, joined_.begin());
  aside_.pop_front();
  for (std::size_t stream = 0; stream < walk_.depth; ++stream)
    frame_.set(0, stream, joined_[stream].cells, joined_[stream].time);
}

bool Walker::next(Work& budget) {
  while (!done() && check_inputs(budget)) {
    const std::size_t stream = walk_.depth - 1;
    Level& level = levels_[stream];
    const StoredRow* row = std::exchange(level.offers_pinned, false)
                               ? &walk_.pinned
                               : level.candidates.next(streams_[stream], walk_.key, budget);
    if (row == nullptr) {
      if (!level.candidates.done()) return false;
      --walk_.depth;
      continue;
    }
    joined_[stream] = *row;
    frame_.set(0, stream, row->cells, row->time);
    if (!passes(plan_.inputs[stream].condition) || !passes(plan_.inputs[stream].after)) continue;
    if (walk_.depth == levels_.size()) return true;
    // Two rows that each share a window with a third need not share one with each other.
    const bool narrows = stream != walk_.pinned_stream && levels_.size() > 2;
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
