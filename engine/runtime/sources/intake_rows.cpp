#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <weir/error.hpp>

#include "runtime/sources/intake.hpp"
#include "types/ticks.hpp"

// What a turn does with rows: those of streams go to the shards, and those of tables into their table.

namespace weir {

Gate::Conditions Intake::conditions() const noexcept {
  const std::int64_t now = plan_.event_time ? 0 : ticks_of(now_.time_since_epoch(), plan_.spec.time.resolution);
  return {handover_.is_replaying() ? start_of_time : watermark_, now, handover_.is_replaying()};
}

bool Intake::has_dedup_answers(Arrival& arrival, Desk& desk, TimePoint now) {
  if (frontier_.is_last || arrival.error) return true;
  if (!std::exchange(arrival.has_asked, true)) {
    now_ = std::max(now_, now);
    if (!gate_.ask_store(arrival, conditions(), desk.packer.evaluator(), desk.judged)) return true;
  }
  return arrival.feed->dedup_store->has_answered();
}

std::int64_t Intake::judge(const Arrival& arrival, Desk& desk) {
  Feed& feed = *arrival.feed;
  const FilePart& part = arrival.batch->part;
  const NewestTime newest = (part.file != nullptr ? part.file->gate : feed.gate).newest;
  const Gate::Conditions now =
      feed.is_table ? Gate::Conditions{.now = conditions().now, .is_replay = feed.is_paced} : conditions();
  error_ = gate_.judge(arrival, now, desk.packer.evaluator(), desk.judged, forwarded_);
  if (probe_ && !now.is_replay) probe_->sample(arrival, desk.judged, newest);
  if (tracer_ && !now.is_replay) {
    tracer_->trace(arrival, desk.judged, desk.packer.shards(), forwarded_);
  }
  if (feed.is_file_set) feed.gate.promised = part.watermark;
  if (part.file == nullptr) return feed.gate.newest.time;
  const std::int64_t newest_time = part.file->gate.newest.time;
  part.file->watermark.set(part.file->own_watermark(*feed.input));
  // From here on, its set may close the file or forget it.
  --part.file->chunks_under_way;
  return newest_time;
}

void Intake::load_table_rows(const Arrival& arrival, Desk& desk, bool keys_only) {
  judge(arrival, desk);
  if (error_) std::rethrow_exception(error_);
  change_table(arrival, desk, keys_only);
}

bool Intake::take_rows(const Arrival& arrival, Desk& desk) {
  Feed& feed = *arrival.feed;
  JudgedRows& judged = desk.judged;
  const NewestTime newest = feed.gate.newest;
  const std::int64_t newest_time = judge(arrival, desk);
  if (feed.inlet || feed.acknowledger != nullptr) receipts_.of(feed).note_rows(*arrival.batch, judged);
  if (feed.is_table) {
    if (feed.is_paced && judged.time_range.first < feed.watermark.get()) error_ = changed_table_error(feed);
    if (!error_ && !feed.is_paced) error_ = error_for_late_version(arrival, judged);
    change_table(arrival, desk);
    return false;
  }

  if (feed.topic_partition != nullptr && !error_)
    error_ = partitioning_.check(arrival, feeds_, judged, desk.packer.evaluator());
  feed.rows_ahead += judged.rows;
  if (!paced_feeds_.empty() && judged.rows > 0) {
    // The first row's time, unless that is a jump. The watermark may not have come further, and holds the versions.
    feed.reached.set(std::min(judged.times[0], newest_time));
  }

  const bool has_new_windows = schedule_ && !schedule_->covers(judged.time_range);
  for (std::size_t row = 0; has_new_windows && row < judged.rows; ++row) {
    if (judged.is_accepted(row)) schedule_->note_row(judged.times[row]);
  }
  if (handover_.is_replaying()) judged.spend_before(timeline_.replay_from(feed.index, watermark_));
  if (window_counts_) window_counts_->count(feed.index, judged);
  for (std::size_t first = 0; routes_in_turn_ && first < judged.rows; first += batch_rows) {
    const Columns frame = judged.begin(desk.packer.evaluator(), arrival, first, true);
    pass_on({.stream = feed.index,
             .frame = frame,
             .times = judged.times.data() + first,
             .since = {now_, watermark_, frontier_.turn}},
            desk.packer);
  }
  return feed.gate.newest == newest && !has_new_windows;
}

bool Intake::route(const Arrival& arrival, Desk& desk) const {
  const bool has_rows = !routes_in_turn_ && desk.judged.rows > 0 && !arrival.feed->is_table;
  for (std::size_t& first = desk.rows_routed; desk.packer.route(Parcel::full_bytes); first += batch_rows) {
    if (!has_rows || first >= desk.judged.rows) {
      desk.packer.finish_turn();
      return true;
    }
    desk.judged.begin(desk.packer.evaluator(), arrival, first, plan_.keeps_arrival || plan_.reads_arrival);
    desk.packer.begin(arrival.feed->index, desk.judged.times.data() + first);
  }
  return false;
}

/// The packer's evaluator has begun on the rows' frame.
void Intake::pass_on(const WaitingRoom::Due& rows, Packer& packer) {
  const std::int64_t* times = rows.times;
  const std::size_t stream = rows.stream;
  const Selection& selection = packer.evaluator().selection();
  if (!paced_feeds_.empty()) waiting_.hold_for_paced_tables(rows, packer.evaluator().selection());
  if (has_lookups_) lookups_.hold_unknown(stream, packer.evaluator(), rows.frame, times, rows.since, now_);
  if (needs_clock_) waiting_.hold(stream, packer.evaluator(), rows.frame, times, rows.since, now_);
  if (!sequencer_) {
    packer.begin(stream, times);
    packer.route();
    return;
  }
  const Selection accepted = selection;
  const PackedRows& packed = packer.pack(stream);
  // In processing time, rows are numbered as they come, whatever their source.
  const std::size_t source = plan_.event_time ? plan_.streams[stream].source : rows.since.turn;
  std::size_t next = 0;
  for (const std::size_t row : accepted) {
    const bool passed = next < selection.size && selection.rows[next] == row;
    sequencer_->add({times[row], source, rows.frame.back()[row].raw_bits()}, stream,
                    passed ? std::optional(packed[next++]) : std::nullopt);
  }
}

void Intake::let_waiting_rows_through(Packer& packer, Work& budget) {
  if (has_lookups_) lookups_.take_answers(now_);
  while (budget > 0 && !waiting_.empty()) {
    const std::optional<WaitingRoom::Due> due = waiting_.take_due(now_);
    if (!due) break;
    packer.evaluator().begin(due->frame, due->rows);
    pass_on(*due, packer);
    budget -= 4 + (4 * static_cast<Work>(due->rows));
    is_changed_ = true;
  }
  waiting_rows_.set(waiting_.size());
  for (const std::size_t table : awaited_tables_) early_rows_[table].set(waiting_.early_rows(table));
  if (!has_lookups_) return;
  lookups_.ask();
  for (std::size_t table = 0; table < tables_.size(); ++table) table_rows_[table].set(tables_[table].keys().size());
}

/// With no lag stated, a version may not come after a row that should have had it.
std::exception_ptr Intake::error_for_late_version(const Arrival& arrival, const JudgedRows& judged) const {
  const Feed& feed = *arrival.feed;
  const RowBatch& batch = *arrival.batch;
  const std::int64_t passed = waiting_.passed_time(feed.index);
  if (passed == start_of_time || arrival.erases || drops_late_rows(plan_.spec, {})) return {};
  for (std::size_t row = 0; row < judged.rows; ++row) {
    if (!judged.is_accepted(row) || judged.times[row] > passed) continue;
    const TimeUnit unit = feed.input->resolution;
    return std::make_exception_ptr(
        Error(ErrorKind::data,
              fmt::format(
                  "{}:{}: this version, of {}, is out of order, and a row of {} has been joined without it. No lag is "
                  "stated. Set [time] lag to how far out of order the table's rows may come.",
                  feed.place_of(batch), batch.first_line + batch.lines[row], time_text(judged.times[row], unit),
                  time_text(passed, unit))));
  }
  return {};
}

std::exception_ptr Intake::changed_table_error(const Feed& feed) {
  return std::make_exception_ptr(
      Error(ErrorKind::io, fmt::format("{}: the table has changed while it was read. Run again once it is complete, or "
                                       "set follow = true.",
                                       feed.place)));
}

void Intake::change_table(const Arrival& arrival, Desk& desk, bool keys_only) {
  const TablePlan& plan = plan_.tables[arrival.feed->index];
  Table& table = tables_[arrival.feed->index];
  Evaluator& evaluator = desk.packer.evaluator();
  const Selection& selection = evaluator.selection();
  // At the start all versions are kept: the rows of a checkpoint or a replay can lie any way back.
  const bool looks_back = !arrival.feed->is_paced || accepts_old_rows_;
  if (frontier_.turn != 0)
    table.set_horizon(watermark_ - (looks_back ? timeline_.span() + plan_.grace.value_or(0) : 0));
  // In a followed set, the version that came last wins.
  const std::uint64_t file = arrival.feed->is_live ? 0 : arrival.batch->part.file_number;
  for (std::size_t first = 0; first < desk.judged.rows; first += batch_rows) {
    desk.judged.begin(evaluator, arrival, first, false);
    table_keys_.pack(evaluator.evaluate(plan.key), selection);

    if (!arrival.erases) table_cells_.pack(evaluator.evaluate(plan.cells), selection);
    for (std::size_t i = 0; i < selection.size; ++i) {
      table_keys_.prefetch_ahead(table.keys(), i);
      const RowChange change = arrival.batch->change_of(first + selection.rows[i]);
      const Table::Stamp stamp{desk.judged.times[first + selection.rows[i]], file};
      if (keys_only) {
        if (change != RowChange::erase_all && !has_null_cell(table_keys_.key(i)))
          table.add_key(table_keys_.key(i), table_keys_.hash(i));
      } else if (arrival.erases) {
        table.erase(table_keys_.key(i), table_keys_.hash(i));
      } else if (change == RowChange::erase) {
        table.erase_from(table_keys_.key(i), table_keys_.hash(i), stamp);
      } else if (change == RowChange::erase_all) {
        table.erase_all_from(stamp);
      } else if (!has_null_cell(table_keys_.key(i))) {
        table.upsert(table_keys_.key(i), table_keys_.hash(i), table_cells_[i], stamp);
        if (!waiting_.empty()) waiting_.wake(table_keys_.hash(i));
      }
    }
  }
  table_rows_[arrival.feed->index].set(table.keys().size());
}

}  // namespace weir
