#include "runtime/metrics/memory_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "runtime/scheduler/stages.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

std::string holders(const Stats& stats) {
  const StateStats& state = stats.state;
  std::vector<std::pair<std::size_t, const char*>> parts{{state.slab_bytes, "rows in slabs"},
                                                         {state.join_table_bytes, "join tables"},
                                                         {state.aggregate_bytes, "partial aggregates"},
                                                         {state.dedup_bytes, "dedup keys"},
                                                         {state.table_bytes, "tables"},
                                                         {state.slack_bytes, "slack"}};
  std::ranges::sort(parts, std::greater<>());
  std::string text;
  for (const auto& [bytes, name] : parts) {
    if (bytes * 50 >= state.bytes) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, format_size(bytes));
  }
  for (const SourceStats& source : stats.sources) {
    if (source.held_rows > 0)
      text += fmt::format("; \"{}\" has {} rows in {}", source.name, source.held_rows, format_size(source.held_bytes));
  }
  return text;
}

/// Two digits, rounded down.
std::string rough_span(double ticks, TimeUnit unit) {
  auto rounded = std::max<std::int64_t>(static_cast<std::int64_t>(ticks), 1);
  std::int64_t step = 1;
  while (rounded / step >= 100) step *= 10;
  return format_duration(duration_of(rounded / step * step, unit));
}

/// What the sources have been through.
struct Progress {
  Range times{end_of_time, start_of_time};
  std::int64_t lag = 0;
  /// Rows that files are read ahead of the watermark, whatever the lag.
  double read_ahead_rows = 0;
  /// A live source, and its newest time: the lowest of them.
  const InputPlan* slowest = nullptr;
  std::int64_t slowest_time = end_of_time;
};

Progress progress_of(const Stages& stages) {
  Progress progress;
  for (std::size_t stream = 0; stream < stages.plan.streams.size(); ++stream) {
    const InputCounts& counts = stages.intake.gate().counts(false, stream);
    const InputPlan& input = stages.plan.streams[stream].input;
    progress.times = {std::min(progress.times.first, counts.oldest.get()),
                      std::max(progress.times.last, counts.newest.get())};
    progress.lag = std::max(progress.lag, stages.plan.streams[stream].input.lag);
    const auto is_its_file = [&](const std::unique_ptr<Feed>& feed) { return feed->input == &input && !feed->is_live; };
    if (std::ranges::any_of(stages.intake.feeds().all(), is_its_file)) {
      const double chunks =
          static_cast<double>(counts.bytes_read.get() + 1) / static_cast<double>(stages.options.chunk_bytes);
      progress.read_ahead_rows +=
          static_cast<double>(counts.accepted.get() * (stages.shards.size() + 1)) / std::max(chunks, 1.0);
    } else if (counts.newest.get() < progress.slowest_time) {
      progress.slowest = &input;
      progress.slowest_time = counts.newest.get();
    }
  }
  return progress;
}

/// Rows take the memory: works out from how much time they cover what would have fitted.
std::string advice_on_rows(const Stages& stages, const StateStats& state) {
  const Plan& plan = stages.plan;
  const TimeUnit unit = plan.spec.time.resolution;
  const Progress progress = progress_of(stages);
  if (progress.times.empty() || state.rows == 0 || stages.timeline.uses_counts())
    return "Shorten the window or the lag";
  for (const auto& feed : stages.intake.feeds().all()) {
    const std::int64_t delay = std::max(feed->floors.longest_delay, feed->reader ? feed->reader->longest_delay() : 0);
    if (delay <= stages.timeline.span()) continue;
    return fmt::format(
        "No lag is stated, so rows are kept as long as {} is out of order: {}. Sort it by time, or set a "
        "lag and [late]",
        feed->place, format_duration(duration_of(delay, unit)));
  }
  const auto lag = static_cast<double>(progress.lag);
  const auto length = static_cast<double>(stages.timeline.span() + plan.grace.value_or(0));
  const auto newest = static_cast<double>(progress.times.last);
  const double covered = std::max(1.0, newest - static_cast<double>(progress.times.first));
  if (progress.slowest != nullptr &&
      std::min(covered, newest - static_cast<double>(progress.slowest_time)) > length + lag) {
    return fmt::format(
        "\"{}\" is behind the others, whose rows wait for it. Feed them side by side, or set [time] idle",
        progress.slowest->name);
  }

  // Rows behind the watermark have their place in the join table, which the rows held so far may not have yet.
  const JoinPlan* join = stages.physical.join_of(0);
  const double index_row_bytes = join != nullptr && join->has_index ? 46 : 0;
  const double slab_row_bytes = static_cast<double>(state.slab_bytes) / static_cast<double>(state.rows);
  const double rows_a_tick = static_cast<double>(state.rows) / std::min(covered, length + lag);
  const double window_rate = rows_a_tick * (slab_row_bytes + index_row_bytes);
  const double lag_rate = plan.matches_at_once() ? window_rate : rows_a_tick * slab_row_bytes;
  const double room = (0.8 * static_cast<double>(state.slab_bytes + state.join_table_bytes)) -
                      (progress.read_ahead_rows * (slab_row_bytes + index_row_bytes));
  const char* window = plan.grace ? "window plus grace" : "window";
  const std::string kept = fmt::format("Rows are kept for the lag of {} and the {} of {}. ",
                                       format_duration(duration_of(progress.lag, unit)), window,
                                       format_duration(duration_of(static_cast<std::int64_t>(length), unit)));
  if (room <= 0) return kept + "Each shard also reads rows ahead. Shorten time.lag or use fewer shards";
  const double longest_lag = (room - (length * window_rate)) / lag_rate;
  if (lag > 0 && longest_lag >= 1)
    return kept + fmt::format("A lag of about {} would fit", rough_span(std::min(longest_lag, 0.8 * lag), unit));
  const double share = std::min(0.8, room / ((length * window_rate) + (lag * lag_rate)));
  return kept + fmt::format("A {} of about {} would fit{}", window, rough_span(share * length, unit),
                            lag > 0 ? " with a lag of " + rough_span(share * lag, unit) : "");
}

std::string advice(const Stages& stages, const StateStats& state) {
  const std::size_t row_bytes = state.slab_bytes + state.join_table_bytes;
  const std::size_t most = std::max({row_bytes, state.aggregate_bytes, state.dedup_bytes, state.table_bytes});
  if (most == row_bytes) return advice_on_rows(stages, state);
  const auto is_looked_up = [](const TableSpec& table) { return table.lookup.has_value(); };
  if (most == state.table_bytes && std::ranges::any_of(stages.plan.spec.tables, is_looked_up)) {
    return "Lower the lookup table's cache.size";
  }
  if (most == state.table_bytes) return "Use fewer of the table's fields, or erase old keys";
  if (most == state.dedup_bytes) return "Shorten the dedup's ttl or the window";
  return "Shorten the window or the lag, or group by fewer values";
}

std::string describe(const Stages& stages, std::string_view verb) {
  const Stats stats = stages.stats();
  return fmt::format(
      "State {} memory_limit ({}): {}. {}, or raise memory_limit. `weir advise` predicts what a lag needs.", verb,
      format_size(stages.plan.spec.engine.memory_limit.value_or(0)), holders(stats), advice(stages, stats.state));
}

}  // namespace

std::string memory_warning(const Stages& stages) { return describe(stages, "is near"); }

Error memory_error(const Stages& stages) { return {ErrorKind::memory, describe(stages, "has reached")}; }

Error table_memory_error(const InputPlan& table, std::size_t limit_bytes, std::uint64_t rows) {
  return {ErrorKind::memory,
          fmt::format("State has reached memory_limit ({}) with {} rows of table \"{}\", before any "
                      "window or lag. {}, or raise memory_limit.",
                      format_size(limit_bytes), rows, table.name,
                      table.origin == Origin::lookup ? "Lower its cache.size" : "Use fewer of its fields")};
}

Error startup_memory_error(std::size_t limit_bytes, std::size_t shards) {
  return {ErrorKind::memory, fmt::format("memory_limit ({}) does not hold the tables and the empty join tables of {} "
                                         "shards, whatever the lag or window. Raise it, or use fewer shards.",
                                         format_size(limit_bytes), shards)};
}

}  // namespace weir
