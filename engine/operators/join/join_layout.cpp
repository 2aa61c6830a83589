#include "operators/join/join_layout.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "operators/join/stream_state.hpp"

namespace weir {
namespace {

/// So many rows, with their table, fit the second-level cache with room to spare.
constexpr std::uint64_t rows_in_partition = 8192;
/// In shorter runs, the unused ends of their last slabs would take too much memory.
constexpr std::uint64_t fewest_rows_in_run = 1024;

std::size_t flag_bytes(const JoinPlan& plan, std::size_t input) noexcept {
  if (input == 0 && plan.inputs.size() > 1) return (joined_to + plan.inputs.size() - 1 + 7) / 8;
  return plan.has_index || plan.has_grace ? 1 : 0;
}

}  // namespace

PaneLayout pane_layout(const JoinPlan& plan, const Timeline& timeline, std::size_t input) {
  if (plan.has_index || !timeline.is_regular() || timeline.grid().slack() != 0) {
    // Sixteen to thirty-two panes to a span.
    const std::uint64_t width =
        std::max<std::uint64_t>(std::bit_floor(static_cast<std::uint64_t>(timeline.span())) / 16, 8);
    return {.width = static_cast<std::int64_t>(width), .flag_bytes = flag_bytes(plan, input)};
  }
  // A pane leaves with the step that has its rows' last windows. Every window's bounds are multiples of the unit.
  const Grid& grid = timeline.grid();
  const bool is_long_step = plan.windows_in_step > JoinPlan::most_panes_in_step;
  const std::int64_t slides = std::max(is_long_step ? plan.windows_in_step : 1, grid.length() / grid.slide() / 32);
  // Where each match is found once, a step's new rows have a pane to themselves.
  const bool follows_ends = plan.joins_once && is_long_step;
  return {follows_ends ? grid.end(-1) : grid.start(0), grid.slide() * slides,
          plan.keeps_times ? 1 : std::gcd(grid.length(), grid.slide()), flag_bytes(plan, input)};
}

unsigned partition_bits(const JoinPlan& plan, const Timeline& timeline, std::uint64_t pane_rows) {
  // A later join's first input comes in no order of keys.
  if (plan.has_index || plan.is_later || plan.key_cells == 0 || pane_rows < 2 * fewest_rows_in_run) return 0;
  const std::int64_t width = pane_layout(plan, timeline, 0).width;
  const auto panes = static_cast<std::uint64_t>(
      (timeline.span() + ((plan.windows_in_step - 1) * timeline.grid().slide()) + width - 1) / width);
  const auto wanted = static_cast<unsigned>(std::bit_width(pane_rows * panes / rows_in_partition));
  return std::min({wanted, static_cast<unsigned>(std::bit_width(pane_rows / fewest_rows_in_run)) - 1,
                   PaneStore::most_partition_bits});
}

}  // namespace weir
