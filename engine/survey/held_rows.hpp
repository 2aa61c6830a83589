#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "operators/join/join_layout.hpp"
#include "operators/window/timeline.hpp"
#include "survey/observations.hpp"

namespace weir {

/// Some panes, and the rows in all of them.
struct PaneRows {
  double panes = 0;
  double rows = 0;
};

/// What one shard holds of one stream at one moment.
struct Holding {
  double rows = 0;
  double panes = 0;
  /// From the start of the oldest pane to the source's newest time.
  Range times{0, -1};
  /// Those of `rows` that the join index has reached.
  double indexed_rows = 0;
  /// In the windows of the step that is about to be joined.
  double step_rows = 0;
  /// In the fullest of the panes that have lately grown.
  double pane_rows = 0;
};

/// Just before the watermark reaches a time.
struct Moment {
  std::int64_t watermark = 0;
  /// How far that turn takes it.
  std::int64_t reached = 0;
  /// The watermark under which rows were last dropped.
  std::int64_t expired = 0;
};

/// Which of a stream's rows the engine holds when the watermark is about to reach a given time.
/// The plan's windows are durations.
class HeldRows {
 public:
  HeldRows(const Plan& plan, const Timeline& timeline, const JoinPlan* join, std::size_t stream,
           const Observations& seen);

  [[nodiscard]] const PaneLayout& layout() const noexcept { return layout_; }

  /// Where this stream's own watermark is once it has passed `watermark`, for it moves a chunk at a time.
  [[nodiscard]] std::int64_t overshoot(std::int64_t watermark) const { return after_chunk(watermark + lag_) - lag_; }
  [[nodiscard]] Holding at(const Moment& moment, std::size_t shard) const;
  /// Pane by pane, or where those are many, a few at a time.
  [[nodiscard]] std::vector<PaneRows> by_pane(const Holding& holding, std::size_t shard) const;
  /// Over all shards, if each open window had a copy of its rows.
  [[nodiscard]] double copies_at(std::int64_t watermark) const;
  /// The share of rows that are not late.
  [[nodiscard]] double accepted_share() const noexcept { return accepted_share_; }
  /// The event time that the rows read ahead of the lag cover, on average.
  [[nodiscard]] double read_ahead_ticks() const noexcept { return read_ahead_ticks_; }

 private:
  /// The accepted rows in this range of time that have come when the source's newest time is `newest`.
  [[nodiscard]] double arrived(const TimeHistogram& times, Range range, std::int64_t newest) const;
  [[nodiscard]] std::int64_t pane_start(std::int64_t time) const noexcept {
    return layout_.origin + (floor_divide(time - layout_.origin, layout_.width) * layout_.width);
  }
  /// The newest time at the end of the chunk that takes it past `newest`.
  [[nodiscard]] std::int64_t after_chunk(std::int64_t newest) const;

  const Timeline& timeline_;
  std::size_t stream_;
  const Observations& seen_;
  std::int64_t lag_;
  /// Null if no rows are stored.
  const JoinPlan* join_;
  PaneLayout layout_;
  double accepted_share_;
  /// Each stands for an equal share of the accepted rows.
  std::array<std::int64_t, 8> delays_{};
  std::int64_t median_delay_;
  /// Of those that pass the filter.
  double chunk_rows_ = 0;
  double read_ahead_ticks_ = 0;
};

/// The moments at which state may peak, in order: just as windows close, most of them where the rows are densest.
/// If the joins `defer`, they do nothing until a whole step has closed.
[[nodiscard]] std::vector<Moment> likely_peaks(const Plan& plan, const Timeline& timeline, std::int64_t windows_in_step,
                                               bool defer, std::span<const Observations> streams,
                                               std::span<const HeldRows> held);

}  // namespace weir
