#include "runtime/recovery/receipts.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "operators/messages.hpp"

namespace weir {

std::optional<std::uint64_t> Receipts::first_waiting_line(const Feed& feed) const noexcept {
  if (feed.is_table || waiting_.empty()) return std::nullopt;
  const std::optional<std::int64_t> arrival =
      waiting_.first_arrival(feed.index, feed.arrival(feed.inlet ? feed.lines_before + 1 : 0));
  if (!arrival || *arrival > feed.last_arrival()) return std::nullopt;
  return Feed::line_of(*arrival);
}

void Receipts::add_for_producer(Acknowledger& acknowledger, const Progress& progress, std::uint64_t turn,
                                Bytes& records) {
  const Feed& feed = acknowledger.feed();
  if (!feed.inlet) return;
  const bool is_staged = timeline_.has_stages() && plan_.judges_lateness && !feed.is_table;
  const std::int64_t needed_from =
      feed.is_table ? end_of_time
      : is_staged   ? timeline_.replay_from(feed.index, progress.watermark)
                    : progress.counted_from.value_or(timeline_.needed_from(feed.index, progress.watermark));
  // Nothing says how long a session or the like will still need a row.
  const bool needs_all = is_staged && timeline_.keeps_for_good() && progress.watermark != end_of_time;
  const std::uint64_t line = needs_all ? acknowledger.start().line : acknowledger.oldest_needed(needed_from).line;
  if (const auto receipt = acknowledger.receipt(std::min(line, first_waiting_line(feed).value_or(line)))) {
    add_plain_record(records, {.kind = RecordKind::receipt, .number = static_cast<std::int64_t>(turn)}, *receipt);
  }
}

void Receipts::add_for_flush(std::uint64_t turn, Bytes& records) {
  add_plain_record(records, {.kind = RecordKind::receipt, .number = static_cast<std::int64_t>(turn)},
                   Receipt{nullptr, std::exchange(flush_, 0)});
}

void Receipts::add_commits(std::span<const Commit> commits, bool releases, std::uint64_t turn, TimePoint now,
                           Bytes& records) {
  constexpr Duration commit_interval = std::chrono::milliseconds(500);
  add_record(records, {RecordKind::commits, releases ? 1U : 0U, static_cast<std::int64_t>(turn)}, [&] {
    for (const Commit& commit : commits) records.append_plain(commit);
  });
  next_commit_ = now + commit_interval;
}

std::vector<Commit> Receipts::commits(const Progress& progress, bool can_replay) {
  std::vector<Commit> commits;
  const std::int64_t written_to =
      progress.watermark == end_of_time ? watermark_after_end(progress) : progress.watermark;
  const bool has_state = timeline_.has_windows() || plan_.within;
  for (Acknowledger& acknowledger : acknowledgers_) {
    const Feed& feed = acknowledger.feed();
    if (feed.topic_partition == nullptr || feed.partition_state != PartitionState::active) continue;
    if (timeline_.has_stages()) {
      commits.push_back({feed.topic_partition, stages_point_of(acknowledger, progress, can_replay)});
      continue;
    }
    commits.push_back({feed.topic_partition, point_of(acknowledger, progress, can_replay)});
    if (can_replay && has_state) commits.back().point.watermark = written_to;
  }
  return commits;
}

ReplayPoint Receipts::point_of(Acknowledger& acknowledger, const Progress& progress, bool can_replay) const {
  const Feed& feed = acknowledger.feed();
  const Acknowledger::Position end = acknowledger.end();
  if (progress.watermark == end_of_time) return {end.line, end.newest.time, end.line, start_of_time, end.newest.jump};

  std::int64_t needed_from = progress.counted_from.value_or(timeline_.replay_from(feed.index, progress.watermark));
  // A row that is replayed has to find the row that it was a duplicate of.
  if (feed.seen) needed_from = std::min(needed_from, end.newest.time) - plan_.streams[feed.index].dedup_ttl;
  Acknowledger::Position from = acknowledger.oldest_needed(needed_from);
  const std::uint64_t waiting = first_waiting_line(feed).value_or(end.line);
  if (waiting < from.line) from = {waiting};
  // A waiting row's results are still to come, so a replay may not mute them.
  const std::uint64_t seen_before = plan_.writes_at_once() || plan_.grace ? waiting : end.line;
  return {from.line, from.newest.time, can_replay ? seen_before : from.line, start_of_time, from.newest.jump};
}

ReplayPoint Receipts::stages_point_of(Acknowledger& acknowledger, const Progress& progress, bool can_replay) const {
  const Acknowledger::Position end = acknowledger.end();
  const bool is_timed = plan_.event_time && plan_.judges_lateness;
  // The end of input has closed windows to which later rows would belong.
  if (!can_replay || (is_timed && progress.watermark == end_of_time)) {
    return {end.line, end.newest.time, end.line, end.line > 0 ? end_of_time : start_of_time, end.newest.jump};
  }
  const Acknowledger::Position start = acknowledger.start();
  ReplayPoint point =
      timeline_.keeps_for_good()
          ? ReplayPoint{start.line, start.newest.time, first_waiting_line(acknowledger.feed()).value_or(end.line), 0,
                        start.newest.jump}
          : point_of(acknowledger, progress, true);
  point.watermark = is_timed ? progress.watermark : start_of_time;
  return point;
}

/// The end of input has closed every window that holds a row. Rows that a later run finds for them are late.
std::int64_t Receipts::watermark_after_end(const Progress& progress) const noexcept {
  std::int64_t watermark = progress.last_watermark;
  if (!timeline_.is_regular()) return watermark;
  const Grid& grid = timeline_.grid();
  for (const Acknowledger& acknowledger : acknowledgers_) {
    const Feed& feed = acknowledger.feed();
    if (feed.partition_state != PartitionState::active || feed.gate.newest.time == start_of_time) continue;
    watermark = std::max(
        watermark, grid.end(grid.last(feed.gate.newest.with_jump())) + timeline_.delay() + plan_.grace.value_or(0));
  }
  return watermark;
}

}  // namespace weir
