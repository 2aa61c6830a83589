#include "runtime/memory_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "runtime/stages.hpp"
#include "runtime/ticks.hpp"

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

/// Rows take the memory: works out from how much time they cover what would have fitted.
std::string advice_on_rows(const Stages& stages, const StateStats& state) {
  const Plan& plan = stages.plan;
  const TimeUnit unit = plan.spec.time.resolution;
  Range seen{end_of_time, start_of_time};
  std::int64_t lag = 0;
  std::size_t slowest = 0;
  const auto newest_of = [&](std::size_t stream) { return stages.intake.gate().counts(false, stream).newest.get(); };
  for (std::size_t stream = 0; stream < plan.streams.size(); ++stream) {
    seen = {std::min(seen.first, stages.intake.gate().counts(false, stream).oldest.get()),
            std::max(seen.last, newest_of(stream))};
    lag = std::max(lag, plan.streams[stream].lag);
    if (newest_of(stream) < newest_of(slowest)) slowest = stream;
  }
  if (seen.empty() || stages.timeline.uses_counts()) return "Shorten the window or the lag";
  const auto length = static_cast<double>(stages.timeline.span() + plan.grace.value_or(0));
  const double wanted = length + static_cast<double>(lag);
  const double covered = static_cast<double>(seen.last) - static_cast<double>(seen.first);
  const bool is_live = plan.streams[slowest].input.file.path.empty() || plan.streams[slowest].input.file.path == "-";
  if (is_live && covered > wanted &&
      static_cast<double>(seen.last) - static_cast<double>(newest_of(slowest)) > wanted) {
    return fmt::format(
        "\"{}\" is behind the others, whose rows wait for it. Feed them side by side, or set [time] idle",
        plan.streams[slowest].input.name);
  }

  // Rows behind the watermark have their place in the join tables, which the rows held so far may not have yet.
  constexpr double index_bytes_a_row = 36;
  const double held_span = std::max(1.0, std::min(covered, wanted));
  const double slab_rate = static_cast<double>(state.slab_bytes) / held_span;
  const double index_rate =
      plan.streams.size() > 1 ? index_bytes_a_row * static_cast<double>(state.rows) / held_span : 0;
  const double room = 0.8 * static_cast<double>(state.slab_bytes + state.join_table_bytes);
  const double lag_rate = slab_rate + (Joiner::is_eager(plan) ? index_rate : 0);
  const double left_for_lag = room - (length * (slab_rate + index_rate));
  const std::string now = fmt::format("This pipeline keeps {} of rows (lag plus window). ", rough_span(wanted, unit));
  if (lag > 0 && left_for_lag > lag_rate) {
    return now + fmt::format("A lag of about {} would fit",
                             rough_span(std::min(left_for_lag / lag_rate, 0.8 * static_cast<double>(lag)), unit));
  }
  return now + fmt::format("A window and a lag of about {} each would fit",
                           rough_span(room / (slab_rate + index_rate + lag_rate), unit));
}

std::string advice(const Stages& stages, const StateStats& state) {
  const std::size_t row_bytes = state.slab_bytes + state.join_table_bytes;
  const std::size_t most = std::max({row_bytes, state.aggregate_bytes, state.dedup_bytes, state.table_bytes});
  if (most == row_bytes) return advice_on_rows(stages, state);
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
  return {ErrorKind::memory, fmt::format("State has reached memory_limit ({}) with {} rows of table \"{}\", before any "
                                         "window or lag. Use fewer of its fields, or raise memory_limit.",
                                         format_size(limit_bytes), rows, table.name)};
}

Error startup_memory_error(std::size_t limit_bytes, std::size_t shards) {
  return {ErrorKind::memory, fmt::format("memory_limit ({}) does not hold the tables and the empty join tables of {} "
                                         "shards, whatever the lag or window. Raise it, or use fewer shards.",
                                         format_size(limit_bytes), shards)};
}

}  // namespace weir
