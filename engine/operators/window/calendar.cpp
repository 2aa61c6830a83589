#include "operators/window/calendar.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "types/ticks.hpp"

namespace weir {
namespace {

std::int64_t months_in(const Extent& extent) noexcept {
  const Months* months = std::get_if<Months>(&extent);
  return months != nullptr ? months->months : 0;
}

/// Takes and gives days since 1970. A day that the new month lacks becomes its last.
std::int64_t day_months_later(std::int64_t day, std::int64_t months) noexcept {
  // The calendar repeats after 400 years, which keeps any time within the library's range.
  constexpr std::int64_t cycle_days = 146'097;
  constexpr std::int64_t cycle_months = 4800;
  const date::year_month_day from(date::sys_days(date::days(day % cycle_days)));
  const date::year_month month = (from.year() / from.month()) + date::months(months % cycle_months);
  const date::sys_days to = month / std::min(from.day(), (month / date::last).day());
  return (((day / cycle_days) + (months / cycle_months)) * cycle_days) + to.time_since_epoch().count();
}

std::uint64_t next_calendar_id() noexcept {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

}  // namespace

std::shared_ptr<const Calendar> Calendar::of(const Plan& plan) {
  if (!plan.window || !plan.spec.window || plan.window->uses_counts()) return nullptr;
  const WindowSpec& spec = *plan.spec.window;
  const bool has_days = plan.window->length.size >= ticks_of(std::chrono::days(1), plan.spec.time.resolution);
  if (months_in(spec.length) == 0 && (spec.zone.empty() || !has_days)) return nullptr;
  return std::make_shared<const Calendar>(plan);
}

Calendar::Calendar(const Plan& plan)
    : id_(next_calendar_id()),
      zone_(plan.spec.window->zone),
      unit_(plan.spec.time.resolution),
      day_(ticks_of(std::chrono::days(1), unit_)),
      window_(*plan.window),
      length_months_(months_in(plan.spec.window->length)),
      slide_months_(months_in(plan.spec.window->slide.value_or(plan.spec.window->length))) {
  const std::int64_t mean_month = ticks_of(std::chrono::months(1), unit_);
  mean_length_ = length_months_ != 0 ? length_months_ * mean_month : window_.length.size;
  mean_slide_ = slide_months_ != 0 ? slide_months_ * mean_month : window_.slide.size;
  mean_start_ = window_.offset - (window_.closed == Closed::right ? mean_length_ : 0);
}

Calendar::Bounds Calendar::compute_bounds(std::int64_t number) const noexcept {
  // A window starts at a multiple of the slide, or ends there if it is closed on the right.
  const std::int64_t direction = window_.closed == Closed::right ? -1 : 1;
  const std::int64_t anchor =
      slide_months_ != 0 ? day_months_later(0, number * slide_months_) : number * (window_.slide.size / day_);
  const std::int64_t other = length_months_ != 0 ? day_months_later(anchor, direction * length_months_)
                                                 : anchor + (direction * (window_.length.size / day_));
  const auto instant_of = [&](std::int64_t day) {
    return zone_.last_instant_before((day * day_) + window_.offset, unit_) + (direction > 0 ? 1 : 2);
  };
  return {id_, number, instant_of(std::min(anchor, other)), instant_of(std::max(anchor, other))};
}

Calendar::Bounds Calendar::bounds(std::int64_t number) const noexcept {
  // Every row asks, and the zone takes a search.
  thread_local std::array<Bounds, 256> recent;
  Bounds& known = recent[(static_cast<std::uint64_t>(number) + (id_ * 97)) % recent.size()];
  if (known.calendar != id_ || known.number != number) known = compute_bounds(number);
  return known;
}

std::int64_t Calendar::first(std::int64_t time) const noexcept {
  std::int64_t number = floor_divide(time - mean_start_ - mean_length_, mean_slide_) + 1;
  while (end(number) <= time) ++number;
  while (end(number - 1) > time) --number;
  return number;
}

std::int64_t Calendar::last(std::int64_t time) const noexcept {
  std::int64_t number = floor_divide(time - mean_start_, mean_slide_);
  while (start(number) > time) --number;
  while (start(number + 1) <= time) ++number;
  return number;
}

}  // namespace weir
