#include "runtime/watermarks.hpp"

#include <poll.h>

#include <algorithm>

#include "operators/joiner.hpp"
#include "runtime/ticks.hpp"

namespace weir {
namespace {

constexpr RowOrder after_all_rows{end_of_time, ~std::size_t{0}, highest_int};

/// So that partitions that are about level are read as their rows come.
constexpr std::size_t rows_allowed_ahead = 512;

/// Whether a feed is quiet only because the engine has been too busy for it, as in an outage of a store.
bool has_untaken_rows(const Feed& feed) {
  if (feed.inlet) return feed.inlet->rows_pushed.get() > feed.rows_taken;
  if (feed.chunks_under_way > 0) return true;
  pollfd request{feed.reader->descriptor().value_or(-1), POLLIN, 0};
  return request.fd >= 0 && poll(&request, 1, 0) > 0 && (request.revents & POLLIN) != 0;
}

}  // namespace

Watermarks::Watermarks(const Plan& plan, const Timeline& timeline, const Gate& gate, TimePoint start)
    : plan_(plan),
      gate_(gate),
      writes_at_once_(plan.writes_at_once()),
      start_(start),
      last_heard_(start),
      feeds_of_stream_(plan.streams.size()) {
  if (Joiner::is_eager(plan)) read_ahead_ = timeline.span();
}

bool Watermarks::count_live(Reading& reading, RowOrder order, std::int64_t newest, TimePoint last_heard,
                            TimePoint now) const {
  if (const std::optional<Duration>& idle = plan_.spec.time.idle) {
    if (now - last_heard >= *idle) return false;
    reading.next_idle = std::min(reading.next_idle, last_heard + *idle);
  }
  reading.limit = std::min(reading.limit, order);
  reading.pause_above =
      std::min(reading.pause_above, read_ahead_ ? std::max(order.time, newest + *read_ahead_) : order.time);
  return true;
}

Activity Watermarks::count_feed(Reading& reading, Feed& feed, TimePoint now) {
  const RowOrder order{gate_.watermark_of(feed), plan_.streams[feed.index].source, feed.last_arrival()};
  feed.watermark.set(order.time);
  reading.newest = std::max(reading.newest, feed.gate.newest);
  if (feed.ended) return Activity::ended;
  const bool has_backlog = feed.topic_partition != nullptr && !feed.topic_partition->is_caught_up();
  if (!feed.last_heard || has_backlog) feed.last_heard = now;
  const std::optional<Duration>& idle = plan_.spec.time.idle;
  if (idle && now - *feed.last_heard >= *idle && feed.is_live && has_untaken_rows(feed)) feed.last_heard = now;
  if (!feed.is_live) {
    reading.limit = std::min(reading.limit, order);
  } else if (!count_live(reading, order, feed.gate.newest, *feed.last_heard, now)) {
    return Activity::idle;
  }
  // A result that is due at once may not wait for a quiet feed.
  if (!writes_at_once_ || has_backlog || !feed.is_live) pace_ = std::min(pace_, order.time);
  return Activity::counts;
}

void Watermarks::pause_partitions(const Feeds& feeds) const {
  const std::size_t most_rows_ahead =
      std::clamp<std::size_t>(plan_.spec.engine.max_pending / partitions_, 1, rows_allowed_ahead);
  for (const auto& feed : feeds.all()) {
    if (feed->is_table || feed->topic_partition == nullptr) continue;
    if (feed->watermark.get() <= pace_ || !plan_.event_time || !plan_.judges_lateness) feed->rows_ahead = 0;
    feed->is_paused.set(feed->rows_ahead >= most_rows_ahead);
  }
}

Watermarks::Reading Watermarks::read(const Feeds& feeds, const Turn& turn) {
  const auto [heard, now, promise, finishes, room] = turn;
  if (heard != nullptr) {
    heard->last_heard = last_heard_ = now;
    watermark_when_heard_ = room.first;
  }
  Reading reading{.limit = after_all_rows};
  bool is_open = false;
  std::int64_t highest = watermark_when_heard_;
  pace_ = writes_at_once_ ? end_of_time : room.last;
  partitions_ = 0;
  std::ranges::fill(feeds_of_stream_, 0);
  for (const auto& feed : feeds.all()) {
    if (feed->is_table) continue;
    ++feeds_of_stream_[feed->index];
    if (feed->inlet) feed->gate.promised = std::max(feed->gate.promised, promise);
    const Activity activity = feed->standing == Standing::active ? count_feed(reading, *feed, now) : Activity::absent;
    feed->activity.set(activity);
    if (activity == Activity::absent) continue;
    partitions_ += feed->topic_partition != nullptr ? 1 : 0;
    highest = std::max(highest, feed->watermark.get());
    is_open = is_open || activity != Activity::ended;
  }
  for (std::size_t stream = 0; stream < plan_.streams.size() && !finishes; ++stream) {
    const std::size_t source = plan_.streams[stream].source;
    const bool is_pushed = plan_.streams[stream].input.origin == Origin::pushed;
    if (!is_pushed || feeds_of_stream_[stream] >= plan_.spec.sources[source].producers) continue;
    is_open = true;
    count_live(reading, {promise, source, -1}, start_of_time, start_, now);
  }
  if (partitions_ > 0) pause_partitions(feeds);

  const TimeUnit unit = plan_.spec.time.resolution;
  if (is_open && !plan_.event_time) {
    reading = {.limit = after_all_rows, .follows_clock = true, .newest = reading.newest};
    reading.limit.time = ticks_of(now.time_since_epoch(), unit);
  } else if (is_open && reading.limit.time == end_of_time && room.last == end_of_time) {
    reading.follows_clock = highest != start_of_time;
    reading.limit.time = highest + (reading.follows_clock ? ticks_of(now - last_heard_, unit) : 0);
  }
  reading.follows_clock = reading.follows_clock && room.last == end_of_time;
  if (!room.holds(reading.limit.time)) reading.limit = {std::clamp(reading.limit.time, room.first, room.last), 0, -1};
  return reading;
}

}  // namespace weir
