#include <algorithm>

#include "operators/shard.hpp"

// What a shard does at a barrier, when it has caught up and sent all its partial aggregates.

namespace weir {

void Shard::pass_barrier() {
  const std::span<JoinCounts> counts = outputs_.join_counts();
  if (frontier_.barrier == Barrier::save) return save(saved_[frontier_.is_last ? 1 : 0]);
  if (frontier_.barrier == Barrier::reset) drop_state();
  for (const JoinTally& tally : counts_when_muted_) {
    counts[tally.join].tried.set(tally.tried);
    counts[tally.join].matched.set(tally.matched);
  }
  counts_when_muted_.clear();
  for (std::size_t join = 0; frontier_.barrier == Barrier::mute && join < counts.size(); ++join) {
    counts_when_muted_.push_back({join, counts[join].tried.get(), counts[join].matched.get()});
  }
}

void Shard::drop_state() {
  frontier_ = {};
  for (Work budget = unlimited_work / 8; !expire(end_of_time, end_of_time, budget);) budget = unlimited_work / 8;
  for (StreamState& stream : streams_) stream.expired_before = start_of_time;
  joiner_.rewind();
  tidy_ = true;
}

/// The join table is not saved: it is built again from the rows.
void Shard::save(Bytes& to) const {
  to.clear();
  const Joiner::Cursor cursor = joiner_.cursor();
  save_numbers(to, cursor.before, cursor.allowed_times.first, cursor.allowed_times.last);
  for (const JoinCounts& counts : outputs_.join_counts()) save_numbers(to, counts.tried.get(), counts.matched.get());
  for (const StreamState& stream : streams_) stream.rows.save(to);
}

void Shard::restore(std::deque<Shard>& shards, Saved& saved, std::size_t saved_shards, const Frontier& frontier) {
  const Plan& plan = shards.front().plan_;
  std::size_t dealt = 0;
  const auto deal = [&](std::size_t stream, const PaneStore::SavedRow& row) {
    const std::size_t shard = routes_by_key(plan)
                                  ? shard_of(JoinKey::of(row.cells.data(), plan.key_cells).hash, shards.size())
                                  : dealt++ % shards.size();
    shards[shard].streams_[stream].rows.restore(row);
  };

  // Rows that are numbered have to lie in their panes in order.
  const bool sorts = shards.front().timeline_.uses_counts();
  std::vector<std::pair<std::size_t, PaneStore::SavedRow>> unsorted;
  Joiner::Cursor cursor;
  for (; saved_shards > 0; --saved_shards) {
    saved.read(cursor.before, cursor.allowed_times.first, cursor.allowed_times.last);
    for (JoinTally tally; tally.join < plan.spec.joins.size(); ++tally.join) {
      saved.read(tally.tried, tally.matched);
      shards.front().outputs_.add_counts(tally);
    }
    for (std::size_t stream = 0; stream < plan.streams.size(); ++stream) {
      PaneStore::read_saved(saved, [&](const PaneStore::SavedRow& row) {
        sorts ? static_cast<void>(unsorted.emplace_back(stream, row)) : deal(stream, row);
      });
    }
  }
  std::ranges::sort(unsorted, {}, [](const auto& entry) { return entry.second.time; });
  for (const auto& [stream, row] : unsorted) deal(stream, row);

  for (Shard& shard : shards) {
    shard.frontier_ = frontier;
    shard.count_stored_rows();
    shard.joiner_.resume(cursor);
    shard.tidy_ = false;
  }
}

}  // namespace weir
