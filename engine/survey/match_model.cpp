#include "survey/match_model.hpp"

#include <algorithm>

#include "operators/join/stream_state.hpp"

namespace weir {
namespace {

/// Means over one stream's rows.
struct Partners {
  /// The share of a row's windows that hold a partner.
  double in_window = 1;
  double count = 1;
  /// How many rows have each number of partners.
  std::map<std::size_t, double> rows_by_count{};
};

Partners partners_of(const KeySample& own, const KeySample& other, std::size_t stream, const Plan& plan,
                     const Timeline& timeline) {
  constexpr double fewest_rows = 16;
  const std::span<const KeySample::Row> others = other.rows();
  const auto length = static_cast<double>(timeline.grid().length());
  double rows = 0;
  Partners sum{0, 0};
  for (const KeySample::Row& row : own.rows()) {
    if (!other.covers(row.hash)) break;
    ++rows;
    const Range reach = timeline.reach(stream, row.time);
    const auto first = std::ranges::lower_bound(others, KeySample::Row{row.hash, reach.first});
    const auto end = std::ranges::upper_bound(first, others.end(), KeySample::Row{row.hash, reach.last});
    sum.count += static_cast<double>(end - first);
    ++sum.rows_by_count[static_cast<std::size_t>(end - first)];
    // The nearest partner on each side is in all of the row's windows that any partner on that side is in.
    const auto after = std::ranges::lower_bound(first, end, row);
    double ticks = 0;
    if (after != end) ticks += length - static_cast<double>(after->time - row.time);
    if (after != first) ticks += length - static_cast<double>(row.time - std::prev(after)->time);
    const bool has_one_chance = plan.within || timeline.grid().length() <= timeline.grid().slide();
    sum.in_window += has_one_chance ? (first != end ? 1 : 0) : std::clamp(ticks / length, 0.0, 1.0);
  }
  return rows < fewest_rows ? Partners() : Partners{sum.in_window / rows, sum.count / rows, sum.rows_by_count};
}

}  // namespace

MatchModel::MatchModel(const Plan& plan, const Timeline& timeline, std::span<const Observations> streams,
                       std::span<const double> accepted)
    : joined_share(accepted.begin(), accepted.end()) {
  for (std::size_t stream = 1; stream < streams.size() && plan.streams[stream].earlier_key.empty(); ++stream) {
    if (!streams[0].key_sample || !streams[stream].key_sample) continue;
    const KeySample& first = *streams[0].key_sample;
    const KeySample& own = *streams[stream].key_sample;
    const JoinKind kind = plan.streams[stream].kind;
    const Partners of_first = partners_of(first, own, 0, plan, timeline);
    results_a_row *= std::max(of_first.count * accepted[stream], keeps_left(kind) ? 1.0 : 0.0);
    if (!keeps_left(kind)) joined_share[0] *= of_first.in_window * accepted[stream];
    if (!keeps_right(kind)) joined_share[stream] *= partners_of(own, first, 1, plan, timeline).in_window * accepted[0];
    if (streams.size() > 2 || keeps_right(kind)) continue;
    double joined_rows = 0;
    for (const auto& [count, rows] : of_first.rows_by_count) {
      if (count == 0 && !keeps_left(kind)) continue;
      partner_counts[std::max<std::size_t>(count, 1)] += rows;
      joined_rows += rows;
    }
    for (auto& [count, share] : partner_counts) share /= joined_rows;
  }
}

}  // namespace weir
