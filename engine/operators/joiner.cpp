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
      is_eager_(is_eager(plan)),
      walker_(plan, timeline, streams, tables),
      joined_(plan.streams.size()),
      taken_back_(plan.streams.size()) {
  rewind();
  if (!is_eager_ || !plan.has_outer_join()) return;
  pads_ = {keeps_left(plan.streams[1].kind), keeps_right(plan.streams[1].kind)};
  for (StreamState& stream : streams) unmatched_.emplace_back(std::pmr::polymorphic_allocator<>(&stream.slab_account));
}

void Joiner::rewind() {
  allowed_times_ = timeline_.has_windows() && !timeline_.is_regular() ? Range{0, 0} : all_time;
  followed_to_ = start_of_time;
  for (Unmatched& unmatched : unmatched_) {
    while (!unmatched.empty()) unmatched.pop();
  }
  for (StreamState& stream : streams_) stream.rows.rewind();
  if (is_eager_) follow_to(end_of_time);
}

void Joiner::resume(const Cursor& cursor) {
  allowed_times_ = cursor.allowed_times;
  follow_to(cursor.before);
  for (Work budget = unlimited_work / 8; take_rows(budget);) started_ = row_count_;
}

void Joiner::follow_to(std::int64_t time) noexcept {
  followed_to_ = std::max(followed_to_, time);
  for (StreamState& stream : streams_) {
    if (stream.index != nullptr) stream.rows.follow_to(PaneStore::joining, time - 1);
  }
}

void Joiner::follow_window(const Window& window) noexcept {
  if (!timeline_.is_regular()) allowed_times_ = {window.start, window.end - 1};
  follow_to(window.end);
}

bool Joiner::join(Work& budget) {
  const bool joins_pairs = plan_.streams.size() == 2 && !plan_.streams[1].condition;
  while (started_ < row_count_ || !candidates_.done() || !walker_.done() || take_rows(budget)) {
    if (budget <= 0 || outputs_.is_blocked()) return false;
    joins_pairs ? match_pairs(budget) : match_by_walking(budget);
    deliver_matches();
  }
  return true;
}

/// The streams move forward together, so that a row's partners are still in the cache.
bool Joiner::choose_stream() noexcept {
  std::size_t waiting = 0;
  for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
    if (!streams_[stream].rows.has_next(PaneStore::joining)) continue;
    ++waiting;
    stream_ = stream;
  }
  if (waiting == 0 || (waiting == 1 && allowed_times_.last == end_of_time)) return waiting == 1;

  std::int64_t earliest = highest_int;
  for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
    const std::int64_t time = streams_[stream].rows.next_time(PaneStore::joining);
    if (time >= earliest) continue;
    earliest = time;
    stream_ = stream;
  }
  return earliest <= allowed_times_.last;
}

/// Returns false if no row is waiting. It takes none when the budget is spent.
bool Joiner::take_rows(Work& budget) {
  if (!choose_stream()) return false;
  if (budget <= 0) return true;

  const std::span room = std::span(rows_).first(std::min<std::size_t>(batch_rows, (budget + 1) / 2));
  row_count_ = streams_[stream_].rows.take(PaneStore::joining, room, allowed_times_.last + 1);
  budget -= static_cast<Work>(row_count_);
  index_rows();
  started_ = probes_ ? 0 : row_count_;
  return true;
}

/// Also guesses each row's newest candidate. A search misses the cache on the slot, the entry and the row, so the loop
/// is a pipeline: each stage asks for what the next will read some rows later. Memory sets its pace, so the hashing is
/// done in its shadow. The insert comes last because, where the processor may not speculate past stores, no load can
/// start before its address is known.
void Joiner::index_rows() {
  const StreamState& own = streams_[stream_];
  const StreamState& other = streams_[probes_ && stream_ == 0 ? 1 : 0];
  JoinIndex& index = *own.index;
  const std::size_t key_cells = plan_.key_cells;
  const bool probes = probes_;
  const std::size_t count = row_count_;
  const std::size_t distance = std::min(count, prefetch_distance);
  std::array<SlotGroup*, batch_rows> homes;
  const auto find_home = [&](std::size_t row) {
    const JoinKey key = keys_[row] = JoinKey::of(rows_[row].cells, key_cells);
    const std::uint32_t hash = hashes_[row] = own.index_hash(key.hash, own.epoch(rows_[row].time));
    __builtin_prefetch(homes[row] = &index.home(hash));
  };
  for (std::size_t i = 0; i < std::min(count, 2 * distance); ++i) find_home(i);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t ahead = i + (2 * distance);
    if (ahead < count) find_home(ahead);
    if (i >= distance && guesses_[i - distance] != nullptr) prefetch_row(guesses_[i - distance]->row);
    const std::uint32_t hash = hashes_[i];
    SlotGroup& home = *homes[i];
    const JoinIndex::Entry* guess = probes ? index.guess(other.sibling_of(hash), home) : nullptr;
    prefetch_entry(guess);
    const bool homes_hold = index.insert(hash, rows_[i], home);
    guesses_[i] = guess;
    if (homes_hold) [[likely]] {
      continue;
    }
    for (std::size_t later = i + 1; later <= ahead && later < count; ++later)
      homes[later] = &index.home(hashes_[later]);
  }
  for (std::size_t i = count - distance; i < count; ++i) {
    if (guesses_[i] != nullptr) prefetch_row(guesses_[i]->row);
  }
}

inline bool Joiner::may_match(std::size_t row) const noexcept {
  if (guesses_[row] == nullptr && !is_eager_) return false;
  if (guesses_[row] == nullptr && streams_[0].is_inside_epoch(rows_[row].time, timeline_.span())) return false;
  return rows_[row].time >= allowed_times_.first && !has_null_cell(keys_[row].cells);
}

/// What the walker would do for two streams and no further terms, without its stack.
void Joiner::match_pairs(Work& budget) {
  const std::size_t own = stream_;
  const StreamState& other = streams_[1 - own];
  const Range times = allowed_times_.within({other.expired_before, end_of_time});
  const std::size_t room = std::min<std::size_t>(batch_rows, budget);
  std::array<StoredRow, batch_rows> own_rows;
  std::array<StoredRow, batch_rows> partners;
  std::size_t size = 0;
  std::size_t i = started_;
  for (bool searching = !candidates_.done(); size < room && (searching || i < row_count_);) {
    if (searching) {
      const StoredRow* partner = candidates_.next(other, keys_[i - 1].cells, budget);
      searching = !candidates_.done();
      if (partner == nullptr && searching) break;
      if (partner == nullptr) continue;
      own_rows[size] = rows_[i - 1];
      partners[size++] = *partner;
      continue;
    }
    const std::size_t row = i++;
    if (!may_match(row)) continue;
    const JoinIndex::Entry* guess = guesses_[row];
    const std::int64_t time = rows_[row].time;
    searching = guess == nullptr || guess->hash != other.sibling_of(hashes_[row]) ||
                other.index->older(*guess) != nullptr || !other.is_inside_epoch(time, timeline_.span());
    if (searching) {
      candidates_.open(other, keys_[row].hash, timeline_.reach(own, time).within(times));
    } else if (times.holds(guess->row.time) && timeline_.meets(own, time, guess->row.time) &&
               starts_with_key(guess->row.cells, keys_[row].cells)) {
      own_rows[size] = rows_[row];
      partners[size++] = guess->row;
    }
  }
  started_ = i;
  budget -= static_cast<Work>(size / 2);
  joined_.set_all(own, {own_rows.data(), size});
  joined_.set_all(1 - own, {partners.data(), size});
}

void Joiner::match_by_walking(Work& budget) {
  while (budget > 0 && !joined_.full()) {
    if (walker_.done()) {
      if (started_ == row_count_) break;
      const std::size_t row = started_++;
      if (!may_match(row)) continue;
      walker_.start_matches(stream_, rows_[row], keys_[row],
                            timeline_.reach(stream_, rows_[row].time).within(allowed_times_));
    }
    if (walker_.next(budget)) joined_.add(walker_.joined());
  }
}

void Joiner::deliver_matches() {
  if (joined_.size() == 0) return;
  for (std::size_t stream = 0; stream < pads_.size(); ++stream) {
    if (!pads_[stream]) continue;
    for (std::size_t row = 0; row < joined_.size(); ++row) {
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
      if (has_flag(row.cells, matched_ever) || set_flag(row.cells, written_padded)) continue;
      joined_.add_alone(stream, row);
    }
    outputs_.deliver(joined_, {});
  }
  return true;
}

}  // namespace weir
