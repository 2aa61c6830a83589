#include <algorithm>

#include "runtime/stages.hpp"
#include "runtime/ticks.hpp"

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
  for (const auto& feed : stages.intake.feeds().all()) {
    if (feed->input == &input && feed->reader) stats.bytes_total = feed->reader->size_bytes();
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
  for (std::size_t shard = 0; shard < stages.shards.size(); ++shard) {
    for (const auto counts : {stages.shards[shard].outputs().join_counts(), stages.desks[shard].packer.join_counts()}) {
      matched += counts[join].matched.get();
      tried += counts[join].tried.get();
    }
  }
  return {stages.plan.spec.joins[join].with, matched, tried - std::min(tried, matched)};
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
    stats.tables.push_back(
        {plan.tables[table].input.name, counts.accepted.get() + rejected, rejected, intake.table_rows(table)});
  }
  for (std::size_t join = 0; join < plan.spec.joins.size(); ++join) stats.joins.push_back(join_stats(*this, join));
  for (std::size_t output = 0; output < plan.outputs.size(); ++output) {
    stats.outputs.push_back({plan.outputs[output].name, merger->rows_written(output)});
  }
  add_other_state(*this, stats.state);
  if (intake.watermark() != start_of_time) stats.watermark = {intake.watermark(), plan.spec.time.resolution};
  stats.windows_closed = merger->windows_closed();
  stats.shards = shards.size();
  return stats;
}

}  // namespace weir
