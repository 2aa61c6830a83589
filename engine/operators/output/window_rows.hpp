#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "operators/batch.hpp"

namespace weir {

struct WindowRows {
  std::int64_t window;
  RowNumbers rows;
};

/// Of some of a batch's results, which are in the order of their windows: those in the same window as the first.
[[nodiscard]] inline WindowRows first_window_of(const Batch& batch, RowNumbers rows) noexcept {
  if (batch.windows == nullptr) return {batch.window.first, rows};
  const std::int64_t window = batch.windows[rows.front()].first;
  const auto is_later = [&](std::size_t row) { return batch.windows[row].first != window; };
  return {window, {rows.begin(), std::ranges::find_if(rows, is_later)}};
}

/// The same for rows in the order of a time, which stands for their window.
[[nodiscard]] inline WindowRows first_time_of(const std::int64_t* times, RowNumbers rows) noexcept {
  const std::int64_t time = times[rows.front()];
  return {time, {rows.begin(), std::ranges::find_if(rows, [&](std::size_t row) { return times[row] != time; })}};
}

}  // namespace weir
