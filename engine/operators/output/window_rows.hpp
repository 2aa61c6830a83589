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

}  // namespace weir
