#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "operators/context.hpp"
#include "operators/join/joined_rows.hpp"
#include "operators/join/stream_state.hpp"

namespace weir {

/// Finds the matches that one row is part of, one input after another as in a nested loop. Its stack is explicit, so
/// that it can stop in the middle of a hot key and go on later.
class Walker {
 public:
  Walker(const JoinPlan& plan, const OperatorContext& context, const StreamStates& streams);

  /// The matches that hold `row` and that some window holds, with their times in `times`.
  void start(std::size_t stream, StoredRow row, JoinKey key, Range times);
  /// Moves to the next one. False when there is none, or the budget is spent and `done()` is false.
  [[nodiscard]] bool next(Work& budget);
  [[nodiscard]] bool done() const noexcept { return depth_ == 0; }
  [[nodiscard]] std::span<const StoredRow> joined() const noexcept { return joined_; }

 private:
  struct Level {
    Candidates candidates;
    /// What the rows chosen so far allow.
    Range times;
    /// The pinned row is yet to be tried.
    bool offers_pinned = false;
  };

  void enter(std::size_t stream, Range times);
  bool passes(const std::optional<NodeId>& condition);

  const JoinPlan& plan_;
  const Timeline& timeline_;
  const StreamStates& streams_;
  Evaluator evaluator_;
  std::vector<Level> levels_;
  std::vector<StoredRow> joined_;
  JoinedRows frame_;
  JoinKey key_;
  std::size_t pinned_stream_ = 0;
  StoredRow pinned_{};
  /// How many levels are in use.
  std::size_t depth_ = 0;
};

}  // namespace weir
