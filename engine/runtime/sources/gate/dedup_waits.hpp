#pragma once

#include <atomic>
#include <cstddef>
#include <deque>

#include "runtime/sources/chunk.hpp"

namespace weir {

/// Keeps the chunks that wait for a dedup store, so that neither a turn nor a worker has to.
///
/// Such a chunk has two turns. The first asks the store and leaves the chunk here. Once the answers are in, the
/// dispatcher hands it out again, and the second turn judges its rows. No other chunk of its source is claimed in
/// between, because the questions about that one depend on these answers.
class DedupWaits {
 public:
  /// Before the first turn, when all feeds with a reader exist.
  void add_source(std::size_t stream, DedupStore& store, const Plan& plan, const Feeds& feeds);

  // For whoever has the turn.
  /// Leaves the worker with a chunk of the same feed that holds nothing.
  void park(Chunk& chunk);
  /// After the rows of a turn, for a feed that has a store: its source may be claimed again.
  void release(const Arrival& arrival) noexcept;
  /// Readers have gone past rows that are not judged yet, so no checkpoint can be taken.
  [[nodiscard]] bool has_unjudged_rows() const noexcept { return unjudged_ > 0; }

  // For whoever holds the claim.
  /// Gives the worker a chunk whose answers are in, if there is one.
  bool resume(Chunk& chunk) noexcept;
  [[nodiscard]] bool is_any_store_busy() const noexcept;

 private:
  struct Slot {
    Slot(std::size_t its_stream, DedupStore& its_store, const Plan& plan, const Feeds& feeds)
        : stream(its_stream), store(its_store), chunk(plan, feeds) {}

    std::size_t stream;
    DedupStore& store;
    /// A spare one, unless `is_parked`.
    Chunk chunk;
    std::atomic<bool> is_parked{false};
  };

  std::deque<Slot> slots_;
  std::size_t unjudged_ = 0;
};

}  // namespace weir
