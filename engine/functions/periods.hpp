#pragma once

#include <cstdint>

#include "expr/graph.hpp"

namespace weir {

/// Stretches of time that follow each other from 1970 plus `offset` on.
struct Period {
  /// In ticks, or in months.
  std::int64_t size = 1;
  bool is_months = false;
  std::int64_t offset = 0;
};

// Of the period that holds a timestamp.
NodeId start_of_period(Graph& graph, Period period, NodeId time);
NodeId end_of_period(Graph& graph, Period period, NodeId time);

}  // namespace weir
