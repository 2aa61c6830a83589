#include "survey/held_rows.hpp"

#include <algorithm>
#include <cmath>

#include "state/pane_store.hpp"

namespace weir {
namespace {

double ticks_in(Range range) { return range.empty() ? 0 : static_cast<double>(Int128{range.last} - range.first + 1); }

}  // namespace

HeldRows::HeldRows(const Plan& plan, const Timeline& timeline, const JoinPlan* join, std::size_t stream,
                   const Observations& seen)
    : timeline_(timeline),
      stream_(stream),
      seen_(seen),
      lag_(plan.streams[stream].input.lag),
      join_(join),
      layout_(join != nullptr ? pane_layout(*join, timeline, stream - join->inputs.front().stream)
                              : PaneLayout{.width = timeline.span()}),
      median_delay_(std::min(seen.delays.quantile(0.5), lag_ + timeline.span())) {
  // Grace counts from the end of a row's first window, which is half a slide away on average.
  const std::int64_t longest_delay = lag_ + (plan.grace ? *plan.grace + (timeline.grid().slide() / 2) : 0);
  accepted_share_ = plan.judges_lateness ? seen.delays.share_within(longest_delay) : 1;
  for (std::size_t i = 0; i < delays_.size(); ++i) {
    const double share = accepted_share_ * (static_cast<double>(i) + 0.5) / static_cast<double>(delays_.size());
    delays_[i] = std::min(seen.delays.quantile(share), longest_delay);
  }
  if (seen.rows == 0) return;
  const double share_of_input = std::min(1.0, seen.chunk_rows / static_cast<double>(seen.rows));
  chunk_rows_ = share_of_input * static_cast<double>(seen.kept_rows);
  read_ahead_ticks_ = share_of_input * ticks_in(seen.times);
}

double HeldRows::arrived(const TimeHistogram& times, Range range, std::int64_t newest) const {
  const double before = times.rows_before(range.first);
  double rows = 0;
  for (const std::int64_t delay : delays_) {
    const std::int64_t last = newest > seen_.times.last ? range.last : std::min(range.last, newest - delay);
    rows += std::max(0.0, times.rows_before(last + 1) - before);
  }
  return accepted_share_ * rows / static_cast<double>(delays_.size());
}

std::int64_t HeldRows::after_chunk(std::int64_t newest) const {
  // One shard's rows are enough to tell the time.
  const TimeHistogram& times = *std::ranges::max_element(seen_.times_by_shard, {}, &TimeHistogram::rows);
  const double share = times.rows() / std::max(1.0, static_cast<double>(seen_.kept_rows));
  const double chunk = chunk_rows_ * share;
  const double wanted = chunk > 0 ? chunk * (std::floor(times.rows_before(newest - median_delay_) / chunk) + 1) : 0;
  if (wanted >= times.rows()) return std::max(newest, seen_.times.last + 1);
  return std::max(newest, times.time_of_row(wanted) + median_delay_);
}

Holding HeldRows::at(const Moment& moment, std::size_t shard) const {
  const auto [watermark, reached, expired] = moment;
  if (seen_.kept_rows == 0) return {};
  const TimeHistogram& times = seen_.times_by_shard[shard];
  const std::int64_t oldest = pane_start(timeline_.needed_from(stream_, expired));
  const std::int64_t newest = after_chunk(watermark + lag_);
  const Range held = Range{oldest, newest}.within(seen_.times);
  if (held.empty()) return {};

  Holding holding{.rows = arrived(times, held, newest), .times = {pane_start(held.first), newest}};
  holding.panes = std::ceil(ticks_in({pane_start(held.first), held.last}) / static_cast<double>(layout_.width));
  if (join_ == nullptr) return holding;
  if (join_->windows_in_step > 0) {
    const Grid& grid = timeline_.grid();
    const std::int64_t step_start =
        watermark - timeline_.delay() - grid.length() - ((join_->windows_in_step - 1) * grid.slide());
    holding.step_rows = arrived(times, {step_start, watermark - 1}, newest);
    // The partitions were chosen a turn ago.
    const std::int64_t before = watermark + lag_;
    for (const std::int64_t time : {oldest, watermark - 1, before - layout_.width, before}) {
      const Range pane{pane_start(time), pane_start(time) + layout_.width - 1};
      holding.pane_rows = std::max(holding.pane_rows, arrived(times, pane, before));
    }
  }
  if (join_->is_eager) {
    holding.indexed_rows = holding.rows;
  } else if (join_->has_index) {
    // The cursor goes on to the watermark, in whole panes, before the rows of the window that has just closed leave.
    const std::int64_t cursor = std::min(reached, watermark + timeline_.grid().slide()) - 1;
    holding.indexed_rows = arrived(times, {oldest, pane_start(cursor) + layout_.width - 1}, newest);
  }
  return holding;
}

std::vector<PaneRows> HeldRows::by_pane(const Holding& holding, std::size_t shard) const {
  constexpr double most_parts = 32;
  const double at_a_time = std::ceil(holding.panes / most_parts);
  std::vector<PaneRows> parts;
  std::int64_t first = holding.times.first;
  for (double left = holding.panes; left > 0;) {
    const double panes = std::min(left, at_a_time);
    const std::int64_t end = first + (static_cast<std::int64_t>(panes) * layout_.width);
    parts.push_back({panes, arrived(seen_.times_by_shard[shard], {first, end - 1}, holding.times.last)});
    first = end;
    left -= panes;
  }
  return parts;
}

double HeldRows::copies_at(std::int64_t watermark) const {
  if (!timeline_.has_windows() || seen_.kept_rows == 0) return 0;
  const Grid& grid = timeline_.grid();
  const std::int64_t newest = watermark + lag_;
  const Range open{timeline_.first_unsealed(watermark - 1), grid.last(std::min(newest, seen_.times.last))};
  // Where there are very many windows, each that is counted stands for several.
  const std::int64_t stride = 1 + ((open.last - open.first) / 1024);
  double copies = 0;
  for (std::int64_t window = open.first; window <= open.last; window += stride) {
    for (const TimeHistogram& times : seen_.times_by_shard) {
      copies += arrived(times, {grid.start(window), grid.end(window) - 1}, newest);
    }
  }
  return copies * static_cast<double>(stride);
}

std::vector<Moment> likely_peaks(const Plan& plan, const Timeline& timeline, std::int64_t windows_in_step, bool defer,
                                 std::span<const Observations> streams, std::span<const HeldRows> held) {
  const std::int64_t wait = timeline.delay() + (defer ? 0 : plan.grace.value_or(0));
  constexpr std::size_t landmarks = 512;
  const Grid& grid = timeline.grid();
  std::vector<std::int64_t> watermarks;
  for (std::size_t stream = 0; stream < streams.size(); ++stream) {
    const std::vector<TimeHistogram>& shards = streams[stream].times_by_shard;
    const TimeHistogram& times = *std::ranges::max_element(shards, {}, &TimeHistogram::rows);
    for (const std::int64_t time : times.landmarks(landmarks / streams.size())) {
      // The moments when that row is the newest, when the watermark reaches it, and when it is the oldest.
      for (const std::int64_t moment :
           {time - plan.streams[stream].input.lag, time, time + timeline.span() - grid.slide()}) {
        const std::int64_t last_of_step =
            ((floor_divide(grid.first(moment), windows_in_step) + 1) * windows_in_step) - 1;
        watermarks.push_back(timeline.has_windows() ? grid.end(last_of_step) + wait : moment);
      }
    }
  }
  std::ranges::sort(watermarks);
  watermarks.erase(std::unique(watermarks.begin(), watermarks.end()), watermarks.end());

  const auto overshoot = [&](std::int64_t watermark) {
    std::int64_t lowest = end_of_time;
    for (const HeldRows& stream : held) lowest = std::min(lowest, stream.overshoot(watermark));
    return lowest;
  };
  std::vector<Moment> moments;
  for (const std::int64_t watermark : watermarks) {
    const std::int64_t last_step = watermark - (windows_in_step * grid.slide());
    const std::int64_t expired = defer ? std::min(overshoot(last_step), last_step + grid.slide() - 1) : watermark - 1;
    moments.push_back({watermark, overshoot(watermark), expired});
  }
  return moments;
}

}  // namespace weir
