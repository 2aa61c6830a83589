#include "runtime/recovery/handover.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weir/error.hpp>

#include "runtime/recovery/acknowledger.hpp"

namespace weir {

Handover::Handover(const Plan& plan, const Timeline& timeline, Feeds& feeds) noexcept
    : plan_(plan), feeds_(feeds), can_replay_(!timeline.uses_counts() && (plan.event_time || !plan.judges_lateness)) {}

Barrier Handover::take(HandoverStep step) {
  is_replay_due_.set(false);
  switch (step) {
    case HandoverStep::none: break;
    case HandoverStep::assign: return assign();
    case HandoverStep::revoke: is_absent_ = true; break;
    case HandoverStep::resume: is_absent_ = false; break;
    case HandoverStep::begin_replay:
      is_replaying_ = true;
      move_feeds(PartitionState::pending, PartitionState::replaying, next_watermark_.value_or(start_of_time));
      return Barrier::mute;
    case HandoverStep::end_replay:
      is_replaying_ = false;
      move_feeds(PartitionState::replaying, PartitionState::active, end_of_time);
      return Barrier::unmute;
  }
  return Barrier::none;
}

Barrier Handover::assign() {
  const bool drops_state = std::exchange(was_assigned_, true);
  is_absent_ = is_replaying_ = false;
  first_watermark_ = end_of_time;
  bool ends = true;
  for (const auto& feed : feeds_.all()) {
    if (feed->is_table) continue;
    if (feed->topic_partition == nullptr) {
      if (!drops_state) continue;
      throw Error(ErrorKind::io, fmt::format("The consumer group has dealt out its partitions anew, but \"{}\" is no "
                                             "topic and cannot be shared. Give this pipeline a group of its own.",
                                             feed->input->name));
    }
    const std::optional<ReplayPoint> point = feed->topic_partition->start();
    const bool is_restored = keeps_state_ && !drops_state && feed->is_restored;
    if (point && !is_restored) start(*feed, *point);
    if (!point || is_restored) feed->partition_state = point ? PartitionState::active : PartitionState::elsewhere;
    if (point) first_watermark_ = std::min(first_watermark_, feed->starts_at);
    const std::optional<KafkaSpec>& topic = plan_.spec.sources[plan_.streams[feed->index].source].kafka;
    ends = ends && topic && topic->until_end;
  }
  is_spare_ = first_watermark_ == end_of_time && !ends;
  if (first_watermark_ == end_of_time) first_watermark_ = start_of_time;
  // Matches alone do not depend on which windows are open, so no partition has to wait for the others.
  const auto is_at_once = [](const OutputPlan& output) { return output.shape == Shape::at_once; };
  if (!plan_.has_outer_join() && std::ranges::all_of(plan_.outputs, is_at_once)) {
    for (const auto& feed : feeds_.all()) feed->starts_at = first_watermark_;
  }
  move_feeds(PartitionState::pending, PartitionState::pending, start_of_time);
  return drops_state ? Barrier::reset : Barrier::none;
}

void Handover::start(Feed& feed, const ReplayPoint& point) const {
  const bool replays =
      can_replay_ && !keeps_state_ && (point.watermark != start_of_time || point.seen_before > point.from);
  feed.partition_state = replays ? PartitionState::pending : PartitionState::active;
  feed.starts_at = replays ? point.watermark : start_of_time;
  feed.seen.reset();
  feed.latest = start_of_time;
  feed.gate = {.newest = plan_.event_time ? NewestTime{point.newest, point.jump} : NewestTime()};
  feed.acknowledger->start_at({point.from, feed.gate.newest});
  feed.ended = false;
  feed.end_claimed.set(false);
  feed.last_heard.reset();
  feed.rows_ahead = 0;
}

void Handover::move_feeds(PartitionState from, PartitionState to, std::int64_t up_to_watermark) {
  next_watermark_.reset();
  for (const auto& feed : feeds_.all()) {
    if (feed->partition_state == from && feed->starts_at <= up_to_watermark) feed->partition_state = to;
    if (feed->partition_state != PartitionState::pending) continue;
    next_watermark_ = std::min(next_watermark_.value_or(end_of_time), feed->starts_at);
  }
}

void Handover::note_watermark(std::int64_t watermark) noexcept {
  if (next_watermark_ && watermark >= *next_watermark_) is_replay_due_.set(true);
}

Range Handover::room(std::int64_t watermark) const noexcept {
  if (is_absent_ || is_replaying_ || is_spare_) return {watermark, watermark};
  const std::int64_t lowest = std::max(watermark, first_watermark_);
  return {lowest, std::max(lowest, next_watermark_.value_or(end_of_time))};
}

Replay Handover::replay() const noexcept {
  if (is_replaying_) return Replay::running;
  return next_watermark_ ? Replay::pending : Replay::none;
}

HandoverStep Handover::due_step() const {
  if (is_absent_) return HandoverStep::none;
  if (!is_replaying_) return is_replay_due_.get() ? HandoverStep::begin_replay : HandoverStep::none;
  const bool goes_on = std::ranges::any_of(feeds_.all(), [](const auto& feed) { return feed->has_rows_to_replay(); });
  return goes_on ? HandoverStep::none : HandoverStep::end_replay;
}

}  // namespace weir
