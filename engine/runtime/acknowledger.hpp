#pragma once

#include <cstdint>
#include <deque>
#include <memory_resource>
#include <optional>

#include "operators/timeline.hpp"
#include "runtime/gate.hpp"
#include "runtime/inlet.hpp"

namespace weir {

/// Works out up to which of one producer's rows no result is still to come. Only whoever has the turn calls it.
class Acknowledger {
 public:
  Acknowledger(Inlet& inlet, const Plan& plan, const Timeline& timeline, std::pmr::memory_resource& memory)
      : timeline_(timeline),
        on_grid_(timeline.is_regular() && !timeline.uses_counts()),
        keeps_rows_(timeline.has_windows() || plan.within),
        mark_width_(timeline.uses_counts() ? 1 : (timeline.span() / 64) + 1),
        receipt_{&inlet},
        marks_(&memory) {}

  void note_calls(std::uint64_t calls) noexcept {
    receipt_.calls += calls;
    has_news_ = true;
  }

  void note_rows(const RowBatch& batch, const JudgedRows& judged, bool are_stream_rows) {
    rows_ += batch.rows + batch.bad_rows.size();
    if (!keeps_rows_ || !are_stream_rows) return;
    if (!marks_.empty() && judged.time_range.last < marks_.back().limit) {
      marks_.back().newest = std::max(marks_.back().newest, judged.time_range.last);
      return;
    }
    for (std::size_t row = 0; row < judged.rows; ++row) {
      if (!judged.all_accepted && judged.accepted[row] == 0) continue;
      const std::int64_t time = judged.times[row];
      if (marks_.empty() || time >= marks_.back().limit) {
        const Grid& grid = timeline_.grid();
        marks_.push_back({time, on_grid_ ? grid.start(grid.last(time) + 1) : time + mark_width_,
                          batch.first_line + batch.lines[row] - 1});
      }
      marks_.back().newest = std::max(marks_.back().newest, time);
    }
  }

  /// Rows below `needed_from` are done with, up to row number `most`. Empty if there is nothing new to tell.
  [[nodiscard]] std::optional<Receipt> receipt(std::int64_t needed_from, std::uint64_t most) noexcept {
    while (!marks_.empty() && marks_.front().newest < needed_from) marks_.pop_front();
    const std::uint64_t done = std::min(most, marks_.empty() ? rows_ : marks_.front().rows_before);
    if (!has_news_ && done == receipt_.acknowledged) return std::nullopt;
    has_news_ = false;
    receipt_.acknowledged = done;
    return receipt_;
  }

  [[nodiscard]] const Feed& feed() const noexcept { return receipt_.inlet->feed; }

 private:
  /// A run of rows that are done with at about the same time.
  struct Mark {
    std::int64_t newest;
    /// A row from this time on begins the next mark.
    std::int64_t limit;
    std::uint64_t rows_before;
  };

  const Timeline& timeline_;
  bool on_grid_;
  bool keeps_rows_;
  std::int64_t mark_width_;
  Receipt receipt_;
  bool has_news_ = false;
  std::uint64_t rows_ = 0;
  std::pmr::deque<Mark> marks_;
};

}  // namespace weir
