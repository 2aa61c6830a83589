#include "runtime/sources/tables/table_joiner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <weir/error.hpp>

#include "plan/logical/live_tables.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

std::exception_ptr changed_table_error(const Feed& feed) {
  return std::make_exception_ptr(Error(
      ErrorKind::io,
      feed.place + ": the table has changed while it was read. Run again once it is complete, or set follow = true."));
}

}  // namespace

TableJoiner::TableJoiner(const Plan& plan, TableStore& store, Account& waiting_account)
    : plan_(plan),
      store_(store),
      waiting_(plan, waiting_account),
      lookups_(plan, store.tables(), waiting_, store.account()),
      changing_(plan.streams.size()),
      changes_(plan.tables.size()),
      needs_clock_(std::ranges::any_of(plan.spec.joins, [](const JoinSpec& join) { return join.wait.has_value(); })),
      early_rows_(plan.tables.size()) {}

void TableJoiner::note_changing(std::size_t table) {
  changes_[table] = true;
  store_.reclaimer().reserve(2 * JudgedRows::most_pushed_rows);
  for (std::size_t stream = 0; stream < plan_.streams.size(); ++stream) {
    for (const LookupTally& tally : plan_.streams[stream].lookups) {
      if (plan_.nodes[tally.lookup].index == table && std::ranges::count(changing_[stream], tally.lookup) == 0)
        changing_[stream].push_back(tally.lookup);
    }
  }
}

void TableJoiner::open_lookup(std::size_t table, std::unique_ptr<LookupStore> store, TimePoint now) {
  has_lookups_ = needs_clock_ = true;
  note_changing(table);
  lookups_.open(table, std::move(store), now);
  store_.count_rows(table);
}

void TableJoiner::keep_open(std::size_t table) {
  waiting_.set_open(table, true);
  note_changing(table);
  const InputPlan& input = plan_.tables[table].input;
  if (!input.time_field) return;
  // The program that pushes a table decides which versions come before a row, unless it asks for a wait.
  if (input.origin == Origin::pushed && !plan_.spec.time.idle && !join_of_table(plan_, table).wait) return;
  if (std::ranges::count(awaited_, table) == 0) awaited_.push_back(table);
  waiting_.set_watermark(table, start_of_time);
  needs_clock_ = true;
}

void TableJoiner::add_paced(Feed& feed) {
  paced_.push_back(&feed);
  waiting_.set_paced(feed.index);
  note_changing(feed.index);
}

void TableJoiner::lend_constant_tables() {
  for (std::size_t table = 0; table < changes_.size(); ++table) {
    if (!changes_[table]) store_.tables()[table].lend_rows();
  }
}

void TableJoiner::hold(const WaitingRoom::Due& rows, Evaluator& evaluator, TimePoint now) {
  // First, because the key for another table may come from one of these.
  if (!paced_.empty()) waiting_.hold_for_paced_tables(rows, evaluator.selection());
  if (has_lookups_) lookups_.hold_unknown(rows.stream, evaluator, rows.frame, rows.times, rows.since, now);
  if (needs_clock_) waiting_.hold(rows.stream, evaluator, rows.frame, rows.times, rows.since, now);
}

std::exception_ptr TableJoiner::check(const Arrival& arrival, const JudgedRows& judged) const {
  const Feed& feed = *arrival.feed;
  const RowBatch& batch = *arrival.batch;
  if (feed.is_paced) return judged.time_range.first < feed.watermark.get() ? changed_table_error(feed) : nullptr;
  const std::int64_t passed = waiting_.passed_time(feed.index);
  if (passed == start_of_time || batch.purges() || drops_late_rows(plan_.spec, {})) return {};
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

std::exception_ptr TableJoiner::end_feed(const Feed& feed, const Feeds& feeds) {
  if (feed.is_paced && feed.gate.rows < feed.floors.rows()) return changed_table_error(feed);
  const auto is_open = [&feed](const auto& other) { return other->input == feed.input && !other->ended; };
  if (feed.reader && std::ranges::none_of(feeds.all(), is_open)) waiting_.set_open(feed.index, false);
  return {};
}

void TableJoiner::end_pushed_tables() {
  for (std::size_t table = 0; table < plan_.tables.size(); ++table) {
    if (plan_.tables[table].input.origin == Origin::pushed) waiting_.set_open(table, false);
  }
}

TimePoint TableJoiner::catch_up(const Watermarks& watermarks, const Feeds& feeds, TimePoint now) {
  TimePoint next_idle = TimePoint::max();
  for (const std::size_t table : awaited_)
    waiting_.set_watermark(table, watermarks.of_table(feeds, table, now, next_idle));
  for (Feed* feed : paced_) {
    feed->watermark.set(feed->ended ? end_of_time : feed->own_watermark(*feed->input));
    waiting_.set_watermark(feed->index, feed->watermark.get());
  }
  if (has_lookups_) lookups_.take_answers(now);
  return next_idle;
}

void TableJoiner::finish_turn() {
  if (waiting_rows() != waiting_.size()) waiting_rows_.set(waiting_.size());
  for (const std::size_t table : awaited_) early_rows_[table].set(waiting_.early_rows(table));
  for (Feed* feed : paced_) feed->is_awaited.set(waiting_.early_rows(feed->index) > 0);
  if (!has_lookups_) return;
  lookups_.ask();
  for (std::size_t table = 0; table < plan_.tables.size(); ++table) store_.count_rows(table);
}

bool TableJoiner::awaits_answers() const noexcept {
  return waiting_.first_needed_answer() != ~std::uint64_t{0} ||
         std::ranges::any_of(paced_, [](const Feed* feed) { return feed->is_awaited.get(); });
}

}  // namespace weir
