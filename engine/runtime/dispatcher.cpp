#include "runtime/dispatcher.hpp"

#include <algorithm>

namespace weir {

bool Dispatcher::claim(Chunk& chunk, TimePoint now) {
  if (intake_.has_ended()) return false;
  if (claim_request(chunk, now)) return true;
  // Read before the rings are, so that these find all that was pushed before they were asked for.
  const bool finishes = requests_.finish.load(std::memory_order_acquire);
  const std::uint64_t flushes = requests_.flushes.load(std::memory_order_acquire);

  const std::unique_ptr<Feed>* file = choose_file();
  files_go_first_ = !files_go_first_;
  if (file == nullptr && flushes != flushes_granted_) {
    chunk.hold_nothing();
    chunk.arrival.flush = flushes_granted_ = flushes;
    return true;
  }
  if ((file == nullptr || !files_go_first_) && claim_live(chunk)) return true;
  if (file != nullptr && chunk.claim_from(**file, file - intake_.feeds().all().data()) != Claim::nothing_yet)
    return true;
  if (!finishes || finished_ || file != nullptr) return false;

  chunk.hold_nothing();
  for (const auto& feed : intake_.feeds().all()) {
    if (!feed->inlet || feed->end_claimed.get()) continue;
    if (feed->inlet->ring && feed->inlet->ring->peek()) return false;
    feed->end_claimed.set(true);
    chunk.arrival.feed = feed.get();
    chunk.arrival.ends = true;
    return true;
  }
  chunk.arrival.finishes = finished_ = true;
  return true;
}

bool Dispatcher::claim_request(Chunk& chunk, TimePoint now) {
  const bool stops = requests_.stop.load(std::memory_order_acquire);
  const std::uint64_t turns = requests_.turns.load(std::memory_order_acquire);
  if (!stops && intake_.next_turn() > now && turns == turns_granted_) return false;
  turns_granted_ = turns;
  chunk.hold_nothing();
  chunk.arrival.stops = stops;
  chunk.arrival.promise = requests_.promise.load(std::memory_order_acquire);
  return true;
}

/// The file that is furthest behind, unless a live feed is further behind still.
const std::unique_ptr<Feed>* Dispatcher::choose_file() const noexcept {
  const std::unique_ptr<Feed>* chosen = nullptr;
  for (const auto& feed : intake_.feeds().all()) {
    if (feed->is_live || feed->end_claimed.get()) continue;
    if (chosen == nullptr || feed->watermark.get() < (*chosen)->watermark.get()) chosen = &feed;
  }
  return chosen != nullptr && (*chosen)->watermark.get() <= intake_.pause_above() ? chosen : nullptr;
}

bool Dispatcher::claim_live(Chunk& chunk) {
  const auto feeds = intake_.feeds().all();
  for (std::size_t tried = 0; tried < feeds.size(); ++tried) {
    if (++next_live_ >= feeds.size()) next_live_ = 0;
    Feed& feed = *feeds[next_live_];
    if (!feed.is_live || feed.end_claimed.get()) continue;
    if (feed.reader ? claim_pipe(feed, chunk) : claim_calls(feed, chunk)) return true;
  }
  return false;
}

bool Dispatcher::claim_pipe(Feed& feed, Chunk& chunk) {
  if (chunk.claim_from(feed, next_live_) == Claim::nothing_yet) return false;
  if (chunk.arrival.ends && options_.is_stopping && options_.is_stopping()) {
    chunk.hold_nothing();
    chunk.arrival.stops = true;
  }
  return true;
}

/// Rows and table changes come by different rings. Each call says how many changes it came after, so that they are
/// taken in the order in which they were made.
bool Dispatcher::claim_calls(Feed& feed, Chunk& chunk) {
  PushRing* ring = feed.inlet->ring.get();
  const std::optional<CallHeader> next = ring != nullptr ? ring->peek() : std::nullopt;
  if (!next || next->table_changes > table_changes_ + (feed.is_table ? 1 : 0)) return false;
  const std::uint64_t most_changes = feed.is_table ? changes_before_next_row() : table_changes_;
  const std::optional<CallHeader> last = ring->take(chunk.calls(), most_changes, feed.is_table);
  if (!last) return false;
  if (feed.is_table) table_changes_ = last->table_changes;
  if (last->call == Call::close) feed.end_claimed.set(true);
  chunk.hold_calls(feed, last->call);
  return true;
}

std::uint64_t Dispatcher::changes_before_next_row() {
  // Read first: a row that is not in its ring yet comes after at least these, or was pushed at the same time.
  std::uint64_t changes = requests_.table_changes.load(std::memory_order_acquire);
  for (const auto& feed : intake_.feeds().all()) {
    if (feed->is_table || !feed->inlet) continue;
    if (const std::optional<CallHeader> next = feed->inlet->ring->peek())
      changes = std::min(changes, next->table_changes);
  }
  return changes;
}

}  // namespace weir
