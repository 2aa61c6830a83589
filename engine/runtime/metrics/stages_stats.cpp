#include <algorithm>

#include "runtime/scheduler/stages.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

/// The streams share one join table, which is put down to them by their rows.
std::size_t index_share(const Shard& shard, std::size_t stream) {
  const auto indexed_rows = [](const StreamState& state) { return state.index != nullptr ? state.rows_held.get() : 0; };
  const std::uint64_t own = indexed_rows(shard.streams()[stream]);
  std::uint64_t all = 0;
  for (const StreamState& state : shard.streams()) all += indexed_rows(state);
  return static_cast<std::size_t>(Int128{shard.index_bytes()} * own / std::max({all, own, std::uint64_t{1}}));
}

/// Of the feeds that still count, or else of the idle ones, the one with the lowest watermark stands for the source.
void describe_feeds(const Stages& stages, const InputPlan& input, SourceStats& stats) {
  std::pair lowest(Activity::absent, end_of_time);
  for (const auto& feed : stages.intake.feeds().all()) {
    if (feed->input != &input) continue;
    if (feed->reader) stats.bytes_total = feed->reader->size_bytes();
    const std::pair standing(feed->activity.get(), feed->watermark.get());
    if (standing >= lowest || standing.first == Activity::absent) continue;
    lowest = standing;
    stats.slowest = feed->place;
  }
  stats.is_idle = lowest.first == Activity::idle;
  stats.has_ended = lowest.first == Activity::ended;
  if (lowest.second != start_of_time && lowest.second != end_of_time)
    stats.watermark = {lowest.second, input.resolution};
}

void mark_slowest(std::vector<SourceStats>& sources) {
  const auto watermark_of = [](const SourceStats& source) {
    if (source.is_idle || source.has_ended) return end_of_time;
    return source.watermark ? source.watermark->ticks : start_of_time;
  };
  const std::int64_t lowest = watermark_of(std::ranges::min(sources, {}, watermark_of));
  for (SourceStats& source : sources) source.holds_windows = lowest != end_of_time && watermark_of(source) == lowest;
}

SourceStats source_stats(const Stages& stages, std::size_t stream, StateStats& state) {
  const InputCounts& counts = stages.intake.gate().counts(false, stream);
  const InputPlan& input = stages.plan.streams[stream].input;
  SourceStats stats;
  stats.name = input.name;
  stats.accepted = counts.accepted.get();
  stats.late = counts.late.get();
  stats.duplicate = counts.duplicate.get();
  stats.rejected = counts.rejected.get();
  stats.read = stats.accepted + stats.late + stats.duplicate + stats.rejected;
  if (counts.newest.get() != start_of_time) stats.newest = {counts.newest.get(), input.resolution};
  stats.lag_needed = duration_of(counts.lag_needed.get(), input.resolution);
  if (counts.mover_late_rows.get() > 0) {
    stats.mover = {counts.mover_line.get(), {counts.mover_time.get(), input.resolution}, counts.mover_late_rows.get()};
  }
  stats.bytes_read = counts.bytes_read.get();
  if (counts.oldest.get() != end_of_time) stats.oldest = {counts.oldest.get(), input.resolution};
  describe_feeds(stages, input, stats);
  if (const Probe* probe = stages.intake.probe()) {
    stats.delay = probe->delay(stream);
    stats.delay.max = std::max(stats.delay.max, stats.lag_needed);
  }

  std::size_t slab_bytes = 0;
  std::size_t index_bytes = 0;
  for (const Shard& shard : stages.shards) {
    stats.held_rows += shard.streams()[stream].rows_held.get();
    slab_bytes += shard.streams()[stream].slab_account.bytes();
    index_bytes += index_share(shard, stream);
  }
  const std::size_t dedup_bytes = counts.dedup_account.bytes();
  stats.held_bytes = slab_bytes + index_bytes + dedup_bytes;
  state.slab_bytes += slab_bytes;

  state.dedup_bytes += dedup_bytes;
  return stats;
}

JoinStats join_stats(const Stages& stages, std::size_t join) {
  std::uint64_t tried = 0;
  std::uint64_t matched = 0;
  for (const Shard& shard : stages.shards) {
    matched += shard.outputs().join_counts()[join].matched.get();
    tried += shard.outputs().join_counts()[join].tried.get();
  }
  JoinStats stats{stages.plan.spec.joins[join].with, matched, tried - std::min(tried, matched)};
  if (const Probe* probe = stages.intake.probe()) {
    stats.left_keys = probe->left_keys(join);
    stats.right_keys = probe->right_keys(join);
  }
  return stats;
}

ShardStats shard_stats(const Shard& shard) {
  ShardStats stats;
  stats.rows = shard.rows_taken();
  stats.state_bytes = shard.correction_bytes() + shard.index_bytes() + shard.outputs().aggregate_bytes() +
                      shard.outputs().dedup_bytes();
  for (const StreamState& stream : shard.streams()) stats.state_bytes += stream.slab_account.bytes();
  return stats;
}

void add_other_state(const Stages& stages, StateStats& state) {
  state.slab_bytes += stages.intake.waiting_bytes();
  state.table_bytes = stages.intake.table_bytes();
  state.aggregate_bytes = stages.merger->state_bytes();
  for (const Shard& shard : stages.shards) {
    state.slab_bytes += shard.correction_bytes();
    state.join_table_bytes += shard.index_bytes();
    state.aggregate_bytes += shard.outputs().aggregate_bytes();
    state.dedup_bytes += shard.outputs().dedup_bytes();
  }
  const std::size_t used =
      state.slab_bytes + state.join_table_bytes + state.aggregate_bytes + state.dedup_bytes + state.table_bytes;
  state.bytes = stages.ledger.bytes().now();
  state.peak_bytes = std::max<std::size_t>(state.bytes, stages.ledger.bytes().peak());
  state.slack_bytes = state.bytes - std::min(state.bytes, used);
  state.rows = stages.ledger.rows().now();
  state.peak_rows = std::max(state.rows, stages.ledger.rows().peak());
}

}  // namespace

Stats Stages::stats() const {
  Stats stats;
  stats.sources.resize(plan.streams.size());
  for (std::size_t stream = 0; stream < plan.streams.size(); ++stream) {
    stats.sources[plan.streams[stream].source] = source_stats(*this, stream, stats.state);
  }
  for (std::size_t table = 0; table < plan.tables.size(); ++table) {
    const InputCounts& counts = intake.gate().counts(true, table);
    const std::uint64_t rejected = counts.rejected.get();
    stats.tables.push_back({plan.tables[table].input.name, counts.accepted.get() + rejected, rejected,
                            intake.table_rows(table), intake.lookups().stats(table), intake.early_rows(table)});
  }
  for (std::size_t join = 0; join < plan.spec.joins.size(); ++join) stats.joins.push_back(join_stats(*this, join));
  for (std::size_t output = 0; output < plan.outputs.size(); ++output) {
    stats.outputs.push_back(merger->output_stats(output));
  }
  add_other_state(*this, stats.state);
  if (intake.watermark() != start_of_time) stats.watermark = {intake.watermark(), plan.spec.time.resolution};
  stats.windows_closed = merger->windows_closed();
  stats.shards = shards.size();
  if (plan.event_time && plan.judges_lateness) mark_slowest(stats.sources);
  for (const Shard& shard : shards) stats.by_shard.push_back(shard_stats(shard));
  stats.waiting_rows = intake.waiting_rows();
  if (options.measure) stats.latency = merger->latency();
  if (checkpoint_store) stats.checkpoints = checkpointer ? checkpointer->stats() : CheckpointStats();
  stats.resumed_rows = resumed_rows;
  stats.files = merger->file_state();
  stats.elapsed = steady_now() - started_at;
  return stats;
}

}  // namespace weir
