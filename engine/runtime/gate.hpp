#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <string_view>
#include <vector>

#include "operators/evaluator.hpp"
#include "operators/timeline.hpp"
#include "runtime/feed.hpp"
#include "runtime/log.hpp"
#include "state/counter.hpp"

namespace weir {

/// Of one source or table. Any thread may read them.
struct InputCounts {
  explicit InputCounts(Pool& pool) noexcept : dedup_account(pool) {}

  Counter accepted;
  Counter late;
  Counter duplicate;
  Counter rejected;
  Counter bytes_read;
  Published<std::int64_t> oldest{end_of_time};
  Published<std::int64_t> newest{start_of_time};
  Published<std::int64_t> lag_needed;
  Counter mover_line;
  Published<std::int64_t> mover_time;
  Counter mover_late_rows;
  Account dedup_account;
};

/// Which rows of a batch the gate has accepted, and their times. Each worker has its own.
class JudgedRows {
 public:
  /// Good for so many rows and fields without growing.
  JudgedRows(std::size_t most_rows, std::size_t fields) : times(most_rows), accepted(most_rows), frame_(fields + 1) {}

  /// Begins the evaluator on the accepted ones among `batch_rows` rows from `first` on, and returns that input frame.
  Columns begin(Evaluator& evaluator, const Arrival& arrival, std::size_t first, bool with_arrivals);

  std::size_t rows = 0;
  bool all_accepted = true;
  /// Of the accepted rows.
  Range time_range;
  std::vector<std::int64_t> times;
  std::vector<std::uint8_t> accepted;

 private:
  std::vector<const Value*> frame_;
  Column arrivals_;
};

/// Decides, in the order of its feed, whether a row is rejected, a duplicate, late or accepted.
/// Only whoever has the turn calls it.
class Gate {
 public:
  /// The state of the pipeline that a turn's rows meet.
  struct Conditions {
    std::int64_t watermark = start_of_time;
    /// The clock, in ticks.
    std::int64_t now = 0;
  };

  Gate(const Plan& plan, const Timeline& timeline, Pool& pool, Log& log);

  /// Appends a record to `asides` for each late or rejected row that someone wants. Where nobody wants rejected rows,
  /// it stops at the first and returns the error for it.
  [[nodiscard]] std::exception_ptr judge(const Arrival& arrival, Conditions conditions, Evaluator& evaluator,
                                         JudgedRows& judged, Bytes& asides);

  [[nodiscard]] std::int64_t watermark_of(const Feed& feed) const noexcept {
    const std::int64_t newest = feed.gate.newest;
    return std::max(feed.gate.promised, newest == start_of_time ? newest : newest - plan_.streams[feed.index].lag);
  }
  [[nodiscard]] const InputCounts& counts(bool is_table, std::size_t index) const noexcept {
    return counts_[(is_table ? plan_.streams.size() : 0) + index];
  }

 private:
  class Sitting;

  const Plan& plan_;
  const Timeline& timeline_;
  Log& log_;
  std::deque<InputCounts> counts_;
  KeyBatch dedup_keys_;
  std::vector<Value> whole_row_;
};

}  // namespace weir
