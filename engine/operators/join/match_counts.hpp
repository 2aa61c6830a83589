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
inline void count_matches(const JoinPlan& plan, JoinedRows& joined, RowNumbers rows, JoinedRows::Streams padded,
                          std::span<JoinCounts> counts) {
  const std::int64_t* firsts = joined.cells(0);
  for (std::size_t input = 1; input < plan.inputs.size(); ++input) {
    const std::size_t flag = joined_to + input - 1;
    const std::size_t bytes_back = 1 + (flag / 8);
    const unsigned bit = 1U << (flag % 8);
    // Each adds `bit` where the flag was set already.
    std::uint64_t known = 0;
    const auto mark = [&known, firsts, bytes_back, bit](std::size_t row) {
      char* const flags = row_at(firsts[row]) - bytes_back;
      const unsigned before = load<std::uint8_t>(flags);
      store(flags, static_cast<std::uint8_t>(before | bit));
      known += before & bit;
    };
    const std::int64_t* others = joined.cells(input);
    if (padded % 2 == 0 && (padded >> input) % 2 == 0) {
      each_row(rows, mark);
    } else {
      for (const std::size_t row : rows) firsts[row] != 0 && others[row] != 0 ? mark(row) : void(known += bit);
    }
    const std::uint64_t matched = rows.size() - (known / bit);
    counts[plan.inputs[input].join].matched.add(matched);
  }
}

}  // namespace weir
