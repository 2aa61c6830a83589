#include "operators/packer.hpp"

#include <utility>

namespace weir {

namespace {

/// The worker that last read a batch still has its lines. An ordinary prefetch would only share them.
inline void prefetch_to_write(const char* at) noexcept {
  const auto ahead = reinterpret_cast<std::uintptr_t>(at) + (8 * cache_line);
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(ahead));
#else
  __builtin_prefetch(reinterpret_cast<const void*>(ahead), 1);
#endif
}

}  // namespace

Packer::Packer(const Plan& plan, const Tables& tables, std::size_t own_shard, std::size_t shards)
    : plan_(plan),
      own_shard_(own_shard),
      by_key_(shards > 1 && routes_by_key(plan)),
      evaluator_({plan.nodes, tables}),
      ends_(shards),
      tallies_(plan.spec.joins.size()) {}

void Packer::send_tallies() {
  for (JoinTally& tally : tallies_) {
    if (tally.tried != 0) batches_[own_shard_]->tallies.push_back(std::exchange(tally, {}));
  }
}

const PackedRows& Packer::pack(std::size_t stream) {
  const StreamPlan& plan = plan_.streams[stream];
  const Selection& selection = evaluator_.selection();
  for (const LookupTally& tally : plan.lookups) {
    const Column found = evaluator_.evaluate(tally.match);
    std::uint64_t matched = 0;
    for (const std::size_t row : selection) matched += found[row].is_null() ? 0 : 1;
    JoinTally& sum = tallies_[tally.join];
    const std::uint64_t undecided = tally.has_later_terms ? matched : 0;
    sum = {tally.join, sum.tried + selection.size - undecided, sum.matched + matched - undecided};
  }
  evaluator_.keep(plan.filter);
  packed_.pack(evaluator_.evaluate(plan.cells), selection);
  return packed_;
}

void Packer::route_packed(std::size_t stream, const std::int64_t* times) {
  const Selection& selection = evaluator_.selection();
  const std::size_t count = selection.size;
  if (count < batches_.size() * 8) {
    for (std::size_t i = 0; i < count; ++i) route(stream, times[selection.rows[i]], packed_[i]);
    return;
  }
  std::array<char**, batch_rows> places;
  char** ends = ends_.data();
  if (by_key_) {
    const std::size_t key_cells = plan_.key_cells;
    const std::size_t shards = ends_.size();
    for (std::size_t i = 0; i < count; ++i) places[i] = ends + shard_by_key(packed_[i].data(), key_cells, shards);
  } else {
    std::fill_n(places.begin(), count, ends + own_shard_);
  }
  const std::size_t most_bytes =
      (count * sizeof(RowHeader)) + static_cast<std::size_t>(packed_[count - 1].end() - packed_[0].begin());
  for (std::size_t shard = 0; shard < ends_.size(); ++shard) ends_[shard] = batches_[shard]->rows.room(most_bytes);
  for (std::size_t i = 0; i < count; ++i) {
    char*& end = *places[i];
    prefetch_to_write(end);
    end = write_row(end, stream, times[selection.rows[i]], packed_[i]);
  }
  for (std::size_t shard = 0; shard < ends_.size(); ++shard) batches_[shard]->rows.commit(ends_[shard]);
}

}  // namespace weir
