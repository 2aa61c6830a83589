#include "operators/shard.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "state/prefetch.hpp"

namespace weir {
namespace {

/// Returns how many there were.
template <typename Take>
std::size_t for_each_row(Bytes& rows, Take take) {
  std::size_t count = 0;
  for (char *at = rows.data(), *end = at + rows.size(); at != end; ++count) {
    prefetch_further_on(at);
    const auto header = load<RowHeader>(at);
    take(header, at + sizeof header);
    at += sizeof header + header.size;
  }
  return count;
}

}  // namespace

StreamStates Shard::make_streams() {
  StreamStates streams(plan_.streams.size());
  for (std::size_t stream = 0; stream < plan_.streams.size(); ++stream) {
    const bool is_indexed = Joiner::needs_index(plan_, stream);
    if (is_indexed && !index_) index_.emplace(index_account_);
    streams.emplace_back(pool_, timeline_.span(), stream, plan_.streams.size(), is_indexed ? &*index_ : nullptr,
                         Joiner::is_eager(plan_));
  }
  return streams;
}

Shard::Shard(const Plan& plan, const Timeline& timeline, const Tables& tables, Ledger& ledger,
             std::span<const RowEncoder* const> encoders)
    : plan_(plan),
      timeline_(timeline),
      pool_(ledger),
      correction_account_(pool_),
      index_account_(pool_),
      streams_(make_streams()),
      outputs_(plan, timeline, tables, pool_, encoders),
      joined_(plan.streams.size()),
      joiner_(plan, timeline, tables, streams_, outputs_),
      scan_(plan, timeline, tables, streams_),
      corrector_(plan, timeline, streams_, outputs_, scan_, joined_, correction_account_),
      stores_rows_(plan.stores_rows()),
      sorts_rows_out_(timeline.is_regular() && !plan.within &&
                      (plan.grace || timeline.grid().slide() > timeline.grid().length())),
      late_rows_(&correction_account_) {}

void Shard::accept(ShardBatch& batch) {
  if (!batch.forwarded.empty()) outbox().append(batch.forwarded.view());
  std::size_t rows = 0;
  if (streams_.size() == 1 && outputs_.serves(as_found)) rows = pass_rows_through(batch.rows);
  if (stores_rows_ || sorts_rows_out_) rows = store_rows(batch.rows);
  rows_taken_.add(rows);
  for (const JoinTally& tally : batch.tallies) outputs_.add_counts(tally);
  partials_due_ = partials_due_ || batch.frontier.barrier != Barrier::none;
  if (!batch.closing.empty()) {
    partials_due_ = true;
    if (stores_rows_) closing_.insert(closing_.end(), batch.closing.begin(), batch.closing.end());
  }
  const bool has_moved = batch.frontier.watermark != frontier_.watermark;
  tidy_ = tidy_ && !has_moved;
  only_joins_ =
      (only_joins_ || !behind_) && !has_moved && !partials_due_ && late_rows_.empty() && batch.frontier.turn > 1;
  frontier_ = batch.frontier;
  behind_ = true;
}

std::size_t Shard::pass_rows_through(Bytes& rows) {
  std::array<StoredRow, batch_rows> some;
  std::size_t count = 0;
  const auto deliver = [&] {
    joined_.set_all(0, {some.data(), std::exchange(count, 0)});
    outputs_.deliver(joined_, {});
  };
  const std::size_t taken = for_each_row(rows, [&](RowHeader header, char* cells) {
    some[count++] = {cells, header.time};
    if (count == some.size()) deliver();
  });
  deliver();
  return taken;
}

std::size_t Shard::store_rows(Bytes& rows) {
  std::size_t taken = 0;
  std::uint64_t first_stream_rows = 0;
  if (sorts_rows_out_) {
    taken = for_each_row(rows, [&](RowHeader header, const char* cells) {
      first_stream_rows += header.stream == 0 ? 1 : 0;
      if (!sort_out(header, cells)) streams_[header.stream].rows.append(header.time, {cells, header.size});
    });
  } else {
    for (const char *at = rows.data(), *end = at + rows.size(); at != end;) {
      const std::size_t stream = load<RowHeader>(at).stream;
      PaneStore& store = streams_[stream].rows;
      const std::uint64_t before = store.rows();
      at = store.append_run(at, end);
      taken += store.rows() - before;
      first_stream_rows += stream == 0 ? store.rows() - before : 0;
    }
  }
  for (std::size_t later = 1; later < streams_.size(); ++later) {
    outputs_.join_counts()[plan_.streams[later].join].tried.add(first_stream_rows);
  }
  count_stored_rows();
  return taken;
}

/// Returns whether the row is not to be stored now.
bool Shard::sort_out(RowHeader header, const char* cells) {
  const Range windows = timeline_.grid().holding(header.time);
  const bool corrects = plan_.grace && windows.first < frontier_.first_open;
  partials_due_ = partials_due_ || corrects;
  if (windows.empty() || !stores_rows_) return true;
  if (!corrects || !outputs_.serves(all_scans)) return false;
  late_rows_.push_back({header, std::pmr::string(cells, header.size + wide_copy_bytes, &correction_account_)});
  return true;
}

void Shard::count_stored_rows() {
  for (StreamState& stream : streams_) {
    const std::uint64_t before = stream.rows_held.get();
    const std::uint64_t now = stream.rows.rows();
    if (now > before) pool_.ledger().rows().add(now - before);
    if (now < before) pool_.ledger().rows().subtract(before - now);
    stream.rows_held.set(now);
  }
}

void Shard::step(Work& budget) {
  if (behind_) {
    if (!catch_up(budget)) return;
    add_plain_record(outbox(), {RecordKind::turn_done}, frontier_);
    behind_ = false;
    if (frontier_.barrier != Barrier::none) pass_barrier();
  }
  if (tidy_ || !expire(frontier_.watermark, frontier_.needed_from, budget)) return;
  // Only now has the state of the eras that are over really gone.
  const std::int64_t era = timeline_.era(frontier_.watermark);
  if (index_ && index_->reach_era(era)) return;
  pool_.reach_era(era);
  pool_.release_surplus(budget);
  tidy_ = !pool_.has_surplus();
}

bool Shard::join_and_pad(Work& budget) {
  return joiner_.join(budget) && (frontier_.replay == Replay::running || joiner_.pad(frontier_.watermark, budget));
}

bool Shard::catch_up(Work& budget) {
  // Matches come first, so that they never wait for a window to be written.
  if (!join_and_pad(budget)) return false;
  if (outputs_.has_many_partials() && !outputs_.send_partials(budget)) return false;
  if (only_joins_) return true;
  if (!corrector_.done() && !correct(budget)) return false;

  // The cursor goes from window to window, and what it leaves behind is freed, however far the watermark has leapt.
  for (; closed_runs_ < closing_.size(); ++closed_runs_) {
    for (WindowRun& run = closing_[closed_runs_]; run.count > 0; timeline_.advance(run)) {
      if (!close_window(budget)) return false;
    }
  }
  closing_.clear();
  closed_runs_ = 0;
  if (timeline_.is_regular()) joiner_.follow_to(frontier_.watermark);
  if (!correct(budget)) return false;

  if (partials_due_ && !outputs_.send_partials(budget)) return false;
  partials_due_ = false;
  return true;
}

bool Shard::close_window(Work& budget) {
  const Window window = closing_[closed_runs_].first;
  const Delivery delivery{all_scans, window};
  if (budget <= 0 || outputs_.is_blocked()) return false;
  if (phase_ == Phase::freeing) {
    if (late_rows_.empty() && !expire(window.end - 1 + timeline_.delay(), window.start, budget)) return false;
    joiner_.follow_window(window);
    phase_ = Phase::joining;
  }
  if (phase_ == Phase::joining) {
    if (!joiner_.join(budget)) return false;
    if (outputs_.serves(all_scans)) scan_.start(window);
    phase_ = Phase::scanning;
  }
  if (phase_ == Phase::scanning) {
    while (!scan_.done()) {
      if (budget <= 0 || outputs_.is_blocked()) return false;
      scan_.fill(joined_, budget);
      outputs_.deliver(joined_, delivery);
    }
    if (!outputs_.deliver_earliest(delivery, budget)) return false;
    phase_ = Phase::sending;
  }
  if (!outputs_.send_partials(budget)) return false;
  add_record(outbox(), {.kind = RecordKind::windows_done, .number = window.number + 1}, [] {});
  phase_ = Phase::freeing;
  --budget;
  return true;
}

/// Late rows wait until every closed window has been scanned without them, and are then corrected for one by one.
bool Shard::correct(Work& budget) {
  while (join_and_pad(budget) && corrector_.correct(budget)) {
    if (late_rows_.empty() || !closing_.empty()) return true;
    const auto& [header, cells] = late_rows_.front();
    const StoredRow row = streams_[header.stream].rows.append(header.time, {cells.data(), header.size});
    corrector_.start(header.stream, row,
                     timeline_.grid().holding(row.time).within({lowest_int, frontier_.first_open - 1}));
    late_rows_.pop_front();
    count_stored_rows();
  }
  return false;
}

bool Shard::expire(std::int64_t watermark, std::int64_t needed_from, Work& budget) {
  if (!stores_rows_) return true;
  bool done = true;
  std::array<std::int64_t, limits::streams> expired_before;
  std::uint64_t rows_held = 0;
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    StreamState& stream = streams_[index];
    if (!timeline_.uses_counts()) {
      const bool only_matches = plan_.within && !outputs_.serves(all_scans);
      needed_from = only_matches ? timeline_.settled_before(index, watermark) : timeline_.needed_from(index, watermark);
      if (frontier_.replay != Replay::none) needed_from = timeline_.replay_from(index, watermark);
    }
    stream.expired_before = std::max(stream.expired_before, needed_from);
    stream.rows.drop_before(stream.expired_before, budget);
    done = done && !stream.rows.has_pane_before(stream.expired_before);
    expired_before[index] = stream.expired_before;
    rows_held += stream.rows.rows();
  }
  if (index_ && !index_->expire(std::span(expired_before).first(streams_.size()), rows_held, budget)) done = false;
  count_stored_rows();
  return done;
}

}  // namespace weir
