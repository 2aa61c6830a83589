#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "operators/window/reorder_buffer.hpp"
#include "runtime/sources/feed.hpp"

namespace weir {

/// Makes the pipeline's watermark of the feeds' own, the clock and `idle`. Only whoever has the turn calls it.
class Watermarks {
 public:
  struct Reading {
    /// No row at or before this is still to come. Its time is the watermark.
    RowOrder limit{start_of_time, 0, -1};
    /// The watermark moves with the clock.
    bool follows_clock = false;
    /// When the next feed turns idle.
    TimePoint next_idle = TimePoint::max();
    /// Files whose watermark is above this are ahead of a live feed.
    std::int64_t pause_above = end_of_time;
    std::int64_t newest = start_of_time;
  };

  Watermarks(const Plan& plan, const Timeline& timeline, TimePoint start);

  struct Turn {
    /// The feed that has just sent something, if any.
    Feed* heard = nullptr;
    TimePoint now;
    std::int64_t promise = start_of_time;
    /// No more producers will come.
    bool finishes = false;
    /// The lowest and the highest that the watermark may become.
    Range room = all_time;
    /// So many rows wait for a table that files and partitions are paused.
    bool is_held_up = false;
  };

  [[nodiscard]] Reading read(const Feeds& feeds, const Turn& turn);
  /// Of a live table: the lowest among its feeds that are not idle. Lowers `next_idle` to when one of them would be.
  [[nodiscard]] std::int64_t of_table(const Feeds& feeds, std::size_t table, TimePoint now, TimePoint& next_idle) const;
  /// The watermark starts again from the beginning of time.
  void rewind() noexcept { watermark_when_heard_ = start_of_time; }

 private:
  Activity count_feed(Reading& reading, Feed& feed, TimePoint now);
  /// When a live feed was last heard from, or had rows to give.
  TimePoint last_sign_of(Feed& feed, TimePoint now) const;
  bool is_idle(TimePoint last_heard, TimePoint now, TimePoint& next_idle) const noexcept;
  /// Returns false if it is idle.
  bool count_live(Reading& reading, RowOrder order, std::int64_t newest, TimePoint last_heard, TimePoint now) const;
  void pause_partitions(const Feeds& feeds) const;

  const Plan& plan_;
  /// How far past a live feed's newest row a file is read, so that no match waits for a paused file.
  std::optional<std::int64_t> read_ahead_;
  bool writes_at_once_;
  TimePoint start_;
  TimePoint last_heard_;
  std::int64_t watermark_when_heard_ = start_of_time;
  /// The lowest watermark among the feeds that partitions wait for.
  std::int64_t pace_ = end_of_time;
  std::size_t partitions_ = 0;
  std::vector<std::size_t> feeds_of_stream_;
};

}  // namespace weir
