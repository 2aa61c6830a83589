#include "operators/window/step_schedule.hpp"

#include <algorithm>
#include <utility>

namespace weir {

StepSchedule::StepSchedule(const Timeline& timeline, std::int64_t windows_in_step, bool has_grace)
    : timeline_(timeline), windows_in_step_(windows_in_step), has_grace_(has_grace) {
  waiting_.reserve(16);
}

void StepSchedule::restart(const Frontier& frontier) noexcept {
  frontier_ = frontier;
  oldest_row_ = end_of_time;
}

void StepSchedule::add(WindowRun run) {
  // A late row can bring the first rows of a window that the steps are past.
  if (has_grace_ && run.first.number < frontier_.first_open) {
    only_corrected_.push_back({run.first, std::min(run.count, frontier_.first_open - run.first.number)});
    timeline_.advance(run, only_corrected_.back().count);
  }
  if (run.count == 0) return;
  // With grace, they need not come in order.
  const auto place =
      std::ranges::upper_bound(waiting_, run.first.number, {}, [](const WindowRun& each) { return each.first.number; });
  if (place != waiting_.begin() && timeline_.is_regular()) {
    WindowRun behind = *std::prev(place);
    timeline_.advance(behind, behind.count);
    if (behind.first.start == run.first.start && behind.first.end == run.first.end) {
      std::prev(place)->count += run.count;
      return;
    }
  }
  waiting_.insert(place, run);
}

void StepSchedule::advance(const Watermark& watermark) {
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(std::exchange(first_waiting_, 0)));
  only_corrected_.clear();
  for (const WindowRun& run : watermark.closing) add(run);
  Frontier next = watermark.frontier;
  oldest_row_ = std::min(oldest_row_, next.oldest_row);

  const Grid& grid = timeline_.grid();
  has_deferred_ = false;
  if (next.may_defer && timeline_.is_regular() && next.first_open != lowest_int && only_corrected_.empty()) {
    next.first_open = floor_divide(next.first_open, windows_in_step_) * windows_in_step_;
    next.watermark = std::min(next.watermark, grid.end(next.first_open) - 1 + timeline_.delay());
    next.needed_from = std::min(next.needed_from, grid.start(next.first_open));
    has_deferred_ = next.first_open <= frontier_.first_open;
  }
  if (has_deferred_) {
    frontier_ = {.turn = next.turn,
                 .watermark = frontier_.watermark,
                 .first_open = frontier_.first_open,
                 .needed_from = frontier_.needed_from,
                 .may_defer = true};
    return;
  }
  next.oldest_row = std::exchange(oldest_row_, end_of_time);
  if (has_grace_ && frontier_.first_open != lowest_int) {
    to_correct_ = {grid.first(next.oldest_row), frontier_.first_open - 1};
  }
  frontier_ = next;
}

std::optional<Step> StepSchedule::next() {
  if (!to_correct_.empty()) {
    const std::int64_t count = std::min<std::int64_t>(to_correct_.last - to_correct_.first + 1, Step::half);
    return Step{timeline_.grid().window(std::exchange(to_correct_.first, to_correct_.first + count)), count, true};
  }
  if (first_waiting_ == waiting_.size()) return std::nullopt;
  WindowRun& run = waiting_[first_waiting_];
  const std::int64_t number = run.first.number;
  if (number >= frontier_.first_open) return std::nullopt;
  const std::int64_t end = (floor_divide(number, windows_in_step_) + 1) * windows_in_step_;
  const Step step{run.first, std::min(run.count, end - number)};
  timeline_.advance(run, step.count);
  if (run.count == 0) ++first_waiting_;
  return step;
}

}  // namespace weir
