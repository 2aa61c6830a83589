#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "operators/context.hpp"
#include "operators/join/joined_rows.hpp"
#include "operators/join/stream_state.hpp"

namespace weir {

/// Counts, for each later input, the rows of the first that these joined rows are the first to join to it.
/// `joined` is by input.
inline void count_matches(const JoinPlan& plan, JoinedRows& joined, RowNumbers rows, std::span<JoinCounts> counts) {
  const std::int64_t* firsts = joined.cells(0);
  for (std::size_t input = 1; input < plan.inputs.size(); ++input) {
    const auto flag = static_cast<unsigned>(joined_to + input - 1);
    const std::int64_t* others = joined.cells(input);
    std::uint64_t matched = 0;
    each_row(rows, [&](std::size_t row) {
      if (firsts[row] != 0 && others[row] != 0) matched += set_flag(row_at(firsts[row]), flag) ? 0 : 1;
    });
    counts[plan.inputs[input].join].matched.add(matched);
  }
}

}  // namespace weir
