#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "operators/packer.hpp"
#include "operators/sequencer.hpp"
#include "operators/waiting_room.hpp"
#include "operators/window_schedule.hpp"
#include "runtime/acknowledger.hpp"
#include "runtime/feed.hpp"
#include "runtime/gate.hpp"
#include "runtime/watermarks.hpp"

namespace weir {

/// What one worker brings to its turns.
struct Desk {
  Desk(const Plan& plan, const Tables& tables, std::size_t own_shard, std::size_t shards);

  Packer packer;
  JudgedRows judged;
};

/// All that has to see the input in one order: the gate, the watermark, live tables and the numbering of rows.
/// It runs in turns, on whichever worker has parsed the chunk. Any thread may call the const functions.
class Intake {
 public:
  Intake(const Plan& plan, const Timeline& timeline, Ledger& ledger, Log& log, TimePoint start);

  /// Before the first turn: puts the rows that a table has at the start into it. Throws for a bad one.
  void load_table_rows(const Arrival& arrival, Desk& desk);
  /// Before the first turn: more rows will come for this table.
  void keep_table_open(std::size_t table);

  /// Takes one turn, and leaves its frontier in the desk's batches. Returns false, and does nothing, after the last.
  bool take_turn(const Arrival& arrival, Desk& desk, TimePoint now, Work budget);
  /// After that, and beside later turns: packs the turn's rows into the batches, unless the turn has done so itself.
  void route(const Arrival& arrival, Desk& desk) const;

  [[nodiscard]] bool needs_clock() const noexcept { return needs_clock_; }
  /// When a turn is due even without input. `TimePoint::min()` while rows are waiting to be let through.
  [[nodiscard]] TimePoint next_turn() const noexcept { return next_turn_.get(); }
  [[nodiscard]] std::int64_t pause_above() const noexcept { return pause_above_.get(); }
  [[nodiscard]] bool has_ended() const noexcept { return ended_.get(); }
  /// What ended the input early, if anything. Ask once the last turn is complete.
  [[nodiscard]] std::exception_ptr error() const noexcept { return error_; }

  [[nodiscard]] Feeds& feeds() noexcept { return feeds_; }
  [[nodiscard]] const Feeds& feeds() const noexcept { return feeds_; }
  [[nodiscard]] const Tables& tables() const noexcept { return tables_; }
  [[nodiscard]] const Gate& gate() const noexcept { return gate_; }
  [[nodiscard]] std::int64_t watermark() const noexcept { return shown_watermark_.get(); }
  [[nodiscard]] std::uint64_t table_rows(std::size_t table) const noexcept { return table_rows_[table].get(); }
  [[nodiscard]] std::size_t table_bytes() const noexcept { return table_account_.bytes(); }
  /// Rows that wait for a number or a key, and the lists of windows and acknowledgements.
  [[nodiscard]] std::size_t waiting_bytes() const noexcept { return waiting_account_.bytes(); }

 private:
  void take_rows(const Arrival& arrival, Desk& desk);
  void change_table(const Arrival& arrival, Desk& desk);
  void pass_on(std::size_t stream, Columns frame, const std::int64_t* times, WaitingRoom::Since since, Packer& packer);
  Acknowledger& acknowledger_of(const Feed& feed);
  bool advance(const Arrival& arrival, Desk& desk, Work& budget);
  void plan_next_turn(const Watermarks::Reading& reading, bool is_behind);
  void add_receipts(const Arrival& arrival, bool is_behind);

  const Plan& plan_;
  const Timeline& timeline_;
  Pool pool_;
  Account table_account_;
  Account waiting_account_;
  Tables tables_;
  Gate gate_;
  Feeds feeds_;
  Watermarks watermarks_;
  WaitingRoom waiting_;
  std::optional<WindowSchedule> schedule_;
  std::optional<Sequencer> sequencer_;
  std::vector<std::unique_ptr<Acknowledger>> acknowledgers_;
  /// Packing needs a live table or the sequencer, so it is part of the turn.
  bool routes_in_turn_;
  bool needs_clock_;

  TimePoint now_;
  /// In time, also where the frontier is in rows.
  std::int64_t watermark_ = start_of_time;
  Frontier frontier_;
  std::vector<WindowRun> closing_;
  Bytes forwarded_{4096};
  std::uint64_t flush_ = 0;
  std::int64_t promise_ = start_of_time;
  bool finishes_ = false;
  std::exception_ptr error_;
  KeyBatch table_keys_;
  PackedRows table_cells_;

  alignas(cache_line) Published<TimePoint> next_turn_{TimePoint::min()};
  Published<std::int64_t> pause_above_{start_of_time};
  Published<bool> ended_;
  alignas(cache_line) Published<std::int64_t> shown_watermark_{start_of_time};
  std::vector<Counter> table_rows_;
};

}  // namespace weir
