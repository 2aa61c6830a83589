#include "runtime/sources/gate/dedup_waits.hpp"

#include <algorithm>
#include <utility>

namespace weir {

void DedupWaits::add_source(std::size_t stream, DedupStore& store, const Plan& plan, const Feeds& feeds) {
  slots_.emplace_back(stream, store, plan, feeds);
}

void DedupWaits::park(Chunk& chunk) {
  Feed& feed = *chunk.arrival.feed;
  Slot& slot = *std::ranges::find(slots_, feed.index, &Slot::stream);
  // It does not turn idle meanwhile, so the watermark cannot make its rows late.
  ++feed.chunks_under_way;
  ++unjudged_;
  chunk.arrival.has_asked = true;
  std::swap(chunk, slot.chunk);
  chunk.hold_nothing();
  chunk.arrival.feed = &feed;
  slot.store.is_busy = true;
  slot.is_parked = true;
}

void DedupWaits::release(const Arrival& arrival) noexcept {
  if (arrival.has_asked) {
    --arrival.feed->chunks_under_way;
    --unjudged_;
  }
  arrival.feed->dedup_store->is_busy = false;
}

bool DedupWaits::resume(Chunk& chunk) noexcept {
  for (Slot& slot : slots_) {
    if (!slot.is_parked || !slot.store.has_answered()) continue;
    std::swap(chunk, slot.chunk);
    slot.is_parked = false;
    return true;
  }
  return false;
}

bool DedupWaits::is_any_store_busy() const noexcept {
  return std::ranges::any_of(slots_, [](const Slot& slot) { return slot.store.is_busy.load(); });
}

}  // namespace weir
