#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "expr/evaluator.hpp"
#include "operators/join/stream_state.hpp"
#include "operators/window/timeline.hpp"
#include "plan/plan.hpp"
#include "state/fixed_vector.hpp"

namespace weir {

using StreamStates = FixedVector<StreamState>;

/// Finds the joined rows that one row is part of, one stream after another as in a nested loop. Its stack is explicit,
/// so that it can stop in the middle of a hot key and go on later.
class Walker {
 public:
  Walker(const Plan& plan, const Timeline& timeline, const StreamStates& streams, const Tables& tables);

  /// The joined rows with no padding that hold `row` and that some window holds, with their times in `times`.
  void start_matches(std::size_t stream, StoredRow row, JoinKey key, Range times);
  /// The joined rows of one window in which `row` comes first: the streams before its own are padded. It sets
  /// `matched_here` on the rows of right and full joins that it matches. `hidden` is passed over.
  void start_in_window(std::size_t stream, StoredRow row, JoinKey key, Range times, const char* hidden = nullptr);

  /// Moves to the next joined row. False when there is none, or the budget is spent and `done()` is false.
  [[nodiscard]] bool next(Work& budget);
  [[nodiscard]] bool done() const noexcept { return depth_ < first_depth_; }
  [[nodiscard]] std::span<const StoredRow> joined() const noexcept { return joined_; }

 private:
  struct Level {
    Candidates candidates;
    /// What the rows chosen so far allow.
    Range times;
    /// The pinned row is yet to be tried.
    bool offers_pinned = false;
    /// No candidate has matched so far, and the join keeps such rows.
    bool will_pad = false;
  };

  enum class Move : std::uint8_t { found, exhausted, paused };

  void enter(std::size_t stream, Range times);
  Move move(std::size_t stream, Work& budget);
  bool passes(const std::optional<NodeId>& condition) { return !condition || holds(*condition); }
  bool holds(NodeId condition);

  const Plan& plan_;
  const Timeline& timeline_;
  const StreamStates& streams_;
  Evaluator evaluator_;
  std::vector<Level> levels_;
  std::vector<StoredRow> joined_;
  ColumnSet frame_;

  JoinKey key_;
  bool key_can_match_ = false;
  bool in_window_ = false;
  const char* hidden_ = nullptr;
  std::size_t pinned_stream_ = 0;
  StoredRow pinned_{};
  /// The levels in use are those from `first_depth_ - 1` to `depth_ - 1`.
  std::size_t first_depth_ = 1;
  std::size_t depth_ = 0;
};

[[nodiscard]] inline bool keeps_left(JoinKind kind) noexcept {
  return kind == JoinKind::left || kind == JoinKind::full;
}
[[nodiscard]] inline bool keeps_right(JoinKind kind) noexcept {
  return kind == JoinKind::right || kind == JoinKind::full;
}

}  // namespace weir
