#include "operators/joiner.hpp"

#include <algorithm>

namespace weir {
namespace {

bool finds_matches(const Plan& plan) noexcept {
  // A scan of an interval join's window needs to know which rows have matched outside it.
  return plan.streams.size() > 1 && (plan.within || std::ranges::any_of(plan.outputs, [&](const OutputPlan& output) {
                                       return !plan.scans_windows(output);
                                     }));
}

}  // namespace

bool Joiner::is_eager(const Plan& plan) noexcept {
  return plan.within ||
         (plan.streams.size() > 1 && std::ranges::count(plan.outputs, Shape::at_once, &OutputPlan::shape) > 0);
}

bool Joiner::needs_index(const Plan& plan, std::size_t stream) noexcept {
  if (plan.streams.size() == 1) return plan.grace && plan.keeps_arrival;
  return stream > 0 || plan.grace || finds_matches(plan);
}

Joiner::Joiner(const Plan& plan, const Timeline& timeline, const Tables& tables, StreamStates& streams,
               ShardOutputs& outputs)
    : plan_(plan),
      timeline_(timeline),
      streams_(streams),
      outputs_(outputs),
      probes_(finds_matches(plan)),
      walker_(plan, timeline, streams, tables),
      joined_(plan.streams.size()),
      taken_back_(plan.streams.size()) {
  if (timeline.has_windows() && !timeline.is_regular()) allowed_times_ = {0, 0};
  if (!is_eager(plan)) return;
  follow_to(end_of_time);
  if (!plan.has_outer_join()) return;
  pads_ = {keeps_left(plan.streams[1].kind), keeps_right(plan.streams[1].kind)};
  for (StreamState& stream : streams) unmatched_.emplace_back(std::pmr::polymorphic_allocator<>(&stream.index_account));
}

void Joiner::follow_to(std::int64_t time) noexcept {
  for (StreamState& stream : streams_) {
    if (stream.index) stream.rows.follow_to(PaneStore::joining, time - 1);
  }
}

void Joiner::follow_window(const Window& window) noexcept {
  if (!timeline_.is_regular()) allowed_times_ = {window.start, window.end - 1};
  follow_to(window.end);
}

bool Joiner::join(Work& budget) {
  const bool joins_pairs = plan_.streams.size() == 2 && !plan_.streams[1].condition;
  while (started_ < promising_.size || !candidates_.done() || !walker_.done() || take_rows(budget)) {
    if (budget <= 0 || outputs_.is_blocked()) return false;
    joins_pairs ? match_pairs(budget) : match_by_walking(budget);
    deliver_matches();
  }
  return true;
}

/// Returns false if no row is waiting. It takes none when the budget is spent.
bool Joiner::take_rows(Work& budget) {
  // The streams move forward together, so that a row's partners are still in the cache.
  std::int64_t earliest = highest_int;
  for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
    const std::int64_t time = streams_[stream].rows.next_time(PaneStore::joining);
    if (time >= earliest) continue;
    earliest = time;
    stream_ = stream;
  }
  if (earliest > allowed_times_.last) return false;
  if (budget <= 0) return true;

  const std::span room = std::span(rows_).first(std::min<std::size_t>(batch_rows, (budget + 1) / 2));
  const std::size_t count = streams_[stream_].rows.take(PaneStore::joining, room, allowed_times_.last + 1);
  budget -= static_cast<Work>(count);
  index_rows(count);
  if (probes_) keep_rows_with_candidates(count);
  return true;
}

void Joiner::index_rows(std::size_t count) {
  StreamState& own = streams_[stream_];
  const JoinIndex* other = probes_ ? &*streams_[stream_ == 0 ? 1 : 0].index : nullptr;
  std::array<std::uint32_t, batch_rows> hashes;
  for (std::size_t i = 0; i < count; ++i) {
    keys_[i] = JoinKey::of(rows_[i].cells, plan_.key_cells);
    hashes[i] = StreamState::index_hash(keys_[i].hash, own.epoch(rows_[i].time));
    own.index->prefetch(hashes[i]);
    if (other != nullptr) other->prefetch(hashes[i]);
  }
  for (std::size_t i = 0; i < count; ++i) own.index->insert(hashes[i], rows_[i]);
}

/// A search misses the cache on the slot, the entry and the row. Each pass here starts the next of those for all rows.
void Joiner::keep_rows_with_candidates(std::size_t count) {
  const StreamState& other = streams_[stream_ == 0 ? 1 : 0];
  started_ = 0;
  promising_.select_all(count);
  promising_.keep_if([&](std::size_t i) {
    guesses_[i] = other.index->guess(StreamState::index_hash(keys_[i].hash, other.epoch(rows_[i].time)));
    __builtin_prefetch(guesses_[i]);
    return guesses_[i] != nullptr || other.has_epochs();
  });
  promising_.keep_if([&](std::size_t i) {
    if (guesses_[i] != nullptr) __builtin_prefetch(guesses_[i]->row.cells - 1);
    return rows_[i].time >= allowed_times_.first && !has_null_cell(keys_[i].cells);
  });
}

/// What the walker would do for two streams and no further terms, without its stack.
void Joiner::match_pairs(Work& budget) {
  const std::size_t own = stream_;
  const StreamState& other = streams_[1 - own];
  std::size_t size = 0;
  while (budget > 0 && size < batch_rows) {
    if (candidates_.done()) {
      if (started_ == promising_.size) break;
      const std::size_t i = promising_.rows[started_++];
      candidates_.open(other, keys_[i].hash, timeline_.reach(own, rows_[i].time).within(allowed_times_));
    }
    const std::size_t i = promising_.rows[started_ - 1];
    if (const StoredRow* partner = candidates_.next(other, keys_[i].cells, budget)) {
      joined_.set(size, own, rows_[i]);
      joined_.set(size++, 1 - own, *partner);
    }
  }
  joined_.resize(size);
}

void Joiner::match_by_walking(Work& budget) {
  while (budget > 0 && !joined_.full()) {
    if (walker_.done()) {
      if (started_ == promising_.size) break;
      const std::size_t i = promising_.rows[started_++];
      walker_.start_matches(stream_, rows_[i], keys_[i],
                            timeline_.reach(stream_, rows_[i].time).within(allowed_times_));
    }
    if (walker_.next(budget)) joined_.add(walker_.joined());
  }
}

void Joiner::deliver_matches() {
  for (std::size_t stream = 0; stream < pads_.size(); ++stream) {
    for (std::size_t row = 0; pads_[stream] && row < joined_.size(); ++row) {
      char* cells = joined_.cells(row, stream);
      if (set_flag(cells, matched_ever) || !has_flag(cells, written_padded)) continue;
      taken_back_.add_alone(stream, {cells, joined_.time(row, stream)});
    }
    outputs_.deliver(taken_back_, {.sign = -1});
  }
  outputs_.deliver(joined_, {});
}

bool Joiner::pad(std::int64_t watermark, Work& budget) {
  for (std::size_t stream = 0; stream < pads_.size(); ++stream) {
    if (pads_[stream] && !pad_stream(stream, timeline_.settled_before(stream, watermark), budget)) return false;
  }
  return true;
}

bool Joiner::pad_stream(std::size_t stream, std::int64_t before, Work& budget) {
  PaneStore& store = streams_[stream].rows;
  Unmatched& unmatched = unmatched_[stream];
  store.follow_to(PaneStore::padding, before - 1);
  const auto is_due = [&] { return !unmatched.empty() && unmatched.top().time < before; };
  while (is_due() || store.next_time(PaneStore::padding) != highest_int) {
    if (budget <= 0 || outputs_.is_blocked()) return false;
    if (!is_due()) {
      const std::span room = std::span(rows_).first(std::min<std::size_t>(batch_rows, budget));
      for (const StoredRow& row : room.first(store.take(PaneStore::padding, room))) {
        if (!has_flag(row.cells, matched_ever)) unmatched.push(row);
        --budget;
      }
    }
    for (; budget > 0 && is_due() && !joined_.full(); --budget, unmatched.pop()) {
      const StoredRow row = unmatched.top();
      if (has_flag(row.cells, matched_ever)) continue;
      set_flag(row.cells, written_padded);
      joined_.add_alone(stream, row);
    }
    outputs_.deliver(joined_, {});
  }
  return true;
}

}  // namespace weir
