#include "runtime/watermarks.hpp"

#include <algorithm>

#include "operators/joiner.hpp"
#include "runtime/ticks.hpp"

namespace weir {
namespace {

constexpr RowOrder after_all_rows{end_of_time, ~std::size_t{0}, highest_int};

}  // namespace

Watermarks::Watermarks(const Plan& plan, const Timeline& timeline, const Gate& gate, TimePoint start)
    : plan_(plan), gate_(gate), start_(start), last_heard_(start), feeds_of_stream_(plan.streams.size()) {
  if (Joiner::is_eager(plan)) read_ahead_ = timeline.span();
}

void Watermarks::count_live(Reading& reading, RowOrder order, std::int64_t newest, TimePoint last_heard,
                            TimePoint now) const {
  if (const std::optional<Duration>& idle = plan_.spec.time.idle) {
    if (now - last_heard >= *idle) return;
    reading.next_idle = std::min(reading.next_idle, last_heard + *idle);
  }
  reading.limit = std::min(reading.limit, order);
  reading.pause_above =
      std::min(reading.pause_above, read_ahead_ ? std::max(order.time, newest + *read_ahead_) : order.time);
}

Watermarks::Reading Watermarks::read(const Feeds& feeds, Feed* heard, TimePoint now, std::int64_t promise,
                                     bool finishes) {
  if (heard != nullptr) {
    heard->last_heard = last_heard_ = now;
    watermark_when_heard_ = watermark_;
  }
  Reading reading{.limit = after_all_rows};
  bool is_open = false;
  std::int64_t highest = watermark_when_heard_;
  std::ranges::fill(feeds_of_stream_, 0);
  for (const auto& feed : feeds.all()) {
    if (feed->is_table) continue;
    ++feeds_of_stream_[feed->index];
    if (feed->inlet) feed->gate.promised = std::max(feed->gate.promised, promise);
    const RowOrder order{gate_.watermark_of(*feed), plan_.streams[feed->index].source,
                         feed->arrival(0) | ((std::int64_t{1} << 48U) - 1)};
    feed->watermark.set(order.time);
    highest = std::max(highest, order.time);
    reading.newest = std::max(reading.newest, feed->gate.newest);
    if (feed->ended) continue;
    is_open = true;
    if (!feed->last_heard) feed->last_heard = now;
    if (feed->is_live) count_live(reading, order, feed->gate.newest, *feed->last_heard, now);
    if (!feed->is_live) reading.limit = std::min(reading.limit, order);
  }
  for (std::size_t stream = 0; stream < plan_.streams.size() && !finishes; ++stream) {
    const std::size_t source = plan_.streams[stream].source;
    const SourceSpec& spec = plan_.spec.sources[source];
    if (!spec.file.path.empty() || feeds_of_stream_[stream] >= spec.producers) continue;
    is_open = true;
    count_live(reading, {promise, source, -1}, start_of_time, start_, now);
  }

  const TimeUnit unit = plan_.spec.time.resolution;
  if (is_open && !plan_.event_time) {
    reading = {.limit = after_all_rows, .follows_clock = true, .newest = reading.newest};
    reading.limit.time = ticks_of(now.time_since_epoch(), unit);
  } else if (is_open && reading.limit.time == end_of_time) {
    reading.follows_clock = highest != start_of_time;
    reading.limit.time = highest + (reading.follows_clock ? ticks_of(now - last_heard_, unit) : 0);
  }
  if (reading.limit.time < watermark_) reading.limit = {watermark_, 0, -1};
  watermark_ = reading.limit.time;
  return reading;
}

}  // namespace weir
