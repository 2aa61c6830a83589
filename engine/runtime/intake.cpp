#include "runtime/intake.hpp"

#include <algorithm>
#include <utility>

#include "runtime/ticks.hpp"
#include "value/limits.hpp"

namespace weir {
namespace {

std::size_t most_fields(const Plan& plan) noexcept {
  std::size_t most = 0;
  for (const StreamPlan& stream : plan.streams) most = std::max(most, stream.input.fields.size());
  for (const TablePlan& table : plan.tables) most = std::max(most, table.input.fields.size());
  return most;
}

}  // namespace

Desk::Desk(const Plan& plan, const Tables& tables, std::size_t own_shard, std::size_t shards)
    : packer(plan, tables, own_shard, shards), judged(PushRing::batch_bytes / sizeof(Value), most_fields(plan)) {}

Intake::Intake(const Plan& plan, const Timeline& timeline, Ledger& ledger, Log& log, TimePoint start)
    : plan_(plan),
      timeline_(timeline),
      pool_(ledger),
      table_account_(pool_),
      waiting_account_(pool_),
      gate_(plan, timeline, pool_, log),
      feeds_(plan.streams.size() + plan.tables.size() + limits::producers),
      watermarks_(plan, timeline, gate_, start),
      waiting_(plan, waiting_account_),
      routes_in_turn_(timeline.uses_counts()),
      needs_clock_(!plan.event_time || plan.spec.time.idle ||
                   std::ranges::any_of(plan.spec.joins, [](const JoinSpec& join) { return join.wait.has_value(); })),
      now_(TimePoint::min()),
      table_rows_(plan.tables.size()) {
  for (const TablePlan& table : plan.tables) tables_.emplace_back(table_account_, table.input.time_field.has_value());
  if (timeline.uses_counts()) {
    sequencer_.emplace(plan, timeline, waiting_account_);
  } else if (timeline.has_windows()) {
    schedule_.emplace(plan, timeline, waiting_account_);
  }
  closing_.reserve(batch_rows);
}

void Intake::load_table_rows(const Arrival& arrival, Desk& desk) {
  const std::exception_ptr error = gate_.judge(arrival, {}, desk.packer.evaluator(), desk.judged, forwarded_);
  if (error) std::rethrow_exception(error);
  change_table(arrival, desk);
}

void Intake::keep_table_open(std::size_t table) {
  waiting_.set_open(table, true);
  routes_in_turn_ = true;
}

bool Intake::take_turn(const Arrival& arrival, Desk& desk, TimePoint now, Work budget) {
  desk.judged.rows = 0;
  if (frontier_.is_last) return false;
  now_ = std::max(now_, now);
  ++frontier_.turn;
  error_ = arrival.error;
  if (arrival.batch != nullptr && !error_) take_rows(arrival, desk);
  if (arrival.calls != 0 && !error_) acknowledger_of(*arrival.feed).note_calls(arrival.calls);
  const bool is_behind = !advance(arrival, desk, budget);
  frontier_.is_last = error_ || arrival.stops || (watermark_ == end_of_time && !is_behind);
  if (!error_) add_receipts(arrival, is_behind);

  for (const WindowRun& run : closing_) add_plain_record(forwarded_, {RecordKind::closing}, run);
  for (ShardBatch* batch : desk.packer.batches()) {
    batch->frontier = frontier_;
    if (!closing_.empty()) batch->closing.assign(closing_.begin(), closing_.end());
  }
  if (!forwarded_.empty()) desk.packer.batches().front()->forwarded.append(forwarded_.view());
  closing_.clear();
  forwarded_.clear();
  if (frontier_.is_last) ended_.set(true);

  pool_.reach_era(timeline_.era(frontier_.watermark));
  if (pool_.has_surplus()) pool_.release_surplus(budget);
  return true;
}

void Intake::take_rows(const Arrival& arrival, Desk& desk) {
  Feed& feed = *arrival.feed;
  JudgedRows& judged = desk.judged;
  const std::int64_t now_ticks = plan_.event_time ? 0 : ticks_of(now_.time_since_epoch(), plan_.spec.time.resolution);
  error_ = gate_.judge(arrival, {watermark_, now_ticks}, desk.packer.evaluator(), judged, forwarded_);
  if (feed.inlet) acknowledger_of(feed).note_rows(*arrival.batch, judged, !feed.is_table);
  if (feed.is_table) return change_table(arrival, desk);

  if (schedule_ && !schedule_->covers(judged.time_range)) {
    for (std::size_t row = 0; row < judged.rows; ++row) {
      if (judged.all_accepted || judged.accepted[row] != 0) schedule_->note_row(judged.times[row]);
    }
  }
  for (std::size_t first = 0; routes_in_turn_ && first < judged.rows; first += batch_rows) {
    const Columns frame = judged.begin(desk.packer.evaluator(), arrival, first, true);
    pass_on(feed.index, frame, judged.times.data() + first, {now_, watermark_}, desk.packer);
  }
}

void Intake::route(const Arrival& arrival, Desk& desk) const {
  if (routes_in_turn_ || desk.judged.rows == 0 || arrival.feed->is_table) return;
  for (std::size_t first = 0; first < desk.judged.rows; first += batch_rows) {
    desk.judged.begin(desk.packer.evaluator(), arrival, first, plan_.keeps_arrival);
    desk.packer.pack(arrival.feed->index);
    desk.packer.route_packed(arrival.feed->index, desk.judged.times.data() + first);
  }
}

/// The packer's evaluator has begun on `frame`.
void Intake::pass_on(std::size_t stream, Columns frame, const std::int64_t* times, WaitingRoom::Since since,
                     Packer& packer) {
  const Selection& selection = packer.evaluator().selection();
  if (needs_clock_) waiting_.hold_misses(stream, packer.evaluator(), frame, times, since, now_);
  if (!sequencer_) {
    packer.pack(stream);
    return packer.route_packed(stream, times);
  }
  const Selection accepted = selection;
  const PackedRows& packed = packer.pack(stream);
  std::size_t next = 0;
  for (const std::size_t row : accepted) {
    const bool passed = next < selection.size && selection.rows[next] == row;
    // In processing time, rows are numbered as they come, whatever their source.
    const RowOrder order =
        plan_.event_time ? RowOrder{times[row], plan_.streams[stream].source, frame.back()[row].raw_bits()}
                         : RowOrder{times[row], static_cast<std::size_t>(frontier_.turn), frame.back()[row].raw_bits()};
    sequencer_->add(order, stream, passed ? std::optional(packed[next++]) : std::nullopt);
  }
}

void Intake::change_table(const Arrival& arrival, Desk& desk) {
  const TablePlan& plan = plan_.tables[arrival.feed->index];
  Table& table = tables_[arrival.feed->index];
  Evaluator& evaluator = desk.packer.evaluator();
  const Selection& selection = evaluator.selection();
  const std::int64_t horizon = watermark_ - timeline_.span() - plan_.grace.value_or(0);
  for (std::size_t first = 0; first < desk.judged.rows; first += batch_rows) {
    desk.judged.begin(evaluator, arrival, first, false);
    table_keys_.pack(evaluator.evaluate(plan.key), selection);

    if (!arrival.erases) table_cells_.pack(evaluator.evaluate(plan.cells), selection);
    for (std::size_t i = 0; i < selection.size; ++i) {
      table_keys_.prefetch_ahead(table.keys(), i);
      if (arrival.erases) {
        table.erase(table_keys_.key(i), table_keys_.hash(i));
      } else if (!has_null_cell(table_keys_.key(i))) {
        table.upsert(table_keys_.key(i), table_keys_.hash(i), table_cells_[i],
                     desk.judged.times[first + selection.rows[i]], horizon);
        if (!waiting_.empty()) waiting_.wake(table_keys_.hash(i));
      }
    }
  }
  table_rows_[arrival.feed->index].set(table.keys().size());
}

/// Lets waiting rows through and moves the frontier. Returns whether no more is due.
bool Intake::advance(const Arrival& arrival, Desk& desk, Work& budget) {
  Feed* feed = arrival.feed;
  if (feed != nullptr) {
    feed->ended = arrival.ends;
    feed->gate.promised = std::max(feed->gate.promised, arrival.promise);
    if (feed->is_table && feed->ended && feed->reader) waiting_.set_open(feed->index, false);
  }
  for (std::size_t table = 0; arrival.finishes && table < plan_.tables.size(); ++table) {
    if (plan_.tables[table].input.file.path.empty()) waiting_.set_open(table, false);
  }
  finishes_ = finishes_ || arrival.finishes;
  for (; budget > 0 && !waiting_.empty(); budget -= 8) {
    const std::optional<WaitingRoom::Due> due = waiting_.take_due(now_);
    if (!due) break;
    desk.packer.evaluator().begin(due->frame, 1);
    pass_on(due->stream, due->frame, &due->time, due->since, desk.packer);
  }

  promise_ = std::max(promise_, feed == nullptr ? arrival.promise : start_of_time);
  Watermarks::Reading reading =
      watermarks_.read(feeds_, feed != nullptr && !feed->is_table ? feed : nullptr, now_, promise_, finishes_);
  if (waiting_.held_watermark() <= reading.limit.time && !waiting_.empty())
    reading.limit = {waiting_.held_watermark(), 0, -1};
  watermark_ = reading.limit.time;
  if (watermark_ != end_of_time) shown_watermark_.set(watermark_);

  bool caught_up = waiting_.next_due() > now_ || waiting_.empty();
  frontier_.watermark = watermark_;
  if (sequencer_) {
    if (error_) budget = unlimited_work;
    caught_up = sequencer_->release(reading.limit, desk.packer, closing_, budget) && caught_up;
    sequencer_->describe(frontier_);
  } else if (schedule_ && watermark_ != start_of_time) {
    frontier_.first_open =
        schedule_->close(watermark_, watermark_ > reading.newest && watermark_ != end_of_time, closing_);
  }
  plan_next_turn(reading, !caught_up);
  return caught_up;
}

void Intake::plan_next_turn(const Watermarks::Reading& reading, bool is_behind) {
  TimePoint next = is_behind ? TimePoint::min() : std::min(reading.next_idle, waiting_.next_due());
  if (reading.follows_clock && waiting_.empty()) {
    std::optional<std::int64_t> event = sequencer_  ? sequencer_->next_event()
                                        : schedule_ ? schedule_->next_close(reading.newest)
                                                    : std::nullopt;
    if (plan_.within && watermark_ <= reading.newest + timeline_.span()) {
      // Only the shards know when an unmatched row is due, so time is handed to them in small steps.
      event = std::min(event.value_or(end_of_time), watermark_ + (timeline_.span() / 64) + 1);
    }
    if (event) {
      const Duration wait =
          std::min<Duration>(duration_of(*event - watermark_, plan_.spec.time.resolution), std::chrono::days(3650));
      next = std::min(next, now_ + wait);
    }
  }
  // Stored only when they change: every idle worker reads them.
  if (next != next_turn_.get()) next_turn_.set(next);
  if (reading.pause_above != pause_above_.get()) pause_above_.set(reading.pause_above);
}

Acknowledger& Intake::acknowledger_of(const Feed& feed) {
  for (const auto& acknowledger : acknowledgers_) {
    if (&acknowledger->feed() == &feed) return *acknowledger;
  }
  return *acknowledgers_.emplace_back(std::make_unique<Acknowledger>(*feed.inlet, plan_, timeline_, waiting_account_));
}

void Intake::add_receipts(const Arrival& arrival, bool is_behind) {
  const Record record{.kind = RecordKind::receipt, .number = static_cast<std::int64_t>(frontier_.turn)};
  for (const auto& acknowledger : acknowledgers_) {
    const Feed& feed = acknowledger->feed();
    std::int64_t needed_from = end_of_time;
    std::uint64_t most = ~std::uint64_t{0};
    if (!feed.is_table) {
      needed_from =
          sequencer_ ? sequencer_->oldest_needed_time(watermark_) : timeline_.needed_from(feed.index, watermark_);
      if (const auto waiting = waiting_.first_arrival(feed.index, feed.arrival(0))) most = *waiting - feed.arrival(1);
    }
    if (const auto receipt = acknowledger->receipt(needed_from, most)) add_plain_record(forwarded_, record, *receipt);
  }
  flush_ = std::max(flush_, arrival.flush);
  if (flush_ != 0 && !is_behind) add_plain_record(forwarded_, record, Receipt{nullptr, std::exchange(flush_, 0)});
}

}  // namespace weir
