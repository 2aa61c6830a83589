#include "survey/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "operators/join/join_layout.hpp"
#include "survey/aggregate_model.hpp"
#include "survey/held_rows.hpp"
#include "types/limits.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

std::uint64_t whole(double amount) { return static_cast<std::uint64_t>(std::round(std::clamp(amount, 0.0, 1e19))); }

/// The event time that the streams cover, in ticks.
double extent_of(std::span<const Observations> streams) {
  double extent = 1;
  for (const Observations& seen : streams) {
    if (seen.rows > 0) extent = std::max(extent, static_cast<double>(Int128{seen.times.last} - seen.times.first + 1));
  }
  return extent;
}

/// A count of rows becomes the time that so many rows take at the mean rate.
Plan with_durations(Plan plan, std::span<const Observations> streams) {
  if (!plan.window) return plan;
  double rows = 1;
  for (const Observations& seen : streams) rows += static_cast<double>(seen.rows);
  for (Span* span : {&plan.window->length, &plan.window->slide}) {
    if (!span->counts_rows) continue;
    const double ticks = static_cast<double>(span->size) * extent_of(streams) / rows;
    *span = {static_cast<std::int64_t>(std::clamp(ticks, 1.0, static_cast<double>(limits::duration_ticks)))};
  }
  return plan;
}

/// Adds up the pools: one for each shard, and the one for tables and the sources' dedup keys.
class Estimator {
 public:
  Estimator(const Plan& plan, const AllObservations& seen)
      : seen_(seen),
        streams_(std::span(seen).first(plan.streams.size())),
        uses_counts_(plan.window && plan.window->uses_counts()),
        plan_(with_durations(plan, streams_)),
        timeline_(plan_),
        physical_(make_physical_plan(plan, {.is_live = names_live_stream(plan)})),
        values_(plan_, seen),
        shards_(seen.front().times_by_shard.size()),
        watermarks_(likely_peaks(plan_, timeline_, windows_in_step(), streams_)) {
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      const std::size_t overhead =
          held_.emplace_back(plan_, timeline_, physical_.join_of(stream), stream, seen[stream]).layout().row_overhead();
      row_bytes_.push_back(static_cast<double>(overhead) + values_.of(plan_.streams[stream].cells, stream).bytes);
      longest_lag_ = std::max(longest_lag_, plan_.streams[stream].input.lag);
    }
  }

  StateEstimate run() && {
    const AggregateModel aggregates(plan_, physical_, values_, flow());
    estimate_.aggregate_bytes = whole(aggregates.aggregate_bytes);
    estimate_.dedup_bytes = whole(aggregates.dedup_bytes);
    std::vector<double> rows(watermarks_.size());
    for (std::size_t shard = 0; shard < shards_; ++shard) add_shard(shard, aggregates.shard, rows);
    add_rows(rows);
    add_tables_and_dedup();
    const std::size_t used = estimate_.slab_bytes + estimate_.join_table_bytes + estimate_.aggregate_bytes +
                             estimate_.dedup_bytes + estimate_.table_bytes;
    estimate_.slack_bytes = estimate_.bytes - std::min(estimate_.bytes, used);
    if (plan_.window || plan_.within) {
      const std::int64_t ticks = timeline_.span() + timeline_.delay() + longest_lag_ + plan_.grace.value_or(0);
      estimate_.fill_time = plan_.event_time ? duration_of(ticks, plan_.spec.time.resolution) : Duration();
    }
    add_caveats();
    return std::move(estimate_);
  }

 private:
  /// Rows wait for their numbers even where no shard stores them.
  [[nodiscard]] bool holds_rows() const noexcept { return plan_.stores_rows() || (uses_counts_ && plan_.event_time); }

  [[nodiscard]] std::int64_t windows_in_step() const noexcept {
    const JoinPlan* join = physical_.join_of(0);
    return join != nullptr ? std::max<std::int64_t>(join->windows_in_step, 1) : 1;
  }

  /// Each row of the busiest stream is taken to give one joined row.
  [[nodiscard]] Flow flow() const {
    const Grid& grid = timeline_.grid();
    Flow flow{.length = static_cast<double>(grid.length()),
              .slide = static_cast<double>(grid.slide()),
              .extent = extent_of(streams_),
              .shards = shards_,
              .windows_in_step = static_cast<double>(windows_in_step())};
    if (!plan_.event_time && !uses_counts_) flow.length = flow.slide = flow.extent;
    flow.rows_in = [this](double ticks) {
      const auto stretch = static_cast<std::int64_t>(std::clamp<double>(ticks, 1, limits::duration_ticks));
      double rows = 0;
      for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
        rows = std::max(rows, streams_[stream].most_rows_in(stretch) * held_[stream].accepted_share());
      }
      return rows;
    };
    flow.window_rows = flow.rows_in(flow.length);
    double read_ahead = 0;
    for (const HeldRows& held : held_) read_ahead = std::max(read_ahead, held.read_ahead_ticks());
    if (streams_.size() > 1 && !plan_.matches_at_once()) {
      // Matches are found a pane at a time, as the watermark gets there.
      flow.lead = static_cast<double>(held_.front().layout().width);
      flow.turn = std::max(flow.lead, flow.slide);
    } else {
      flow.lead = static_cast<double>(longest_lag_) + read_ahead;
      const std::int64_t disorder = std::min(longest_lag_, streams_.front().delays.quantile(0.99));
      flow.turn = std::max(flow.slide, read_ahead) + static_cast<double>(disorder);
    }
    flow.lead += static_cast<double>(plan_.grace.value_or(0));
    return flow;
  }

  /// A pool keeps its blocks and an index its segments, so each shard counts with its own peak, whenever that is.
  void add_shard(std::size_t shard, const Footprint& aggregates, std::vector<double>& rows) {
    double most_keys = 0;
    double most_pane_rows = 0;
    double most_bytes = aggregates.held_bytes();
    double slabs_then = 0;
    double index_then = 0;
    for (std::size_t moment = 0; holds_rows() && moment < watermarks_.size(); ++moment) {
      Footprint pool = aggregates;
      double slabs = 0;
      double entries = 0;
      double keys = 0;
      std::int64_t reached = end_of_time;
      for (const HeldRows& held : held_) reached = std::min(reached, held.overshoot(watermarks_[moment]));
      std::vector<Holding> holdings;
      for (const HeldRows& held : held_) holdings.push_back(held.at(watermarks_[moment], reached, shard));
      most_pane_rows = std::max(most_pane_rows, std::ranges::max(holdings, {}, &Holding::pane_rows).pane_rows);
      double index = 0;
      for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
        const Holding& holding = holdings[stream];
        const JoinPlan* join = physical_.join_of(stream);
        const double partitions =
            join != nullptr ? std::exp2(partition_bits(*join, timeline_, whole(most_pane_rows))) : 1;
        rows[moment] += holding.rows;
        slabs += pool.add_panes(holding.panes, holding.rows, row_bytes_[stream], partitions);
        if (stream > 0) index += pool.add_row_table(holding.step_rows / partitions);
        entries += holding.indexed_rows;
        keys += keys_in(stream, shard, holding.indexed_rows);
      }
      most_keys = std::max(most_keys, keys);
      if (const JoinPlan* join = physical_.join_of(0); join != nullptr && join->has_index) {
        index += pool.add_index_entries(entries) + pool.add_index_segments(most_keys);
      }
      if (pool.held_bytes() <= most_bytes) continue;
      most_bytes = pool.held_bytes();
      slabs_then = slabs;
      index_then = index;
    }
    estimate_.bytes += whole(most_bytes);
    estimate_.slab_bytes += whole(slabs_then);
    estimate_.join_table_bytes += whole(index_then);
  }

  /// A hot key gives its shard more rows, but no more keys.
  [[nodiscard]] double keys_in(std::size_t stream, std::size_t shard, double rows) const {
    if (rows <= 0) return 0;
    const Observations& seen = streams_[stream];
    const double all_rows = rows * static_cast<double>(seen.kept_rows) / seen.times_by_shard[shard].rows();
    if (seen.key_names.empty()) return rows;
    return std::min(rows, seen.keys.distinct_in(all_rows) / static_cast<double>(shards_));
  }

  void add_rows(const std::vector<double>& rows) {
    if (watermarks_.empty()) return;
    estimate_.rows = whole(*std::ranges::max_element(rows));
    double most = -1;
    std::int64_t fullest = 0;
    for (const std::int64_t watermark : watermarks_) {
      double in_windows = 0;
      for (const Observations& seen : streams_) {
        in_windows += seen.rows_between(timeline_.needed_from(0, watermark - 1), watermark + longest_lag_);
      }
      if (in_windows > most) fullest = watermark;
      most = std::max(most, in_windows);
    }
    double copies = 0;
    for (const HeldRows& held : held_) copies += held.copies_at(fullest);
    estimate_.rows_if_copied = plan_.window ? whole(copies) : estimate_.rows;
  }

  void add_tables_and_dedup() {
    Footprint pool;
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      const StreamPlan& plan = plan_.streams[stream];
      const Observations& seen = streams_[stream];
      if (plan.dedup_key.empty() || seen.kept_rows == 0) continue;
      // No two accepted rows within the ttl have the same key.
      const double keys = seen.most_rows_in(plan.dedup_ttl + 1) * held_[stream].accepted_share() *
                          static_cast<double>(seen.rows) / static_cast<double>(seen.kept_rows);
      const double bytes = values_.of(plan.dedup_key, stream).bytes + sizeof(std::int64_t);
      estimate_.dedup_bytes += whole(pool.add_key_maps(1, keys, bytes));
    }
    for (std::size_t input = streams_.size(); input < seen_.size(); ++input) {
      estimate_.table_bytes += whole(add_table(pool, input));
    }
    estimate_.bytes += whole(pool.held_bytes());
  }

  /// A cache fills with the keys that are asked for, up to its size.
  [[nodiscard]] double cached_keys(std::size_t table) const {
    const auto size = static_cast<double>(plan_.spec.tables[table].cache.value_or(CacheSpec()).size);
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      for (const LookupTally& tally : plan_.streams[stream].lookups) {
        const Node& lookup = plan_.nodes[tally.lookup];
        if (lookup.index != table) continue;
        const auto rows = static_cast<double>(streams_[stream].rows);
        return std::min(size, values_.of(lookup.arguments, stream, rows).distinct);
      }
    }
    return size;
  }

  /// Beside files alone, a table's file is read in step with them, and its keys lose the versions that have been
  /// passed.
  [[nodiscard]] double versions_held(const TablePlan& table, const Observations& seen) const {
    const auto is_file = [](const InputPlan& input) { return input.origin == Origin::file && !input.file.follow; };
    const auto rows = static_cast<double>(seen.rows);
    if (!is_file(table.input) || !std::ranges::all_of(plan_.streams, is_file, &StreamPlan::input)) return rows;
    Int128 ticks = Int128{seen.delays.quantile(1)} + longest_lag_ + (plan_.grace ? timeline_.span() + *plan_.grace : 0);
    ticks = std::clamp<Int128>(ticks, 1, limits::duration_ticks);
    const double read_ahead = seen.chunk_rows * static_cast<double>(std::max<std::size_t>(4, shards_));
    return std::min(rows,
                    (2 * seen.keys.distinct()) + read_ahead + seen.most_rows_in(static_cast<std::int64_t>(ticks)));
  }

  double add_table(Footprint& pool, std::size_t input) const {
    const TablePlan& table = plan_.tables[input - streams_.size()];
    const bool is_cached = table.input.origin == Origin::lookup;
    const double keys = is_cached ? cached_keys(input - streams_.size()) : seen_[input].keys.distinct();
    const double key_bytes = values_.of(table.key, input).bytes;
    const double row_bytes = values_.of(table.cells, input).bytes;
    if (!table.input.time_field) return pool.add_key_maps(1, keys, key_bytes + row_bytes);
    // Each key has an ordered map of its versions, and a version too long for its node has a piece of its own.
    constexpr double map_bytes = 56;
    constexpr double node_bytes = 88;
    constexpr double longest_inline_bytes = 15;
    const auto versions = versions_held(table, seen_[input]);
    const double padded_bytes = row_bytes + cell_padding;
    return pool.add_key_maps(1, keys, key_bytes + sizeof(void*)) + pool.add_pieces(keys, map_bytes) +
           pool.add_pieces(versions, node_bytes) +
           pool.add_pieces(padded_bytes > longest_inline_bytes ? versions : 0, padded_bytes + 1);
  }

  void add_caveats() {
    std::vector<std::string>& caveats = estimate_.caveats;
    if (!plan_.event_time && (plan_.window || plan_.within)) {
      caveats.emplace_back(
          "In processing time, state depends on how fast rows come. The prediction is for the whole "
          "input at once, which is the most that it can be.");
    } else if (uses_counts_) {
      caveats.emplace_back(
          "The prediction takes a count of rows for the time that they cover at the mean rate, so it "
          "is rough.");
    }
    if (std::ranges::any_of(plan_.spec.tables, [](const TableSpec& table) { return table.lookup.has_value(); })) {
      caveats.emplace_back(
          "A lookup table is not read, so the prediction guesses how large and how varied its rows are.");
    }
    if (plan_.stores_rows() && std::ranges::any_of(streams_, &Observations::has_unknown_filter)) {
      caveats.emplace_back(
          "The prediction counts the rows that an inner table join, or a condition on a table's "
          "field, would drop. It is too high if there are many.");
    }
  }

  const AllObservations& seen_;
  std::span<const Observations> streams_;
  bool uses_counts_;
  Plan plan_;
  Timeline timeline_;
  PhysicalPlan physical_;
  ValueModel values_;
  std::size_t shards_;
  std::vector<std::int64_t> watermarks_;
  // By stream.
  std::vector<HeldRows> held_;
  std::vector<double> row_bytes_;
  std::int64_t longest_lag_ = 0;
  StateEstimate estimate_;
};

}  // namespace

StateEstimate estimate_state(const Plan& plan, const AllObservations& seen) { return Estimator(plan, seen).run(); }

}  // namespace weir
