#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operators/join/corrector.hpp"
#include "operators/join/joiner.hpp"
#include "operators/join/window_scan.hpp"
#include "operators/messages.hpp"
#include "operators/shard_outputs.hpp"

namespace weir {

/// Holds the rows of some keys, joins them and closes their windows. It takes batches and leaves records in its outbox.
/// One thread drives it; any may read its counters.
class Shard {
 public:
  Shard(const Plan& plan, const Timeline& timeline, const Tables& tables, Ledger& ledger,
        std::span<const RowEncoder* const> encoders);

  /// Stores the batch's rows. It may come while earlier work is still under way.
  void accept(ShardBatch& batch);
  /// Does waiting work until the budget is spent or the outbox is full.
  void step(Work& budget);
  /// Results are still to come from the batches accepted so far.
  [[nodiscard]] bool is_behind() const noexcept { return behind_; }
  /// That, or there is memory to free.
  [[nodiscard]] bool has_work() const noexcept { return behind_ || !tidy_; }

  /// What it saved at the last `Barrier::save`. The last turn's is kept apart: the one before may still be written.
  [[nodiscard]] std::string_view saved(bool is_last) const noexcept { return saved_[is_last ? 1 : 0].view(); }
  /// Before the first turn: deals out what any number of shards saved at `frontier`, one after the other.
  static void restore(std::deque<Shard>& shards, Saved& saved, std::size_t saved_shards, const Frontier& frontier);
  /// Has the joined rows of this key logged.
  void trace(std::string key) { outputs_.trace(std::move(key)); }

  [[nodiscard]] Bytes& outbox() noexcept { return outputs_.outbox(); }
  [[nodiscard]] const ShardOutputs& outputs() const noexcept { return outputs_; }
  [[nodiscard]] const StreamStates& streams() const noexcept { return streams_; }
  [[nodiscard]] std::uint64_t rows_taken() const noexcept { return rows_taken_.get(); }
  [[nodiscard]] std::size_t index_bytes() const noexcept { return index_account_.bytes(); }
  [[nodiscard]] std::size_t correction_bytes() const noexcept { return correction_account_.bytes(); }

 private:
  struct LateRow {
    RowHeader header;
    std::pmr::string cells;
  };

  enum class Phase : std::uint8_t { freeing, joining, scanning, sending };

  StreamStates make_streams();
  std::size_t store_rows(Bytes& rows);
  bool sort_out(RowHeader header, const char* cells);
  std::size_t pass_rows_through(Bytes& rows);
  void count_stored_rows();

  void pass_barrier();
  void save(Bytes& to) const;
  void drop_state();

  bool catch_up(Work& budget);
  bool join_and_pad(Work& budget);
  bool close_window(Work& budget);
  bool correct(Work& budget);
  /// Frees what is not needed under `watermark`, or below `needed_from` where counts are used.
  bool expire(std::int64_t watermark, std::int64_t needed_from, Work& budget);

  const Plan& plan_;
  const Timeline& timeline_;
  Pool pool_;
  Account correction_account_;
  Account index_account_;
  std::optional<JoinIndex> index_;
  StreamStates streams_;
  ShardOutputs outputs_;
  JoinedRows joined_;
  Joiner joiner_;
  WindowScan scan_;
  Corrector corrector_;
  bool stores_rows_;
  /// Some rows may lie in a gap between windows, or in a window that a scan has been through.
  bool sorts_rows_out_;

  Frontier frontier_;
  bool behind_ = false;
  bool tidy_ = true;
  /// The batches since it last caught up have moved no window, as those of a lone row mostly do.
  bool only_joins_ = false;
  /// Some of the partial aggregates are for windows that have closed.
  bool partials_due_ = false;
  std::vector<WindowRun> closing_;
  std::size_t closed_runs_ = 0;
  Phase phase_ = Phase::freeing;
  std::pmr::deque<LateRow> late_rows_;
  Counter rows_taken_;
  std::array<Bytes, 2> saved_;
  /// Rows that are replayed have been counted before.
  std::vector<JoinTally> counts_when_muted_;
};

}  // namespace weir
