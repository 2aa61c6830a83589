#include "survey/estimate.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "operators/join/join_layout.hpp"
#include "operators/join/stream_state.hpp"
#include "survey/aggregate_model.hpp"
#include "survey/held_rows.hpp"
#include "survey/match_model.hpp"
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

/// The physical plan of `plan`, for the windows of `timed`. A slide of rows may be less than a tick.
PhysicalPlan physical_plan_for(const Plan& plan, const Plan& timed, bool is_live) {
  PhysicalPlan physical = make_physical_plan(plan, {.is_live = is_live});
  const auto ratio_of = [](const WindowPlan& window) {
    return static_cast<double>(window.length.size) / static_cast<double>(window.slide.size);
  };
  for (OperatorPlan& each : physical.operators) {
    auto* join = std::get_if<JoinPlan>(&each.kind);
    if (join == nullptr || join->windows_in_step <= 1) continue;
    const double windows =
        static_cast<double>(join->windows_in_step) * ratio_of(*timed.window) / ratio_of(*plan.window);
    join->windows_in_step = std::max<std::int64_t>(std::llround(windows), 1);
  }
  return physical;
}

/// What one shard's join has grown to, and keeps when its rows are fewer again.
struct JoinGrowth {
  unsigned partition_bits = 0;
  double index_keys = 0;
  /// By stream.
  std::array<double, limits::streams> table_rows{};
};

/// One shard's pool at one moment.
struct ShardState {
  Footprint pool;
  double rows = 0;
  double slab_bytes = 0;
  double table_bytes = 0;
  double dedup_bytes = 0;
};

/// Adds up the pools: one for each shard, and the one for tables and the sources' dedup keys.
class Estimator {
 public:
  Estimator(const Plan& plan, const AllObservations& seen)
      : seen_(seen),
        streams_(std::span(seen).first(plan.streams.size())),
        uses_counts_(plan.window && plan.window->uses_counts()),
        is_live_(names_live_stream(plan) || std::ranges::any_of(streams_, &Observations::is_pipe)),
        plan_(with_durations(plan, streams_)),
        timeline_(plan_),
        true_timeline_(plan),
        physical_(physical_plan_for(plan, plan_, is_live_)),
        shards_(seen.front().times_by_shard.size()),
        held_(hold_streams()),
        matches_(plan_, timeline_, streams_, accepted_shares()),
        values_(plan_, seen, stream_rows(), matches_.partner_counts) {
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      cell_bytes_.push_back(values_.of(plan_.streams[stream].cells, stream).bytes);
      longest_lag_ = std::max(longest_lag_, plan_.streams[stream].input.lag);
      const JoinPlan* join = physical_.join_of(stream);
      if (join != nullptr && std::ranges::count(joins_, join) == 0) joins_.push_back(join);
    }
    const bool defer = !joins_.empty() && joins_.front()->windows_in_step > 0 && !is_live_;
    moments_ = likely_peaks(plan_, timeline_, windows_in_step(), defer, streams_, held_);
  }

  StateEstimate run() && {
    const AggregateModel aggregates(plan_, physical_, values_, flow());
    estimate_.aggregate_bytes = whole(aggregates.aggregate_bytes);
    std::vector<double> rows(moments_.size());
    for (std::size_t shard = 0; shard < shards_; ++shard) add_shard(shard, aggregates, rows);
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

  [[nodiscard]] std::vector<HeldRows> hold_streams() const {
    std::vector<HeldRows> held;
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      held.emplace_back(plan_, timeline_, physical_.join_of(stream), stream, streams_[stream]);
    }
    return held;
  }

  [[nodiscard]] std::vector<double> accepted_shares() const {
    std::vector<double> shares;
    for (const HeldRows& held : held_) shares.push_back(held.accepted_share());
    return shares;
  }

  /// By stream: its rows that are joined, as a share of those of the stream with the most.
  [[nodiscard]] std::vector<double> stream_rows() const {
    std::vector<double> rows = matches_.joined_share;
    for (std::size_t stream = 0; stream < rows.size(); ++stream) {
      rows[stream] *= static_cast<double>(streams_[stream].kept_rows);
    }
    const double most = std::max(1.0, std::ranges::max(rows));
    for (double& each : rows) each /= most;
    return rows;
  }

  /// The joined rows are taken to be as many as the stream that has the most rows in them.
  [[nodiscard]] Flow flow() const {
    const Grid& grid = timeline_.grid();
    Flow flow{.length = static_cast<double>(grid.length()),
              .slide = static_cast<double>(grid.slide()),
              .extent = extent_of(streams_),
              .shards = shards_,
              .windows_in_step = static_cast<double>(windows_in_step()),
              .joins_once = physical_.join_of(0) != nullptr && physical_.join_of(0)->joins_once};
    if (!plan_.event_time && !uses_counts_) flow.length = flow.slide = flow.extent;
    flow.rows_in = [this](double ticks) {
      const auto stretch = static_cast<std::int64_t>(std::clamp<double>(ticks, 1, limits::duration_ticks));
      double rows = 0;
      for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
        rows = std::max(rows, streams_[stream].most_rows_in(stretch) * matches_.joined_share[stream]);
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

  [[nodiscard]] double joined_rows_in_step(std::span<const Holding> holdings) const {
    double rows = 0;
    for (std::size_t stream = 0; stream < holdings.size(); ++stream) {
      if (holdings[stream].step_rows <= 0) continue;
      rows =
          std::max(rows, holdings[stream].step_rows * matches_.joined_share[stream] / held_[stream].accepted_share());
    }
    return rows;
  }

  /// A pool keeps its blocks and a table its arrays, so each shard counts with the peak of each, whenever that is.
  void add_shard(std::size_t shard, const AggregateModel& outputs, std::vector<double>& rows) {
    const Footprint& aggregates = outputs.shard;
    std::vector<JoinGrowth> growth(joins_.size());
    ShardState fullest{aggregates};
    double block_bytes = aggregates.held_bytes() - aggregates.large_bytes();
    double large_bytes = aggregates.large_bytes();
    for (std::size_t moment = 0; holds_rows() && moment < moments_.size(); ++moment) {
      ShardState state{aggregates};
      std::vector<Holding> holdings;
      for (const HeldRows& held : held_) holdings.push_back(held.at(moments_[moment], shard));
      for (std::size_t join = 0; join < joins_.size(); ++join) {
        add_join(*joins_[join], shard, holdings, growth[join], state);
      }
      if (joins_.empty()) add_slabs({holdings[0].panes, holdings[0].rows}, cell_bytes_[0], held_[0].layout(), 0, state);
      const double partitions = growth.empty() ? 1 : std::exp2(growth.back().partition_bits);
      state.dedup_bytes = outputs.add_dedup_keys(state.pool, joined_rows_in_step(holdings), partitions);
      rows[moment] += state.rows;
      block_bytes = std::max(block_bytes, state.pool.held_bytes() - state.pool.large_bytes());
      large_bytes = std::max(large_bytes, state.pool.large_bytes());
      if (state.pool.held_bytes() > fullest.pool.held_bytes()) fullest = state;
    }
    estimate_.bytes += whole(block_bytes + large_bytes);
    estimate_.slab_bytes += whole(fullest.slab_bytes);
    estimate_.join_table_bytes += whole(fullest.table_bytes);
    estimate_.dedup_bytes += whole(fullest.dedup_bytes);
  }

  static void add_slabs(const PaneRows& held, double cell_bytes, const PaneLayout& layout, unsigned partition_bits,
                        ShardState& state) {
    const double row_bytes = cell_bytes + static_cast<double>(layout.row_overhead());
    state.rows += held.rows;
    state.slab_bytes += state.pool.add_panes(held.panes, held.rows, row_bytes, std::exp2(partition_bits));
  }

  void add_join(const JoinPlan& join, std::size_t shard, std::span<const Holding> holdings, JoinGrowth& growth,
                ShardState& state) const {
    const auto own_inputs = std::span(join.inputs).subspan(join.is_later ? 1 : 0);
    for (const JoinInput& input : own_inputs) {
      const unsigned bits = partition_bits(join, timeline_, whole(holdings[input.stream].pane_rows));
      growth.partition_bits = std::max(growth.partition_bits, bits);
    }
    double entries = 0;
    double keys = 0;
    for (const JoinInput& input : own_inputs) {
      const std::size_t stream = input.stream;
      const Holding& holding = holdings[stream];
      const PaneLayout layout = pane_layout(join, true_timeline_, stream - join.inputs.front().stream);
      // Each run ends in a slab that is partly empty, so with many runs it matters how full each pane is.
      const std::vector<PaneRows> parts = growth.partition_bits > 0
                                              ? held_[stream].by_pane(holding, shard)
                                              : std::vector{PaneRows{holding.panes, holding.rows}};
      for (const PaneRows& part : parts) add_slabs(part, cell_bytes_[stream], layout, growth.partition_bits, state);
      entries += holding.indexed_rows;
      keys += keys_in(stream, shard, holding.indexed_rows);
      if (stream == 0) continue;
      double& table_rows = growth.table_rows[stream];
      const double fullest =
          streams_[stream].partitions_by_shard[shard].fullest(holding.step_rows, growth.partition_bits);
      state.pool.add_row_table_growth(table_rows, fullest);
      table_rows = std::max(table_rows, fullest);
      state.table_bytes += state.pool.add_row_table(table_rows);
      if (keeps_right(input.kind) && table_rows > 0) {
        state.table_bytes += state.pool.add_pieces(1, table_rows * sizeof(std::uint64_t));
      }
    }
    if (!join.has_index) return;
    if (join.is_later) {
      const double results = add_earlier_results(join, holdings.front(), state);
      entries += results;
      keys += values_.of(earlier_key(join), std::nullopt, results * static_cast<double>(shards_)).distinct /
              static_cast<double>(shards_);
    }
    growth.index_keys = std::max(growth.index_keys, keys);
    state.table_bytes += state.pool.add_index_entries(entries) + state.pool.add_index_segments(growth.index_keys);
  }

  [[nodiscard]] std::span<const NodeId> earlier_key(const JoinPlan& join) const {
    return plan_.streams[join.inputs.back().stream].earlier_key;
  }

  /// A later join with an index stores the joined rows so far, each as its key and a copy. Returns how many.
  double add_earlier_results(const JoinPlan& join, const Holding& first_stream, ShardState& state) const {
    double bytes = values_.of(earlier_key(join), std::nullopt).bytes;
    for (std::size_t stream = 0; stream <= join.inputs.front().stream; ++stream) {
      const auto time_bytes = static_cast<double>(number_bytes(streams_[stream].times.last));
      bytes += 1 + cell_bytes_[stream] + 1 + time_bytes;
    }
    const double results = first_stream.rows * matches_.results_a_row;
    add_slabs({first_stream.panes, results}, bytes, pane_layout(join, true_timeline_, 0), 0, state);
    return results;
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
    if (moments_.empty()) return;
    estimate_.rows = whole(*std::ranges::max_element(rows));
    double most = -1;
    std::int64_t fullest = 0;
    for (const auto& [watermark, reached, expired] : moments_) {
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
    if (plan_.has_several_keys()) {
      caveats.emplace_back(
          "A join on another key than the first is taken to match each joined row once. The prediction of groups and "
          "of stored results is off as far as that is untrue.");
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
  bool is_live_;
  Plan plan_;
  Timeline timeline_;
  /// It counts rows where the windows do, which decides what a row keeps of its time.
  Timeline true_timeline_;
  PhysicalPlan physical_;
  std::size_t shards_;
  /// By stream.
  std::vector<HeldRows> held_;
  MatchModel matches_;
  ValueModel values_;
  std::vector<const JoinPlan*> joins_;
  std::vector<Moment> moments_;
  /// By stream.
  std::vector<double> cell_bytes_;
  std::int64_t longest_lag_ = 0;
  StateEstimate estimate_;
};

}  // namespace

StateEstimate estimate_state(const Plan& plan, const AllObservations& seen) { return Estimator(plan, seen).run(); }

}  // namespace weir
