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
  /// Good for so many rows and fields without growing.
  JudgedRows(std::size_t most_rows, std::size_t fields) : times(most_rows), verdicts(most_rows), frame_(fields + 1) {}

  /// Begins the evaluator on the accepted ones among `batch_rows` rows from `first` on, and returns that input frame.
  Columns begin(Evaluator& evaluator, const Arrival& arrival, std::size_t first, bool with_arrivals);

  [[nodiscard]] Verdict verdict(std::size_t row) const noexcept {
    return all_accepted ? Verdict::accepted : verdicts[row];
  }
  [[nodiscard]] bool is_accepted(std::size_t row) const noexcept { return verdict(row) == Verdict::accepted; }
  /// Takes the rows below this time out of the accepted ones.
  void spend_before(std::int64_t time) noexcept;

  std::size_t rows = 0;
  bool all_accepted = true;
  /// Of the accepted rows.
  Range time_range;
  std::vector<std::int64_t> times;
  std::vector<Verdict> verdicts;

 private:
  std::vector<Column> frame_;
  ColumnBuffer arrivals_{{Type::integer}};
};

}  // namespace weir
