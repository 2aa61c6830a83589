#include "runtime/sources/window_tracker.hpp"

#include <algorithm>
#include <chrono>

#include "types/ticks.hpp"

namespace weir {
namespace {

constexpr std::chrono::milliseconds clock_step{20};

}  // namespace

WindowTracker::WindowTracker(const Plan& plan, const Timeline& timeline, Account& account, bool counts_for_log)
    : plan_(plan), timeline_(timeline), account_(account) {
  clear();
  closing_.reserve(batch_rows);
  if (schedule_ && counts_for_log) counts_.emplace(plan, timeline);
}

void WindowTracker::clear() {
  if (timeline_.uses_counts()) {
    sequencer_.emplace(plan_, timeline_, account_);
  } else if (timeline_.has_windows()) {
    schedule_.emplace(plan_, timeline_, account_);
  }
  if (counts_) counts_->clear();
}

bool WindowTracker::note_rows(const JudgedRows& judged) {
  if (!schedule_ || schedule_->covers(judged.time_range)) return false;
  // No window fits between two of the rows, so all from the first row's to the last row's hold one.
  if (judged.all_accepted && judged.widest_gap <= timeline_.grid().length() - timeline_.grid().slack()) {
    schedule_->note_rows(judged.time_range);
    return true;
  }
  for (std::size_t row = 0; row < judged.rows; ++row) {
    if (judged.is_accepted(row)) schedule_->note_row(judged.times[row]);
  }
  return true;
}

void WindowTracker::note_rows_before_replay(const Feeds& feeds) {
  if (!schedule_ || std::ranges::none_of(plan_.outputs, &OutputPlan::empty_windows)) return;
  for (const auto& feed : feeds.all()) {
    if (feed->partition_state == PartitionState::replaying && feed->gate.newest.time != start_of_time)
      schedule_->note_row(feed->gate.newest.time);
  }
}

void WindowTracker::number_rows(const WaitingRoom::Due& rows, Packer& packer) {
  constexpr std::size_t most_packed_bytes = std::size_t{256} * 1024;
  const Selection accepted = packer.evaluator().selection();
  const Columns cells = packer.evaluate_cells(rows.stream);
  RowNumbers kept = packer.evaluator().selection();
  // In processing time, rows are numbered as they come, whatever their source.
  const std::size_t source = plan_.event_time ? plan_.streams[rows.stream].source : rows.since.turn;
  const std::int64_t* arrivals = rows.frame.back().words();
  std::size_t packed = 0;
  std::size_t next = 0;
  for (const std::size_t row : accepted) {
    std::optional<std::string_view> row_cells;
    if (!kept.empty() && kept.front() == row) {
      if (next == packed) {
        const RowNumbers some = rows_within(cells, kept, most_packed_bytes);
        packed_.pack(cells, some);
        packed = some.size();
        next = 0;
      }
      row_cells = packed_[next++];
      kept = kept.subspan(1);
    }
    sequencer_->add({rows.times[row], source, arrivals[row]}, rows.stream, row_cells);
  }
}

bool WindowTracker::advance(const Watermarks::Reading& reading, bool is_muted, Frontier& frontier, Packer& packer,
                            Work& budget) {
  const std::int64_t watermark = frontier.watermark = reading.limit.time;
  frontier.newest = reading.believed;
  if (sequencer_) {
    const bool has_caught_up = sequencer_->release(reading.limit, packer, closing_, budget);
    sequencer_->describe(frontier);
    return has_caught_up;
  }
  if (!schedule_ || watermark == start_of_time) return true;
  frontier.first_open = schedule_->close(watermark, watermark > reading.newest && watermark != end_of_time, closing_);
  // Only a correction can still need the windows that the last owner has written.
  if (is_muted && !plan_.grace) closing_.clear();
  return true;
}

void WindowTracker::add_records(Bytes& records) {
  if (counts_) counts_->close(closing_, records);
  for (const WindowRun& run : closing_) add_plain_record(records, {RecordKind::closing}, run);
}

std::optional<std::int64_t> WindowTracker::next_event(std::int64_t watermark, std::int64_t newest) const noexcept {
  const std::optional<std::int64_t> event = sequencer_  ? sequencer_->next_event()
                                            : schedule_ ? schedule_->next_close(newest)
                                                        : std::nullopt;
  // Only the shards know when their windows close, so they are told the time often.
  if (plan_.dataflow && plan_.judges_lateness) return watermark + ticks_of(clock_step, plan_.spec.time.resolution);
  if (!plan_.within || watermark > newest + timeline_.span()) return event;
  // Only the shards know when an unmatched row is due, so time is handed to them in small steps.
  return std::min(event.value_or(end_of_time), watermark + (timeline_.span() / 64) + 1);
}

void WindowTracker::save(Bytes& to) const {
  if (schedule_) schedule_->save(to);
  if (sequencer_) sequencer_->save(to);
}

void WindowTracker::restore(Saved& saved) {
  if (schedule_) schedule_->restore(saved);
  if (sequencer_) sequencer_->restore(saved);
}

}  // namespace weir
