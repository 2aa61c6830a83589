#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>
#include <weir/stats.hpp>

#include "operators/lookup/lookup_store.hpp"
#include "operators/lookup/waiting_room.hpp"

namespace weir {

/// Keeps the lookup tables' caches, and has rows wait for the keys that are not in them.
/// Only whoever has the turn calls it, but for `stats`.
///
/// Rows go through their lookups in order, since a key may come from the table before. They judge an answer's age by
/// when their round began, and the cache keeps all answers since then. So they wait at most once for each table.
class Lookups {
 public:
  Lookups(const Plan& plan, Tables& tables, WaitingRoom& waiting, Account& account);
  Lookups(const Lookups&) = delete;
  Lookups& operator=(const Lookups&) = delete;
  ~Lookups();

  /// Before the first turn. Prewarms the cache.
  void open(std::size_t table, std::unique_ptr<LookupStore> store, TimePoint now);

  /// Moves the rows that need an answer from the evaluator's selection to the waiting room. It has begun on `frame`.
  void hold_unknown(std::size_t stream, Evaluator& evaluator, Columns frame, const std::int64_t* times,
                    WaitingRoom::Since since, TimePoint now);
  /// In each turn, before waiting rows are let through. Throws `Error` once a store has been given up on.
  void take_answers(TimePoint now);
  /// In each turn, after that: asks the stores for the new keys.
  void ask();

  [[nodiscard]] std::optional<CacheStats> stats(std::size_t table) const noexcept;

 private:
  class Asker;

  /// Takes the rows whose key has no answer out of the selection, and asks for their keys.
  WaitingRoom::Awaited take_unknown(NodeId lookup, Evaluator& evaluator, Selection& unknown);

  const Plan& plan_;
  Tables& tables_;
  WaitingRoom& waiting_;
  Account& account_;
  /// By table. Null for one that is not in a store.
  std::vector<std::unique_ptr<Asker>> askers_;
  std::uint64_t next_answer_ = 1;
  KeyBatch keys_;
};

}  // namespace weir
