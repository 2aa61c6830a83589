#include "operators/join/walker.hpp"

#include <algorithm>

#include "operators/join/joined_rows.hpp"

namespace weir {

Walker::Walker(const Plan& plan, const Timeline& timeline, const StreamStates& streams, const Tables& tables)
    : plan_(plan),
      timeline_(timeline),
      streams_(streams),
      evaluator_({plan.nodes, tables}),
      levels_(plan.streams.size()),
      joined_(plan.streams.size()) {
  while (frame_.size() < plan.streams.size()) frame_.add({Type::integer}, 1);
}

void Walker::start_matches(std::size_t stream, StoredRow row, JoinKey key, Range times) {
  key_ = key;
  key_can_match_ = !has_null_cell(key.cells);
  in_window_ = false;
  hidden_ = nullptr;
  pinned_stream_ = stream;
  pinned_ = row;
  first_depth_ = 1;
  depth_ = 0;
  // Without this, a key that one stream lacks would still cost the product of the others' rows.
  for (std::size_t other = 2; other < levels_.size(); ++other) {
    if (other == stream || streams_[other].has_epochs()) continue;
    if (streams_[other].index->newest(streams_[other].index_hash(key.hash, 0)) == nullptr) return;
  }
  enter(0, times);
}

void Walker::start_in_window(std::size_t stream, StoredRow row, JoinKey key, Range times, const char* hidden) {
  key_ = key;
  key_can_match_ = !has_null_cell(key.cells);
  in_window_ = true;
  hidden_ = hidden;
  pinned_stream_ = stream;
  pinned_ = row;
  std::fill_n(joined_.begin(), stream, StoredRow{});
  first_depth_ = stream + 1;
  enter(stream, times);
}

void Walker::enter(std::size_t stream, Range times) {
  const StreamPlan& join = plan_.streams[stream];
  Level& level = levels_[stream];
  depth_ = stream + 1;
  level.times = times;
  level.offers_pinned = stream == pinned_stream_;
  level.will_pad = in_window_ && !level.offers_pinned && keeps_left(join.kind);
  const auto is_padded = [this](std::size_t partner) { return joined_[partner].cells == nullptr; };
  if (level.offers_pinned || !key_can_match_ || (in_window_ && std::ranges::any_of(join.key_partners, is_padded))) {
    level.candidates.close();
  } else {
    level.candidates.open(streams_[stream], key_.hash, times);
  }
}

Walker::Move Walker::move(std::size_t stream, Work& budget) {
  const StreamPlan& join = plan_.streams[stream];
  Level& level = levels_[stream];
  if (level.offers_pinned) {
    level.offers_pinned = false;
    joined_[stream] = pinned_;
    return in_window_ || passes(join.condition) ? Move::found : Move::exhausted;
  }
  while (!level.candidates.done()) {
    const StoredRow* row = level.candidates.next(streams_[stream], key_.cells, budget);
    if (row == nullptr && !level.candidates.done()) return Move::paused;
    if (row == nullptr || row->cells == hidden_) continue;
    joined_[stream] = *row;
    if (!passes(join.condition)) continue;
    level.will_pad = false;
    if (in_window_ && keeps_right(join.kind)) set_flag(row->cells, matched_here);
    return Move::found;
  }
  if (!level.will_pad) return Move::exhausted;
  level.will_pad = false;
  joined_[stream] = {};
  return Move::found;
}

bool Walker::next(Work& budget) {
  while (!done()) {
    const std::size_t stream = depth_ - 1;
    const Move outcome = move(stream, budget);
    if (outcome == Move::paused) return false;
    if (outcome == Move::exhausted) {
      --depth_;
    } else if (passes(plan_.streams[stream].after)) {
      if (depth_ == levels_.size()) return true;
      const Range times = levels_[stream].times;
      // Two rows that each share a window with a third need not share one with each other.
      const bool narrows = !in_window_ && stream != pinned_stream_ && levels_.size() > 2;
      enter(stream + 1, narrows ? times.within(timeline_.reach(stream, joined_[stream].time)) : times);
    }
  }
  return false;
}

bool Walker::holds(NodeId condition) {
  for (std::size_t stream = 0; stream < joined_.size(); ++stream) {
    const char* cells = stream < depth_ ? joined_[stream].cells : nullptr;
    frame_[stream].set(0, cells != nullptr ? Value(std::bit_cast<std::int64_t>(cells)) : Value());
  }
  evaluator_.begin(frame_.view(), 1);
  return evaluator_.evaluate(condition).words()[0] != 0;
}

}  // namespace weir
