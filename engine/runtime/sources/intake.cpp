#include "runtime/sources/intake.hpp"

#include <algorithm>
#include <utility>

#include "plan/logical/live_tables.hpp"
#include "plan/physical/physical_plan.hpp"
#include "types/limits.hpp"
#include "types/ticks.hpp"

// The course of a turn. What it does with rows is in intake_rows.cpp.

namespace weir {
namespace {

constexpr Duration commit_interval = std::chrono::milliseconds(500);

std::size_t most_fields(const Plan& plan) noexcept {
  std::size_t most = 0;
  for (const StreamPlan& stream : plan.streams) most = std::max(most, stream.input.fields.size());
  for (const TablePlan& table : plan.tables) most = std::max(most, table.input.fields.size());
  return most;
}

/// Empty windows are written from the first row's on, and that row may lie before all that are replayed.
void note_rows_before_replay(const Plan& plan, const Feeds& feeds, WindowSchedule& schedule) {
  if (std::ranges::none_of(plan.outputs, &OutputPlan::empty_windows)) return;
  for (const auto& feed : feeds.all()) {
    if (feed->standing == Standing::replaying && feed->gate.newest.time != start_of_time)
      schedule.note_row(feed->gate.newest.time);
  }
}

}  // namespace

Desk::Desk(const Plan& plan, const Tables& tables, std::size_t own_shard, std::size_t shards)
    : packer(plan, tables, own_shard, shards), judged(PushRing::batch_bytes / sizeof(Value), most_fields(plan)) {}

Intake::Intake(const Plan& plan, const Timeline& timeline, const Options& options, Ledger& ledger, Log& log,
               Requests& requests)
    : plan_(plan),
      timeline_(timeline),
      requests_(requests),
      pool_(ledger),
      table_account_(pool_),
      waiting_account_(pool_),
      gate_(plan, timeline, pool_, log),
      feeds_(plan.streams.size() + (2 * plan.tables.size()) + limits::producers + limits::partitions),
      watermarks_(plan, timeline, options.clock()),
      waiting_(plan, waiting_account_),
      lookups_(plan, tables_, waiting_, table_account_),
      receipts_(plan, timeline, waiting_, waiting_account_),
      handover_(plan, timeline, feeds_),
      partitioning_(plan),
      routes_in_turn_(timeline.uses_counts()),
      reads_only_files_(
          !names_live_stream(plan) &&
          std::ranges::all_of(plan.tables, [](const TablePlan& table) { return table.input.origin == Origin::file; })),
      needs_clock_(!plan.event_time || plan.spec.time.idle ||
                   std::ranges::any_of(plan.spec.joins, [](const JoinSpec& join) { return join.wait.has_value(); })),
      now_(TimePoint::min()),
      table_rows_(plan.tables.size()),
      early_rows_(plan.tables.size()) {
  for (const TablePlan& table : plan.tables) tables_.emplace_back(table_account_, table.input.time_field.has_value());
  start_windows();
  closing_.reserve(batch_rows);
  if (options.measure) probe_ = std::make_unique<Probe>(plan, tables_);
  if (options.trace_key) tracer_ = std::make_unique<Tracer>(plan, timeline, tables_, *options.trace_key);
  if (schedule_ && log.is_on(LogLevel::debug)) window_counts_.emplace(plan, timeline);
}

void Intake::start_windows() {
  if (timeline_.uses_counts()) {
    sequencer_.emplace(plan_, timeline_, waiting_account_);
  } else if (timeline_.has_windows()) {
    schedule_.emplace(plan_, timeline_, waiting_account_);
  }
}

Feed& Intake::add_feed(std::unique_ptr<Feed> feed) {
  if (feed->topic_partition != nullptr && !feed->is_table) {
    has_topics_ = needs_clock_ = true;
    handover_.await_assignment();
    feed->standing = Standing::elsewhere;
    receipts_.of(*feed);
  }
  if (feed->is_paced) {
    routes_in_turn_ = true;
    paced_feeds_.push_back(feed.get());
    waiting_.set_paced(feed->index);
  }
  reads_only_files_ = reads_only_files_ && !feed->is_live;
  return feeds_.add(std::move(feed));
}

void Intake::open_lookup(std::size_t table, std::unique_ptr<LookupStore> store, TimePoint now) {
  has_lookups_ = routes_in_turn_ = needs_clock_ = true;
  lookups_.open(table, std::move(store), now);
  table_rows_[table].set(tables_[table].keys().size());
}

void Intake::keep_table_open(std::size_t table) {
  waiting_.set_open(table, true);
  routes_in_turn_ = true;
  const InputPlan& input = plan_.tables[table].input;
  if (!input.time_field) return;
  // The program that pushes a table decides which versions come before a row, unless it asks for a wait.
  if (input.origin == Origin::pushed && !plan_.spec.time.idle && !join_of_table(plan_, table).wait) return;
  if (std::ranges::count(awaited_tables_, table) == 0) awaited_tables_.push_back(table);
  waiting_.set_watermark(table, start_of_time);
  needs_clock_ = true;
}

bool Intake::take_turn(const Arrival& arrival, Desk& desk, TimePoint now, Work budget) {
  desk.judged.rows = desk.rows_routed = 0;
  if (frontier_.is_last) return false;
  now_ = std::max(now_, now);
  ++frontier_.turn;
  error_ = arrival.error;
  frontier_.barrier = arrival.step == HandoverStep::none ? Barrier::none : handover_.take(arrival.step);
  const bool moves_nothing = arrival.batch != nullptr && !error_ && take_rows(arrival, desk);
  if (arrival.calls != 0 && !error_) receipts_.of(*arrival.feed).note_calls(arrival.calls);
  if (moves_nothing && can_stand_still(arrival)) {
    receipts_.add_for_producer(*arrival.feed->acknowledger, progress(), frontier_.turn, forwarded_);
    send_frontier(desk);
    return true;
  }
  const bool is_behind = frontier_.barrier == Barrier::reset || !advance(arrival, desk, budget);
  is_finished_ = !error_ && watermark_ == end_of_time && !is_behind;
  // Rows that wait for a store have been accepted, so a stop lets them through, unless a checkpoint keeps them.
  is_stopping_ = is_stopping_ || arrival.stops;
  if (is_stopping_) next_turn_.set(TimePoint::min());
  frontier_.is_last = error_ || is_finished_ || (is_stopping_ && (takes_checkpoints_ || !awaits_answers()));
  if (!error_) add_receipts(arrival, is_behind);
  frontier_.may_defer =
      reads_only_files_ && arrival.batch != nullptr && !frontier_.is_last && frontier_.barrier == Barrier::none;
  send_frontier(desk);

  if (frontier_.barrier == Barrier::reset) drop_state();
  if (frontier_.is_last) ended_.set(true);
  if (has_topics_) turns_taken_.store(frontier_.turn, std::memory_order_release);
  pool_.reach_era(timeline_.era(frontier_.watermark));
  if (pool_.has_surplus()) pool_.release_surplus(budget);
  return true;
}

bool Intake::awaits_answers() const noexcept {
  return waiting_.first_needed_answer() != ~std::uint64_t{0} ||
         std::ranges::any_of(paced_feeds_, [](const Feed* table) { return table->is_awaited.get(); });
}

/// A row that is pushed alone has a turn to itself. Most such turns need not look at any other feed.
bool Intake::can_stand_still(const Arrival& arrival) const noexcept {
  return arrival.feed->inlet && !error_ && !needs_clock_ && !sequencer_ && !probe_ && flush_ == 0 &&
         feeds_read_ == feeds_.all().size();
}

void Intake::note_end(const Arrival& arrival) {
  const auto close_if_ended = [this](std::size_t table) {
    const auto is_open = [&](const auto& feed) { return feed->is_table && feed->index == table && !feed->ended; };
    if (std::ranges::none_of(feeds_.all(), is_open)) waiting_.set_open(table, false);
  };
  if (Feed* feed = arrival.feed) {
    feed->ended = arrival.ends;
    if (feed->is_paced && feed->ended && feed->gate.rows < feed->floors.rows()) error_ = changed_table_error(*feed);
    feed->gate.promised = std::max(feed->gate.promised, arrival.promise);
    if (feed->is_table && feed->ended && feed->reader) close_if_ended(feed->index);
  }
  for (std::size_t table = 0; arrival.finishes && table < plan_.tables.size(); ++table) {
    if (plan_.tables[table].input.origin == Origin::pushed) waiting_.set_open(table, false);
  }
  finishes_ = finishes_ || arrival.finishes;
}

/// Lets waiting rows through and moves the frontier. Returns whether no more is due.
bool Intake::advance(const Arrival& arrival, Desk& desk, Work& budget) {
  note_end(arrival);
  Feed* feed = arrival.feed;
  if (feed != nullptr && feed->is_table) feed->last_heard = now_;
  TimePoint next_idle = TimePoint::max();
  for (const std::size_t table : awaited_tables_) {
    waiting_.set_watermark(table, watermarks_.of_table(feeds_, table, now_, next_idle));
  }
  for (Feed* table : paced_feeds_) {
    table->watermark.set(table->ended ? end_of_time : table->own_watermark(*table->input));
    waiting_.set_watermark(table->index, table->watermark.get());
  }
  if (needs_clock_ || !waiting_.empty()) let_waiting_rows_through(desk.packer, budget);
  for (Feed* table : paced_feeds_) table->is_awaited.set(waiting_.early_rows(table->index) > 0);

  promise_ = std::max(promise_, feed == nullptr ? arrival.promise : start_of_time);
  feeds_read_ = feeds_.all().size();
  const bool is_step = arrival.step != HandoverStep::none;
  Watermarks::Reading reading =
      watermarks_.read(feeds_, {feed != nullptr && !feed->is_table ? feed : nullptr, now_, promise_, finishes_,
                                is_step ? Range{watermark_, watermark_} : handover_.room(watermark_),
                                waiting_.early_rows() >= plan_.spec.engine.max_pending});
  reading.next_idle = std::min(reading.next_idle, next_idle);
  if (!waiting_.empty() && waiting_.held_watermark() <= reading.limit.time) {
    reading.limit = {std::max(watermark_, waiting_.held_watermark()), 0, -1};
  }
  is_changed_ = is_changed_ || feed != nullptr || reading.limit.time != watermark_;
  watermark_ = reading.limit.time;
  if (watermark_ != end_of_time) shown_watermark_.set(watermark_);
  handover_.note_watermark(watermark_);

  bool caught_up = !is_step && (waiting_.empty() || waiting_.next_due() > now_);
  frontier_.watermark = watermark_;
  frontier_.replay = frontier_.barrier == Barrier::none ? handover_.replay() : Replay::pending;
  if (sequencer_) {
    if (error_) budget = unlimited_work;
    caught_up = sequencer_->release(reading.limit, desk.packer, closing_, budget) && caught_up;
    sequencer_->describe(frontier_);
  } else if (schedule_ && watermark_ != start_of_time) {
    const bool was_muted = handover_.is_replaying() || arrival.step == HandoverStep::end_replay;
    frontier_.first_open =
        schedule_->close(watermark_, watermark_ > reading.newest && watermark_ != end_of_time, closing_);
    // Only a correction can still need the windows that the last owner has written.
    if (was_muted && !plan_.grace) closing_.clear();
    if (arrival.step == HandoverStep::begin_replay) note_rows_before_replay(plan_, feeds_, *schedule_);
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
  if (has_topics_ && !takes_checkpoints_ && is_changed_ && !handover_.is_absent()) next = std::min(next, next_commit_);
  // Stored only when they change: every idle worker reads them.
  if (next != next_turn_.get()) next_turn_.set(next);
  if (reading.pause_above != pause_above_.get()) pause_above_.set(reading.pause_above);
}

Receipts::Progress Intake::progress() const noexcept {
  return {watermark_, shown_watermark_.get(),
          sequencer_ ? std::optional(sequencer_->oldest_needed_time(watermark_)) : std::nullopt};
}

void Intake::add_receipts(const Arrival& arrival, bool is_behind) {
  const auto turn = static_cast<std::int64_t>(frontier_.turn);
  receipts_.add_for_producers(progress(), frontier_.turn, forwarded_);
  flush_ = std::max(flush_, arrival.flush);
  if (flush_ != 0 && !is_behind && !awaits_answers()) {
    add_plain_record(forwarded_, {.kind = RecordKind::receipt, .number = turn},
                     Receipt{nullptr, std::exchange(flush_, 0)});
  }
  if (arrival.batch != nullptr && arrival.read_at != Duration()) {
    add_plain_record(forwarded_, {.kind = RecordKind::read_at, .number = turn}, arrival.read_at);
  }

  const bool releases = arrival.step == HandoverStep::revoke;
  const bool is_plain_turn = arrival.step == HandoverStep::none && !handover_.is_absent();
  const bool is_commit_due =
      has_topics_ && !takes_checkpoints_ && (frontier_.is_last || (is_changed_ && now_ >= next_commit_));
  if (releases || (is_plain_turn && is_commit_due)) add_commits(releases);
  if (!takes_checkpoints_ || !is_plain_turn || !handover_.is_settled()) return;
  if (frontier_.is_last || (is_changed_ && requests_.checkpoint && requests_.checkpoint.exchange(false))) {
    frontier_.barrier = Barrier::save;
    save();
    is_changed_ = false;
  }
}

void Intake::add_commits(bool releases) {
  add_record(forwarded_, {RecordKind::commits, releases ? 1U : 0U, static_cast<std::int64_t>(frontier_.turn)}, [&] {
    for (const Commit& commit : receipts_.commits(progress(), handover_.can_replay())) forwarded_.append_plain(commit);
  });
  is_changed_ = false;
  next_commit_ = now_ + commit_interval;
}

void Intake::send_frontier(Desk& desk) {
  if (window_counts_) window_counts_->close(closing_, forwarded_);
  for (const WindowRun& run : closing_) add_plain_record(forwarded_, {RecordKind::closing}, run);
  desk.packer.end_turn(frontier_, closing_, forwarded_.view());
  closing_.clear();
  forwarded_.clear();
}

void Intake::drop_state() {
  waiting_.clear();
  waiting_rows_.set(0);
  start_windows();
  if (window_counts_) window_counts_->clear();
  watermarks_.rewind();
  watermark_ = start_of_time;
  frontier_ = {.turn = frontier_.turn};
  next_turn_.set(TimePoint::min());
}

}  // namespace weir
