#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "operators/join/joined_rows.hpp"
#include "operators/join/window_scan.hpp"
#include "operators/shard_outputs.hpp"
#include "state/key_map.hpp"

namespace weir {

/// Corrects the outputs that scan windows for a row that grace has let in. Only the rows of its key can change, so
/// for each closed window it joins that key without the row and with it, and delivers the difference.
class Corrector {
 public:
  /// It shares `scan` and `joined` with the closing of windows, which never runs at the same time.
  Corrector(const Plan& plan, const Timeline& timeline, const StreamStates& streams, ShardOutputs& outputs,
            WindowScan& scan, JoinedRows& joined, Account& account);

  /// The row is stored, and will be indexed before `correct` is called.
  void start(std::size_t stream, StoredRow row, Range closed_windows);
  /// Returns whether it is done.
  bool correct(Work& budget);
  [[nodiscard]] bool done() const noexcept { return windows_.empty(); }

 private:
  enum class Pass : std::uint8_t {
    /// With inner joins, only rows that hold the new one appear, and none vanish.
    add_its_matches,
    /// Where no other row's padding can change, and the row itself matches nothing.
    add_it_padded,
    // Otherwise, with outer joins, padded rows can vanish and appear.
    note_old_padded,
    spare_kept_padded,
    take_back_padded,
    add_new,
    // With dedup, the earliest row of a kind can be another one.
    take_back_earliest,
    add_earliest,
  };

  void choose_passes();
  [[nodiscard]] bool has_other_row(std::size_t stream) const noexcept;
  bool run(Pass pass, Work& budget);
  bool take_back_padded(const Delivery& delivery, Work& budget);
  /// Looks at each joined row, and keeps those that the pass delivers.
  void sift(Pass pass);
  bool is_delivered(Pass pass, std::size_t row);

  const Plan& plan_;
  const Timeline& timeline_;
  const StreamStates& streams_;
  ShardOutputs& outputs_;
  WindowScan& scan_;
  JoinedRows& joined_;
  std::vector<Pass> passes_;
  /// The padded rows from before, by the addresses of their rows.
  KeyMap old_padded_;
  KeyMap kept_padded_;
  Bytes identity_;

  std::size_t stream_ = 0;
  StoredRow row_{};
  JoinKey key_;
  Range windows_{1, 0};
  std::size_t pass_ = 0;
  bool pass_started_ = false;
};

}  // namespace weir
