#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "operators/window/timeline.hpp"

namespace weir::kafka {

/// How far the engine has taken a partition in.
struct Headway {
  /// Where the next parcel begins. Negative unless the partition is this process's.
  std::int64_t settled_to = -1;
  /// No row lies from here to `settled_to`.
  std::int64_t rows_end = -1;
  /// Where the partition ended when it was assigned.
  std::int64_t backlog_end = -1;
  /// Roughly: only the last row of each parcel counts.
  std::int64_t newest = start_of_time;

  [[nodiscard]] bool has_backlog() const noexcept { return settled_to < backlog_end; }
};

/// Of one topic's partitions. Any thread may use it.
class Headways {
 public:
  explicit Headways(std::size_t partitions) : headways_(partitions) {}

  [[nodiscard]] Headway of(std::size_t partition) const {
    const std::scoped_lock lock(mutex_);
    return headways_[partition];
  }
  void set(std::size_t partition, const Headway& headway) {
    const std::scoped_lock lock(mutex_);
    backlogs_ += (headway.has_backlog() ? 1 : 0) - (headways_[partition].has_backlog() ? 1 : 0);
    headways_[partition] = headway;
  }
  [[nodiscard]] bool have_backlog() const {
    const std::scoped_lock lock(mutex_);
    return backlogs_ > 0;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Headway> headways_;
  int backlogs_ = 0;
};

}  // namespace weir::kafka
