#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory_resource>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "operators/context.hpp"
#include "operators/join/joined_rows.hpp"
#include "operators/join/stream_state.hpp"

namespace weir {

/// Finds the matches that one row is part of, one input after another as in a nested loop. Its stack is explicit, so
/// that it can stop in the middle of a hot key and go on later.
class Walker {
 public:
  Walker(const JoinPlan& plan, const OperatorContext& context, StreamStates& streams);

  /// The matches of `row` with the rows that are indexed by now, which some window holds, with their times in `times`.
  void start(std::size_t stream, StoredRow row, JoinKey key, Range times);
  /// Moves to the next one. False when there is none, or the budget is spent and `done()` is false.
  [[nodiscard]] bool next(Work& budget);
  [[nodiscard]] bool done() const noexcept { return walk_.depth == 0; }
  [[nodiscard]] std::span<const StoredRow> joined() const noexcept { return joined_; }

  /// Keeps the walk that is under way for later, which leaves it `done()`.
  void set_aside();
  [[nodiscard]] bool has_set_aside() const noexcept { return !aside_.empty(); }
  /// Goes back to the one that was set aside last.
  void take_up();

 private:
  struct Level {
    Candidates candidates;
    /// What the rows chosen so far allow.
    Range times;
    std::uint32_t head = 0;
    /// The pinned row is yet to be tried.
    bool offers_pinned = false;
  };

  struct Walk {
    std::string_view key;
    std::size_t pinned_stream = 0;
    StoredRow pinned{};
    /// How many levels are in use.
    std::size_t depth = 0;
    /// The inputs before this one are known to have a candidate, or will be asked first anyway.
    std::size_t checked = 0;
  };

  struct SavedWalk {
    Walk walk;
    std::pmr::vector<Level> levels;
    std::pmr::vector<StoredRow> joined;
  };

  bool check_inputs(Work& budget);
  void enter(std::size_t stream, Range times);
  bool passes(const std::optional<NodeId>& condition);

  const JoinPlan& plan_;
  const Timeline& timeline_;
  const StreamStates& streams_;
  Evaluator evaluator_;
  std::vector<Level> levels_;
  std::vector<StoredRow> joined_;
  JoinedRows frame_;
  Walk walk_;
  std::pmr::forward_list<SavedWalk> aside_;
};

}  // namespace weir
