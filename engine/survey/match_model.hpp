#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "survey/observations.hpp"

namespace weir {

/// How the streams of the first join match, from a join of their sampled keys. Other joins are taken to keep every row.
struct MatchModel {
  /// `accepted` is by stream: the share of its rows that are not late.
  MatchModel(const Plan& plan, const Timeline& timeline, std::span<const Observations> streams,
             std::span<const double> accepted);

  /// By stream: the share of its rows in a window that are part of a joined row there.
  std::vector<double> joined_share;
  /// How many joined rows each accepted row of the first stream is part of, over all windows.
  double results_a_row = 1;
  /// Of the first stream's joined rows, the share that has each number of partners. Empty if that is not known.
  std::map<std::size_t, double> partner_counts;
};

}  // namespace weir
