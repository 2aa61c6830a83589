#include "operators/window/window_schedule.hpp"

#include <algorithm>
#include <iterator>

namespace weir {

WindowSchedule::WindowSchedule(const Plan& plan, const Timeline& timeline, std::pmr::memory_resource& memory)
    : timeline_(timeline),
      lists_empty_windows_(std::ranges::any_of(plan.outputs, &OutputPlan::empty_windows)),
      known_(&memory),
      unlisted_(&memory) {}

void WindowSchedule::note_rows(Range times) {
  const Grid& grid = timeline_.grid();
  Range windows{grid.first(times.first), grid.last(times.last)};
  if (windows.empty()) return;
  if (lists_empty_windows_ && !known_.empty()) {
    windows = {std::min(windows.first, known_.begin()->first), std::max(windows.last, known_.begin()->second)};
  }
  const Range run = add(windows);
  covered_ = {grid.end(run.first - 1), grid.start(run.last + 1) - 1};
}

/// Returns the run that they are now part of.
Range WindowSchedule::add(Range windows) {
  const auto list = [this](std::int64_t first, std::int64_t last) {
    if (first > last) return;
    const auto after = unlisted_.upper_bound(first);
    if (after != unlisted_.begin() && std::prev(after)->second == first - 1) {
      std::prev(after)->second = last;
    } else {
      unlisted_.emplace_hint(after, first, last);
    }
  };
  auto run = known_.upper_bound(windows.first);
  if (run != known_.begin() && std::prev(run)->second >= windows.first - 1) --run;
  if (run != known_.end() && run->first <= windows.first && run->second >= windows.last)
    return {run->first, run->second};

  Range merged = windows;
  std::int64_t unknown_from = windows.first;
  for (; run != known_.end() && run->first <= windows.last + 1; run = known_.erase(run)) {
    list(unknown_from, run->first - 1);
    unknown_from = run->second + 1;
    merged = {std::min(merged.first, run->first), std::max(merged.last, run->second)};
  }
  list(unknown_from, windows.last);
  known_.emplace_hint(run, merged.first, merged.last);
  return merged;
}

std::int64_t WindowSchedule::close(std::int64_t watermark, bool is_past_all_rows, std::vector<WindowRun>& closing) {
  const Grid& grid = timeline_.grid();
  const std::int64_t first_open = grid.first(watermark - timeline_.delay());
  if (lists_empty_windows_ && is_past_all_rows && !known_.empty() && known_.begin()->second < first_open - 1) {
    add({known_.begin()->first, first_open - 1});
  }
  while (!unlisted_.empty() && unlisted_.begin()->first < first_open) {
    const auto [first, last] = *unlisted_.begin();
    unlisted_.erase(unlisted_.begin());
    closing.push_back({grid.window(first), std::min(last + 1, first_open) - first});
    if (last >= first_open) unlisted_.emplace_hint(unlisted_.begin(), first_open, last);
  }
  while (known_.size() > 1 && known_.begin()->second < timeline_.first_unsealed(watermark))
    known_.erase(known_.begin());
  return first_open;
}

std::optional<std::int64_t> WindowSchedule::next_close(std::int64_t newest) const noexcept {
  const auto close_of = [this](std::int64_t window) { return timeline_.grid().end(window) + timeline_.delay(); };
  if (!unlisted_.empty()) return close_of(unlisted_.begin()->first);
  if (known_.empty() || !lists_empty_windows_) return std::nullopt;
  // The newest row may be in no window, and empty ones are listed only once the watermark is past it.
  return std::max(close_of(known_.begin()->second + 1), newest + 1);
}

void WindowSchedule::save(Bytes& to) const {
  for (const Runs* runs : {&known_, &unlisted_}) {
    save_numbers(to, runs->size());
    for (const auto& [first, last] : *runs) save_numbers(to, first, last);
  }
}

void WindowSchedule::restore(Saved& saved) {
  for (Runs* runs : {&known_, &unlisted_}) {
    for (auto count = saved.number(); count > 0; --count) saved.read((*runs)[saved.number()]);
  }
}

}  // namespace weir
