#include <fmt/core.h>

#include <weir/error.hpp>
#include <weir/pipeline.hpp>

#include "plan/logical/steps.hpp"
#include "types/limits.hpp"
#include "types/time_zone.hpp"

namespace weir {
namespace {

Span plan_span(const Extent& extent, TimeUnit resolution, const Place& place) {
  constexpr std::int64_t most_months = 1200;
  Span span;
  if (const Count* count = std::get_if<Count>(&extent)) {
    span = {count->rows, true};
  } else if (const Months* months = std::get_if<Months>(&extent)) {
    if (months->months > most_months)
      place.refuse(fmt::format("this is past the limit of {} months. Use fewer.", most_months));
    if (months->months > 0) span.size = to_ticks(std::chrono::days(31) * months->months, resolution, place);
  } else {
    span.size = to_ticks(std::get<Duration>(extent), resolution, place);
  }
  if (span.size <= 0) place.refuse("this must be above zero. Use a duration such as \"10s\", or a number of rows.");
  if (span.size > limits::duration_ticks) {
    place.refuse(fmt::format("this is past the limit of {} rows. Use fewer.", limits::duration_ticks));
  }
  return span;
}

bool is_whole_days(const Extent& extent) {
  const Duration* duration = std::get_if<Duration>(&extent);
  return duration != nullptr && *duration % std::chrono::days(1) == Duration::zero();
}

/// Whether windows that start at multiples of the slide do so on the zone's clocks too, in summer and in winter.
bool fits_clocks(const TimeZone& zone, Duration slide) {
  using namespace std::chrono;
  const auto fits_in = [&](month each) {
    const seconds time = sys_days(year(2024) / each / 15).time_since_epoch();
    return seconds(zone.period_at(time.count()).offset_seconds) % slide == Duration::zero();
  };
  return fits_in(January) && fits_in(July);
}

TimeZone zone_of(const WindowSpec& spec, const Place& place) {
  try {
    return TimeZone(spec.zone);
  } catch (const Error&) {
    place.at("zone").refuse(
        fmt::format(R"({} is not known. Give a name such as "Europe/Berlin", which needs the tzdata )"
                    R"(package, or an offset such as "+08:00".)",
                    in_quotes(spec.zone)));
  }
}

void check_calendar(Plan& plan, const WindowSpec& spec, const Place& place) {
  const TimeZone zone = zone_of(spec, place);
  const Extent slide = spec.slide.value_or(spec.length);
  const bool slides_by_months = std::holds_alternative<Months>(slide);
  if (std::holds_alternative<Months>(spec.length)) {
    if (slides_by_months || (is_whole_days(slide) && std::get<Duration>(slide) <= std::chrono::days(28))) return;
    place.at("slide").refuse(R"(a window of months slides by months, or by up to 28 whole days. Use "1mo" or "1d".)");
  }
  if (slides_by_months) place.at("slide").refuse(R"(a slide of months needs a length of months, such as "3mo".)");
  if (spec.zone.empty() || (is_whole_days(spec.length) && is_whole_days(slide))) return;
  if (plan.window->uses_counts() || std::get<Duration>(spec.length) >= std::chrono::days(1) ||
      !fits_clocks(zone, std::get<Duration>(slide))) {
    place.at("zone").refuse(
        R"(this is for a length and a slide of whole days or months, such as "1d". Shift others with `offset`.)");
  }
  plan.notes.push_back(place.at("zone").describe("this has no effect: such short windows are the same in UTC."));
}

void check_sessions(const PipelineSpec& spec, const Place& place) {
  const WindowSpec& window = *spec.window;
  const auto refuse_if = [&](bool is_set, std::string_view key) {
    if (is_set)
      place.at(key).refuse("a session runs from its first row to its last row plus the `gap`. Remove one of the two.");
  };
  refuse_if(window.length != Extent(), "length");
  refuse_if(window.slide.has_value(), "slide");
  refuse_if(window.closed != Closed::left, "closed");
  refuse_if(window.offset != Duration::zero(), "offset");
  refuse_if(!window.zone.empty(), "zone");
  if (to_ticks(*window.gap, spec.time.resolution, place.at("gap")) <= 0) {
    place.at("gap").refuse("this must be above zero. Use a duration such as \"30m\".");
  }
  if (spec.on_window_close) {
    place.at("gap").refuse("each group has its own sessions, so on_window_close has no window to tell of. Use on_row.");
  }
}

}  // namespace

void plan_window(Plan& plan) {
  const WindowSpec& spec = *plan.spec.window;
  const Place place = Place(plan.spec).at("window");
  if (spec.gap) return check_sessions(plan.spec, place);
  const TimeUnit resolution = plan.spec.time.resolution;
  WindowPlan& window = plan.window.emplace();
  window.length = plan_span(spec.length, resolution, place.at("length"));
  window.slide = spec.slide ? plan_span(*spec.slide, resolution, place.at("slide")) : window.length;
  window.closed = spec.closed;
  window.offset = to_ticks(spec.offset, resolution, place.at("offset"));
  if (!window.uses_counts() && window.length.size > Int128{window.slide.size} * limits::window_ratio) {
    place.at("slide").refuse(
        fmt::format("the window ratio, length / slide, is past the limit of {}. Use a longer slide, "
                    "or slide = 1 for a window on every row.",
                    limits::window_ratio));
  }
  if (window.slide.counts_rows && window.offset != 0) {
    plan.notes.push_back(place.at("offset").describe("this has no effect on windows that slide by rows."));
  }
  if (window.length.counts_rows == window.slide.counts_rows && window.slide.size > window.length.size) {
    plan.notes.push_back(place.at("slide").describe("it is longer than the length, so some rows fall in no window."));
  }
  check_calendar(plan, spec, place);
}

}  // namespace weir
