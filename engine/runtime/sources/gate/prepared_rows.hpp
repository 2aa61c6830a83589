#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "expr/evaluator.hpp"
#include "runtime/sources/gate/judged_rows.hpp"

namespace weir {

/// All that the gate needs to know of a batch's times if no row is to be set aside.
struct TimeSummary {
  Range range;
  /// The first row that has the highest time.
  std::size_t newest_row = 0;
  /// No row is further than this below the highest time before it.
  std::int64_t longest_delay = 0;
  /// No row is further than this above the highest time before it, nor the first row above the lowest.
  std::int64_t widest_gap = 0;

  friend bool operator==(const TimeSummary& left, const TimeSummary& right) noexcept {
    return left.range.first == right.range.first && left.range.last == right.range.last &&
           left.newest_row == right.newest_row;
  }
};

/// The part of judging a stream's batch that does not depend on earlier batches, and so is done before the turn: the
/// pass over its times, or the packing and hashing of its dedup keys. Each worker has its own.
class PreparedRows {
 public:
  explicit PreparedRows(const Plan& plan);

  /// Before the turn.
  void prepare(const Arrival& arrival, Evaluator& evaluator, JudgedRows& judged);
  /// In the turn: prepares the rows anew if settling them may have changed them.
  void confirm(const Arrival& arrival, Evaluator& evaluator, JudgedRows& judged);

  /// Empty with dedup, without event time, and if a time is null or out of range.
  [[nodiscard]] const std::optional<TimeSummary>& times() const noexcept { return times_; }

  /// With dedup.
  [[nodiscard]] std::string_view key(std::size_t row) const noexcept {
    return {keys_.data() + bounds_[row], keys_.data() + bounds_[row + 1]};
  }
  [[nodiscard]] std::uint64_t hash(std::size_t row) const noexcept { return hashes_[row]; }
  /// Call it before a row's key is looked up, for each row in turn.
  void prefetch_ahead(const KeyMap& map, std::size_t row) const noexcept {
    if (!map.is_large()) return;
    if (row + (2 * prefetch_distance) < rows_) map.prefetch_slot(hashes_[row + (2 * prefetch_distance)]);
    if (row + prefetch_distance < rows_) map.prefetch_item(hashes_[row + prefetch_distance]);
  }

 private:
  void compute(const Arrival& arrival, Evaluator& evaluator, JudgedRows& judged);
  [[nodiscard]] std::optional<TimeSummary> summarize(const InputPlan& input, const RowBatch& batch) const noexcept;

  const Plan& plan_;
  /// The `RowBatch::generation` that has been prepared.
  std::optional<std::uint64_t> generation_;
  std::optional<TimeSummary> times_;
  std::size_t rows_ = 0;
  Bytes keys_;
  std::vector<std::uint32_t> bounds_;
  std::vector<std::uint64_t> hashes_;
};

}  // namespace weir
