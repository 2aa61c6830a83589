#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "expr/evaluator.hpp"
#include "runtime/sources/feed.hpp"

namespace weir {

enum class Verdict : std::uint8_t {
  accepted,
  rejected,
  duplicate,
  late,
  /// It was accepted in another run, and is replayed for its dedup key at most.
  spent,
};

/// Which rows of a batch the gate has accepted, and their times. Each worker has its own.
class JudgedRows {
 public:
  /// Buffers start with room for as many rows as a batch of pushes can have, so that pushes never allocate.
  static constexpr std::size_t most_pushed_rows = PushRing::batch_bytes / sizeof(Value);

  explicit JudgedRows(const Plan& plan);

  /// Starts on a batch, with all its rows accepted.
  void accept(std::size_t count) noexcept {
    rows = count;
    all_accepted = true;
  }
  /// From here on each row has its own verdict.
  void begin_verdicts();
  /// For `times`, where the clock gives them.
  [[nodiscard]] const std::int64_t* same_time(std::int64_t time);

  /// Begins the evaluator on the accepted ones among `batch_rows` rows from `first` on, and returns that input frame.
  Columns begin(Evaluator& evaluator, const Arrival& arrival, std::size_t first, bool with_arrivals);

  [[nodiscard]] Verdict verdict(std::size_t row) const noexcept {
    return all_accepted ? Verdict::accepted : verdicts[row];
  }
  [[nodiscard]] bool is_accepted(std::size_t row) const noexcept { return verdict(row) == Verdict::accepted; }
  /// Takes the rows below this time out of the accepted ones.
  void spend_before(std::int64_t time);

  std::size_t rows = 0;
  bool all_accepted = true;
  /// Of the accepted rows.
  Range time_range;
  /// If all are accepted: see `TimeSummary`.
  std::int64_t widest_gap = 0;
  /// By row. They lie in the batch.
  const std::int64_t* times = nullptr;
  std::vector<Verdict> verdicts;

 private:
  std::vector<std::int64_t> clock_times_;
  std::vector<Column> frame_;
  ColumnBuffer arrivals_{{Type::integer}};
};

}  // namespace weir
