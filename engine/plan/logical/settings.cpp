#include <fmt/core.h>

#include <weir/pipeline.hpp>

#include "plan/logical/steps.hpp"
#include "types/limits.hpp"
#include "types/numbers.hpp"

namespace weir {
namespace {

std::int64_t nanoseconds_per_tick(TimeUnit resolution) {
  return powers_of_ten[9 - static_cast<std::size_t>(resolution)];
}

void plan_time(Plan& plan) {
  const TimeSpec& time = plan.spec.time;
  const Place place = Place(plan.spec).at("time");
  if (time.max_ahead) plan.max_ahead = to_forward_ticks(*time.max_ahead, time.resolution, place.at("max_ahead"));
  if (time.idle && (*time.idle <= Duration::zero() || time.idle->count() > limits::duration_ticks)) {
    place.at("idle").refuse("this must be above zero and at most ten years. Remove it to wait for quiet sources.");
  }
  if (time.processing && plan.event_time) {
    place.at("processing").refuse("the sources have a `time`, which is event time. Remove one of the two.");
  }
  if (!time.grace) return;
  const Place grace = place.at("grace");
  plan.grace = to_forward_ticks(*time.grace, time.resolution, grace);
  if (!plan.event_time) grace.refuse("in processing time no row is late. Set `time` on the sources, or remove grace.");
  if (!plan.window || plan.window->uses_counts()) {
    grace.refuse("grace needs a [window] whose length and slide are durations. Use such a window, or `lag` instead.");
  }
}

void check_engine(const PipelineSpec& spec) {
  const Place place = Place(spec).at("engine");
  const EngineSpec& engine = spec.engine;
  if (engine.shards && (*engine.shards == 0 || *engine.shards > limits::shards)) {
    place.at("shards").refuse(fmt::format("{} is out of range. Use 1 to {}.", *engine.shards, limits::shards));
  }
  if (engine.memory_limit == 0U) place.at("memory_limit").refuse("this must be above zero. Remove it for no limit.");
  if (engine.max_pending == 0) place.at("max_pending").refuse("this must be above zero. Remove it for the default.");
  if (engine.retry_for < Duration::zero() || engine.retry_for.count() > limits::duration_ticks) {
    place.at("retry_for").refuse("this is out of range. Use 0s, which tries once, to ten years.");
  }
}

}  // namespace

std::int64_t to_ticks(Duration duration, TimeUnit resolution, const Place& place) {
  const std::int64_t tick = nanoseconds_per_tick(resolution);
  if (duration.count() % tick != 0) {
    place.refuse(fmt::format("{} is not a whole number of ticks of {}. Round it, or set a finer [time] resolution.",
                             format_duration(duration), format_duration(Duration(tick))));
  }
  const std::int64_t ticks = duration.count() / tick;
  if (ticks > limits::duration_ticks || ticks < -limits::duration_ticks) {
    place.refuse(fmt::format("{} is past the limit of ten years at this resolution. Shorten it, or use a coarser one.",
                             format_duration(duration)));
  }
  return ticks;
}

std::int64_t to_forward_ticks(Duration duration, TimeUnit resolution, const Place& place) {
  if (duration < Duration::zero())
    place.refuse(fmt::format("{} is negative. Use 0s or more.", format_duration(duration)));
  return to_ticks(duration, resolution, place);
}

void check_period(Duration period, const Place& place) {
  if (period > Duration::zero() && period.count() <= limits::duration_ticks) return;
  place.refuse(
      fmt::format("{} is out of range. Use a time above zero, and at most ten years.", format_duration(period)));
}

void plan_settings(Plan& plan) {
  if (plan.spec.window) plan_window(plan);
  plan_time(plan);
  check_engine(plan.spec);
  check_period(plan.spec.checkpoint.every, Place(plan.spec).at("checkpoint").at("every"));
}

}  // namespace weir
