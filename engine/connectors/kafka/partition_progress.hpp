#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "operators/window/timeline.hpp"

namespace weir::kafka {

/// How far the engine has taken a partition in.
struct PartitionProgress {
  /// Where the next chunk begins. Negative unless the partition is this process's.
  std::int64_t settled_to = -1;
  /// No row lies from here to `settled_to`.
  std::int64_t rows_end = -1;
  /// Where the partition ended when it was assigned.
  std::int64_t backlog_end = -1;
  /// Roughly: only the last row of each chunk counts.
  std::int64_t newest = start_of_time;

  [[nodiscard]] bool has_backlog() const noexcept { return settled_to < backlog_end; }
};

/// Of one topic's partitions. One thread at a time sets a partition's, and never waits. Any thread may read them.
class TopicProgress {
 public:
  explicit TopicProgress(std::size_t partitions) : slots_(partitions) {}

  [[nodiscard]] PartitionProgress of(std::size_t partition) const noexcept {
    // The numbers have to be of one moment, or a commit could pass over rows.
    for (const Slot& slot = slots_[partition];; std::this_thread::yield()) {
      const std::uint64_t version = slot.version;
      const PartitionProgress progress{slot.settled_to, slot.rows_end, slot.backlog_end, slot.newest};
      if (version % 2 == 0 && slot.version == version) return progress;
    }
  }
  void set(std::size_t partition, const PartitionProgress& progress) noexcept {
    backlogs_ += (progress.has_backlog() ? 1 : 0) - (of(partition).has_backlog() ? 1 : 0);
    Slot& slot = slots_[partition];
    ++slot.version;
    slot.settled_to = progress.settled_to;
    slot.rows_end = progress.rows_end;
    slot.backlog_end = progress.backlog_end;
    slot.newest = progress.newest;
    ++slot.version;
  }
  [[nodiscard]] bool has_backlog() const noexcept { return backlogs_ > 0; }

 private:
  struct Slot {
    /// Odd during a change.
    std::atomic<std::uint64_t> version{0};
    std::atomic<std::int64_t> settled_to{-1};
    std::atomic<std::int64_t> rows_end{-1};
    std::atomic<std::int64_t> backlog_end{-1};
    std::atomic<std::int64_t> newest{start_of_time};
  };

  std::vector<Slot> slots_;
  std::atomic<int> backlogs_{0};
};

}  // namespace weir::kafka
