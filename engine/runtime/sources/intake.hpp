#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "operators/lookup/waiting_room.hpp"
#include "operators/packer.hpp"
#include "operators/window/sequencer.hpp"
#include "operators/window/window_schedule.hpp"
#include "runtime/metrics/probe.hpp"
#include "runtime/metrics/tracer.hpp"
#include "runtime/recovery/handover.hpp"
#include "runtime/recovery/partitioning_check.hpp"
#include "runtime/recovery/receipts.hpp"
#include "runtime/sources/feed.hpp"
#include "runtime/sources/gate.hpp"
#include "runtime/sources/lookups.hpp"
#include "runtime/sources/watermarks.hpp"

namespace weir {

/// What one worker brings to its turns.
struct Desk {
  Desk(const Plan& plan, const Tables& tables, std::size_t own_shard, std::size_t shards);

  Packer packer;
  JudgedRows judged;
  /// So many of those have been begun on.
  std::size_t rows_routed = 0;
};

/// All that has to see the input in one order: the gate, the watermark, live tables and the numbering of rows.
/// It runs in turns, on whichever worker has parsed the chunk. Any thread may call the const functions.
class Intake {
 public:
  struct Snapshot {
    Bytes state;
    /// To be made once the checkpoint is durable.
    std::vector<Commit> commits;
  };

  Intake(const Plan& plan, const Timeline& timeline, const Options& options, Ledger& ledger, Log& log,
         Requests& requests);

  // Before the first turn.
  Feed& add_feed(std::unique_ptr<Feed> feed);
  void open_lookup(std::size_t table, std::unique_ptr<LookupStore> store, TimePoint now);
  /// Puts the rows that a table has at the start into it. Throws for a bad one. With `keys_only`, the versions are
  /// left to a paced feed.
  void load_table_rows(const Arrival& arrival, Desk& desk, bool keys_only);
  /// More rows will come for this table.
  void keep_table_open(std::size_t table);
  /// After the feeds have been added. Returns whether the checkpoint is of a finished job.
  bool restore(Saved& saved, TimePoint now);
  /// The tables' bad rows have been set aside in the run that took the checkpoint.
  void forget_rejected_rows() noexcept { forwarded_.clear(); }
  void take_checkpoints() noexcept { takes_checkpoints_ = true; }

  /// Whether the turn can be taken. If it has to wait for a dedup store, call this again when woken.
  [[nodiscard]] bool is_ready(Arrival& arrival, Desk& desk, TimePoint now) {
    return arrival.batch == nullptr || arrival.feed->dedup_store == nullptr || has_dedup_answers(arrival, desk, now);
  }
  /// Takes one turn, and leaves its frontier with the desk's packer. Returns false, and does nothing, after the last.
  bool take_turn(const Arrival& arrival, Desk& desk, TimePoint now, Work budget);
  /// After that, and beside later turns: packs the turn's rows into the parcel, unless the turn has done so itself.
  /// Returns false if it needs another parcel for the rest.
  [[nodiscard]] bool route(const Arrival& arrival, Desk& desk) const;

  [[nodiscard]] bool needs_clock() const noexcept { return needs_clock_; }
  /// When a turn is due even without input. `TimePoint::min()` while rows are waiting to be let through.
  [[nodiscard]] TimePoint next_turn() const noexcept { return next_turn_.get(); }
  [[nodiscard]] std::int64_t pause_above() const noexcept { return pause_above_.get(); }
  [[nodiscard]] bool has_ended() const noexcept { return ended_.get(); }
  /// Counted only where a source is a topic. All that those turns did can be seen.
  [[nodiscard]] std::uint64_t turns_taken() const noexcept { return turns_taken_.load(std::memory_order_acquire); }
  [[nodiscard]] std::uint64_t waiting_rows() const noexcept { return waiting_rows_.get(); }
  /// For whoever has the turn: some of them wait for a store, or for a paced table.
  [[nodiscard]] bool awaits_answers() const noexcept;
  /// So many rows wait for a lookup that no more should be read.
  [[nodiscard]] bool is_full() const noexcept {
    return has_lookups_ && waiting_rows() >= plan_.spec.engine.max_pending;
  }
  /// What ended the input early, if anything. Ask once the last turn is complete.
  [[nodiscard]] std::exception_ptr error() const noexcept { return error_; }
  /// Ask once the last turn is complete.
  [[nodiscard]] bool is_finished() const noexcept { return is_finished_; }
  /// Like `Operator::saved`.
  [[nodiscard]] const Snapshot& saved(bool is_last) const noexcept { return snapshots_[is_last ? 1 : 0]; }
  /// Before the first turn.
  [[nodiscard]] const Frontier& frontier() const noexcept { return frontier_; }

  [[nodiscard]] Feeds& feeds() noexcept { return feeds_; }
  [[nodiscard]] const Feeds& feeds() const noexcept { return feeds_; }
  [[nodiscard]] const Tables& tables() const noexcept { return tables_; }
  [[nodiscard]] const Gate& gate() const noexcept { return gate_; }
  [[nodiscard]] const Handover& handover() const noexcept { return handover_; }
  [[nodiscard]] const Lookups& lookups() const noexcept { return lookups_; }
  /// Null without `Options::measure`.
  [[nodiscard]] const Probe* probe() const noexcept { return probe_.get(); }
  [[nodiscard]] std::int64_t watermark() const noexcept { return shown_watermark_.get(); }
  [[nodiscard]] std::uint64_t table_rows(std::size_t table) const noexcept { return table_rows_[table].get(); }
  /// The rows that wait for a table's watermark.
  [[nodiscard]] std::uint64_t early_rows(std::size_t table) const noexcept { return early_rows_[table].get(); }
  [[nodiscard]] std::size_t table_bytes() const noexcept { return table_account_.bytes(); }
  /// Rows that wait for a number or a key, and the lists of windows and acknowledgements.
  [[nodiscard]] std::size_t waiting_bytes() const noexcept { return waiting_account_.bytes(); }

 private:
  void start_windows();
  [[nodiscard]] Gate::Conditions conditions() const noexcept;
  bool has_dedup_answers(Arrival& arrival, Desk& desk, TimePoint now);
  /// Returns the newest time of the rows' file, or else of their feed.
  std::int64_t judge(const Arrival& arrival, Desk& desk);
  /// Returns whether they leave every watermark and the list of windows as they were.
  bool take_rows(const Arrival& arrival, Desk& desk);
  [[nodiscard]] std::exception_ptr error_for_late_version(const Arrival& arrival, const JudgedRows& judged) const;
  [[nodiscard]] static std::exception_ptr changed_table_error(const Feed& feed);
  void change_table(const Arrival& arrival, Desk& desk, bool keys_only = false);
  void pass_on(const WaitingRoom::Due& rows, Packer& packer);
  [[nodiscard]] bool can_stand_still(const Arrival& arrival) const noexcept;
  void note_end(const Arrival& arrival);
  void let_waiting_rows_through(Packer& packer, Work& budget);
  bool advance(const Arrival& arrival, Desk& desk, Work& budget);
  void plan_next_turn(const Watermarks::Reading& reading, bool is_behind);
  [[nodiscard]] Receipts::Progress progress() const noexcept;
  void add_receipts(const Arrival& arrival, bool is_behind);
  void add_commits(bool releases);
  void send_frontier(Desk& desk);
  void drop_state();
  [[nodiscard]] std::vector<Feed*> feeds_of(std::size_t stream) const;
  void save();

  const Plan& plan_;
  const Timeline& timeline_;
  Requests& requests_;
  Pool pool_;
  Account table_account_;
  Account waiting_account_;
  Tables tables_;
  Gate gate_;
  Feeds feeds_;
  Watermarks watermarks_;
  WaitingRoom waiting_;
  Lookups lookups_;
  Receipts receipts_;
  Handover handover_;
  PartitioningCheck partitioning_;
  std::optional<WindowSchedule> schedule_;
  std::optional<Sequencer> sequencer_;
  std::unique_ptr<Probe> probe_;
  std::unique_ptr<Tracer> tracer_;
  std::optional<WindowCounts> window_counts_;
  /// Packing needs a live table or the sequencer, so it is part of the turn.
  bool routes_in_turn_;
  /// So a turn with rows is always followed by another at once.
  bool reads_only_files_;
  bool needs_clock_;
  bool has_lookups_ = false;
  bool has_topics_ = false;
  bool takes_checkpoints_ = false;

  /// The live tables whose watermark a row waits for.
  std::vector<std::size_t> awaited_tables_;
  std::vector<Feed*> paced_feeds_;
  /// Rows may be accepted below the watermark, even if all streams are files.
  bool accepts_old_rows_ = plan_.grace.has_value();
  TimePoint now_;
  /// In time, also where the frontier is in rows.
  std::int64_t watermark_ = start_of_time;
  Frontier frontier_;
  std::vector<WindowRun> closing_;
  Bytes forwarded_{4096};
  /// When the watermarks were last read.
  std::size_t feeds_read_ = 0;
  std::uint64_t flush_ = 0;
  std::int64_t promise_ = start_of_time;
  bool finishes_ = false;
  bool is_finished_ = false;
  bool is_stopping_ = false;
  std::exception_ptr error_;
  KeyBatch table_keys_;
  PackedRows table_cells_;
  /// Since the last checkpoint or, without checkpoints, the last commit.
  bool is_changed_ = true;
  TimePoint next_commit_ = TimePoint::min();
  std::array<Snapshot, 2> snapshots_;

  alignas(cache_line) Published<TimePoint> next_turn_{TimePoint::min()};
  Published<std::int64_t> pause_above_{start_of_time};
  Published<bool> ended_;
  alignas(cache_line) Published<std::int64_t> shown_watermark_{start_of_time};
  Counter waiting_rows_;
  std::atomic<std::uint64_t> turns_taken_{0};
  std::vector<Counter> table_rows_;
  std::vector<Counter> early_rows_;
};

}  // namespace weir
