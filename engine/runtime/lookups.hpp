#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <weir/stats.hpp>

#include "operators/waiting_room.hpp"
#include "runtime/lookup_store.hpp"

namespace weir {

/// Keeps the lookup tables' caches, and has rows wait for the keys that are not in them.
/// Only whoever has the turn calls it, but for `stats`.
class Lookups {
 public:
  Lookups(const Plan& /*plan*/, Tables& /*tables*/, WaitingRoom& /*waiting*/, Account& /*account*/) {}

  /// Before the first turn. Prewarms the cache.
  void open(std::size_t /*table*/, std::unique_ptr<LookupStore> /*store*/, TimePoint /*now*/) {}

  /// Moves the rows that need an answer from the evaluator's selection to the waiting room. It has begun on `frame`.
  /// `is_retry` says that they come from there.
  void hold_unknown(std::size_t /*stream*/, Evaluator& /*evaluator*/, Columns /*frame*/, const std::int64_t* /*times*/,
                    WaitingRoom::Since /*since*/, TimePoint /*now*/, bool /*is_retry*/) {}
  /// In each turn, before waiting rows are let through. Throws `Error` once a store has been given up on.
  void take_answers(TimePoint /*now*/) {}
  /// In each turn, after that: asks the stores for the new keys.
  void ask() {}

  [[nodiscard]] std::optional<CacheStats> stats(std::size_t /*table*/) const noexcept { return std::nullopt; }
};

}  // namespace weir
