#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "runtime/sources/tables/lookups.hpp"
#include "runtime/sources/tables/table_store.hpp"
#include "runtime/sources/watermarks.hpp"

namespace weir {

/// Decides when a stream's row meets the tables that change while the streams run: live ones, paced ones and the caches
/// of lookup tables. A row that comes before what it needs waits. Only whoever has the turn changes it.
class TableJoiner {
 public:
  TableJoiner(const Plan& plan, TableStore& store, Account& waiting_account);

  // Before the first turn.
  void open_lookup(std::size_t table, std::unique_ptr<LookupStore> store, TimePoint now);
  /// More rows will come for this table.
  void keep_open(std::size_t table);
  void add_paced(Feed& feed);
  /// After those: lets stored rows refer to the rows of all other tables.
  void lend_constant_tables();

  /// A stream's lookups that have to be made in the turn.
  [[nodiscard]] std::span<const NodeId> changing_lookups(std::size_t stream) const noexcept {
    return changing_[stream];
  }
  /// Takes the rows that have to wait out of the evaluator's selection. It has begun on their frame.
  void hold(const WaitingRoom::Due& rows, Evaluator& evaluator, TimePoint now);

  /// For a table's rows, before they are applied: the error if a row has been joined without one of them.
  [[nodiscard]] std::exception_ptr check(const Arrival& arrival, const JudgedRows& judged) const;
  /// A table's feed has ended. Returns the error if that is too soon.
  [[nodiscard]] std::exception_ptr end_feed(const Feed& feed, const Feeds& feeds);
  void end_pushed_tables();

  /// In each turn, before `waiting().take_due`: takes in the stores' answers and the tables' watermarks. Returns when a
  /// table would next turn idle.
  TimePoint catch_up(const Watermarks& watermarks, const Feeds& feeds, TimePoint now);
  /// After it: asks the stores for the new keys, and publishes what waits.
  void finish_turn();

  [[nodiscard]] WaitingRoom& waiting() noexcept { return waiting_; }
  /// Rows wait for a store or a paced table, which will come without more input.
  [[nodiscard]] bool awaits_answers() const noexcept;

  // Any thread.
  [[nodiscard]] bool needs_clock() const noexcept { return needs_clock_; }
  [[nodiscard]] bool has_paced_tables() const noexcept { return !paced_.empty(); }
  [[nodiscard]] const Lookups& lookups() const noexcept { return lookups_; }
  [[nodiscard]] std::uint64_t waiting_rows() const noexcept { return waiting_rows_.get(); }
  /// The rows that wait for a live table's watermark.
  [[nodiscard]] std::uint64_t early_rows(std::size_t table) const noexcept { return early_rows_[table].get(); }
  /// So many rows wait for a lookup that no more should be read.
  [[nodiscard]] bool is_full() const noexcept {
    return has_lookups_ && waiting_rows() >= plan_.spec.engine.max_pending;
  }

 private:
  void note_changing(std::size_t table);

  const Plan& plan_;
  TableStore& store_;
  WaitingRoom waiting_;
  Lookups lookups_;
  /// By stream.
  std::vector<std::vector<NodeId>> changing_;
  /// By table.
  std::vector<bool> changes_;
  /// The live tables whose watermark a row waits for.
  std::vector<std::size_t> awaited_;
  std::vector<Feed*> paced_;
  bool has_lookups_ = false;
  bool needs_clock_;
  alignas(cache_line) Counter waiting_rows_;
  std::vector<Counter> early_rows_;
};

}  // namespace weir
