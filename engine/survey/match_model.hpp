#pragma once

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
};

}  // namespace weir
