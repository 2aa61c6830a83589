#include "runtime/sources/gate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weir/error.hpp>
#include <weir/pipeline.hpp>

#include "runtime/sinks/asides.hpp"
#include "types/limits.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

constexpr unsigned far_ahead_rows_that_prove_a_gap = 100;
constexpr unsigned far_behind_rows_that_stop_a_run = 1000;

RowRun& run_of(const Arrival& arrival) noexcept {
  return arrival.batch->part.file != nullptr ? *arrival.batch->part.file : *arrival.feed;
}

/// The first three, then the 10th, the 100th and so on.
bool is_worth_logging(std::uint64_t count) noexcept {
  return count <= 3 || std::ranges::binary_search(powers_of_ten, static_cast<std::int64_t>(count));
}

}  // namespace

/// The judging of one batch.
class Gate::Sitting {
 public:
  /// With no `asides` it is a rehearsal, which gathers the questions for a dedup store.
  Sitting(Gate& gate, const Arrival& arrival, Conditions conditions, JudgedRows& judged, Bytes* asides)
      : gate_(gate),
        plan_(gate.plan_),
        arrival_(arrival),
        batch_(*arrival.batch),
        feed_(*arrival.feed),
        run_(run_of(arrival)),
        state_(run_.gate),
        stream_(feed_.is_table ? nullptr : &plan_.streams[feed_.index]),
        is_quiet_(asides == nullptr || conditions.is_replay),
        counts_(is_quiet_ ? gate.uncounted_ : gate.counts_[(feed_.is_table ? plan_.streams.size() : 0) + feed_.index]),
        conditions_(conditions),
        judged_(judged),
        asides_(asides),
        time_values_(feed_.input->time_field && !arrival.erases ? batch_.columns[*feed_.input->time_field].view()
                                                                : Column{}) {}

  std::exception_ptr run(Evaluator& evaluator) {
    if (judged_.times.size() < batch_.rows) {
      judged_.times.resize(batch_.rows);
      judged_.verdicts.resize(batch_.rows);
    }
    judged_.rows = batch_.rows;
    judged_.all_accepted = true;
    counts_.bytes_read.add(batch_.input_bytes);
    if (!accept_all()) judge_each(evaluator);
    state_.rows += batch_.rows + batch_.bad_rows.size();
    if (stream_ == nullptr) return error_;

    counts_.newest.set(std::max(counts_.newest.get(), state_.newest.time));
    counts_.oldest.set(std::min(counts_.oldest.get(), judged_.time_range.first));
    return error_;
  }

 private:
  [[nodiscard]] std::uint64_t line_of(std::size_t row) const noexcept { return batch_.first_line + batch_.lines[row]; }
  [[nodiscard]] bool has_times() const noexcept { return time_values_.type.type != Type::null; }
  [[nodiscard]] bool logs(LogLevel level) const noexcept { return !is_quiet_ && gate_.log_.is_on(level); }
  [[nodiscard]] TimeUnit unit() const noexcept { return feed_.input->resolution; }
  [[nodiscard]] std::string span_text(Int128 ticks) const {
    return format_duration(duration_of(static_cast<std::int64_t>(std::min<Int128>(ticks, highest_int)), unit()));
  }

  /// Most batches have nothing to set aside. This finds that out without a branch for each row.
  bool accept_all() {
    if (stream_ == nullptr || !has_times() || !stream_->dedup_key.empty() || plan_.max_ahead) return false;
    if (!batch_.bad_rows.empty() || batch_.rows == 0) return false;
    const bool has_lag = plan_.judges_lateness && !run_.floors.are_exact;
    const auto lag = has_lag ? static_cast<std::uint64_t>(feed_.input->lag) : ~std::uint64_t{0};
    std::int64_t* times = judged_.times.data();
    std::int64_t newest = state_.newest.time;
    std::int64_t oldest = end_of_time;
    std::uint64_t longest_delay = 0;
    const std::span values(time_values_.words(), batch_.rows);
    for (std::int64_t* to = times; const std::int64_t time : values) {
      *to++ = time;
      newest = std::max(newest, time);
      oldest = std::min(oldest, time);
      longest_delay = std::max(longest_delay, static_cast<std::uint64_t>(newest) - static_cast<std::uint64_t>(time));
    }
    if (longest_delay > lag || !event_times.holds(oldest) || !event_times.holds(newest)) return false;
    if (time_values_.nulls != nullptr && std::count(time_values_.nulls, time_values_.nulls + batch_.rows, 1) > 0)
      return false;
    if (plan_.judges_lateness && oldest < std::max(state_.promised, conditions_.watermark)) return false;
    if (has_jump({times, batch_.rows}, newest)) return false;
    if (newest > state_.newest.time) note_newest(std::find(times, times + batch_.rows, newest) - times);
    state_.newest = {newest};
    state_.far_behind_in_a_row = 0;
    feed_.latest = std::max(feed_.latest, newest);
    judged_.time_range = {oldest, newest};
    counts_.accepted.add(batch_.rows);
    return true;
  }

  /// Most batches span less than a jump, and need no look at their rows.
  [[nodiscard]] bool has_jump(std::span<const std::int64_t> times, std::int64_t highest) const noexcept {
    const std::int64_t longest_step = feed_.input->longest_step;
    NewestTime newest{state_.newest.time == start_of_time ? times.front() : state_.newest.time};
    if (!newest.is_jump(highest, longest_step)) return false;
    return std::ranges::any_of(times, [&](std::int64_t time) {
      newest.take(time, longest_step);
      return newest.jump != start_of_time;
    });
  }

  void judge_each(Evaluator& evaluator) {
    judged_.time_range = {end_of_time, start_of_time};
    const bool dedups = stream_ != nullptr && !stream_->dedup_key.empty();
    if (dedups && (feed_.dedup_store == nullptr || feed_.dedup_store->needs_own_keys())) gate_.seen_by(feed_);
    if (feed_.dedup_store != nullptr && asides_ != nullptr) gate_.duplicates_.take_answers(*feed_.dedup_store);
    auto bad = batch_.bad_rows.begin();
    std::size_t row = 0;
    for (;; ++row) {
      for (; bad != batch_.bad_rows.end() && bad->after_rows == row && !error_; ++bad) {
        reject(batch_.first_line + bad->line, bad->reason, bad->text);
      }
      if (row == batch_.rows || error_) break;
      if (dedups && row % batch_rows == 0) {
        judged_.begin(evaluator, arrival_, row, false);
        gate_.duplicates_.begin(evaluator, *stream_);
      }
      judged_.verdicts[row] = judge(row);
    }
    judged_.rows = row;
    judged_.all_accepted = false;
  }

  Verdict judge(std::size_t row) {
    const std::int64_t time = judged_.times[row] = has_times() ? time_values_.words()[row] : conditions_.now;
    if (has_times() && is_rejected(row, time)) return Verdict::rejected;
    // Exact floors say nothing of a single row.
    const std::int64_t watermark = run_.floors.are_exact ? start_of_time : run_.own_watermark(*feed_.input);
    if (state_.newest.take(time, feed_.input->longest_step)) note_newest(row);
    feed_.latest = std::max(feed_.latest, time);
    if (stream_ != nullptr) {
      const unsigned far_behind = std::exchange(state_.far_behind_in_a_row, 0);
      const bool late = has_times() && plan_.judges_lateness && is_late(time, watermark);
      if (is_duplicate(row, late)) {
        counts_.duplicate.add(1);
        return Verdict::duplicate;
      }
      if (late) {
        if (time + gate_.hour_ < watermark) state_.far_behind_in_a_row = far_behind + 1;
        if (is_quiet_) return Verdict::late;
        stop_if_lost(row, time, watermark);
        set_aside_late(row, time, std::max(watermark, conditions_.watermark));
        return Verdict::late;
      }
      if (feed_.seen && asides_ != nullptr) remember(row, time);
    }
    judged_.time_range = {std::min(judged_.time_range.first, time), std::max(judged_.time_range.last, time)};
    counts_.accepted.add(1);
    return Verdict::accepted;
  }

  void note_newest(std::size_t row) noexcept {
    state_.newest_line = line_of(row);
    state_.made_late = 0;
  }

  bool is_rejected(std::size_t row, std::int64_t time) {
    const std::string& field = feed_.input->fields[*feed_.input->time_field].name;
    const auto reject_row = [&](const std::string& reason) {
      reject(line_of(row), field + ": " + reason, arrival_.origin->text_of(batch_, row));
      return true;
    };
    if (time_values_.is_null(row)) return reject_row("the row has no time");
    if (!event_times.holds(time)) {
      return reject_row(fmt::format("{} is too far from 1970 for this resolution; check epoch_unit", time));
    }
    const bool is_far_ahead = stream_ != nullptr && plan_.max_ahead && state_.newest.time != start_of_time &&
                              time > state_.newest.time + *plan_.max_ahead;
    if (is_far_ahead && state_.far_ahead_in_a_row < far_ahead_rows_that_prove_a_gap) {
      ++state_.far_ahead_in_a_row;
      return reject_row(fmt::format("{} is {} past the newest time so far, which is more than max_ahead",
                                    time_text(time, unit()), span_text(Int128{time} - state_.newest.time)));
    }
    if (is_far_ahead && logs(LogLevel::warning)) {
      gate_.log_.write(
          LogLevel::warning,
          fmt::format("{}:{}: {} rows in a row were past max_ahead, so the gap of {} is taken as real.", run_.place,
                      line_of(row), state_.far_ahead_in_a_row, span_text(Int128{time} - state_.newest.time)));
    }
    state_.far_ahead_in_a_row = 0;
    return false;
  }

  void reject(std::uint64_t line, std::string_view reason, std::string_view text) {
    counts_.rejected.add(1);
    if (takes_rejected_rows(plan_.spec)) {
      if (!is_quiet_)
        add_rejected_record(*asides_, {feed_.input->name, line, reason, text, feed_.partition, file_name()});
      return;
    }
    if (reason.ends_with('.')) reason.remove_suffix(1);
    const char* way_out = feed_.inlet ? "take rejected rows in a callback" : "set [rejects]";
    stop(line, fmt::format("{}. Fix the row, or {} to set such rows aside.", reason, way_out));
  }

  /// Its dedup keys also come from other files, which are at other times.
  [[nodiscard]] bool shares_keys() const noexcept { return feed_.is_file_set && has_times(); }

  void remember(std::size_t row, std::int64_t time) {
    if (shares_keys()) return gate_.duplicates_.remember_near(*feed_.seen, row % batch_rows, time, stream_->dedup_ttl);
    gate_.duplicates_.remember(*feed_.seen, row % batch_rows, time);
  }

  /// A row's other verdicts do not depend on this one, so a rehearsal can ask a store about all rows at once.
  bool is_duplicate(std::size_t row, bool late) {
    Duplicates& duplicates = gate_.duplicates_;
    // A jump counts for its own row, though not yet for others.
    const std::int64_t now = std::max(state_.newest.time, judged_.times[row]);
    const std::int64_t expired_before = now - stream_->dedup_ttl;
    // A rehearsal leaves the keys as they are.
    if (feed_.seen && asides_ != nullptr) {
      // Another file of the set may be further behind.
      const std::int64_t needed_from =
          (shares_keys() ? batch_.part.watermark : state_.newest.time) - stream_->dedup_ttl;
      Duplicates::forget_keys(*feed_.seen, {needed_from, state_.newest.time + feed_.input->longest_step});
    }
    const bool is_own =
        feed_.seen && (shares_keys() ? duplicates.is_near(*feed_.seen, row % batch_rows, now, stream_->dedup_ttl)
                                     : duplicates.is_in(*feed_.seen, row % batch_rows, expired_before));
    if (feed_.dedup_store == nullptr) return is_own;
    if (asides_ != nullptr) return duplicates.next_answer(row % batch_rows) || is_own;
    duplicates.add_question(row % batch_rows,
                            {{}, judged_.times[row], expired_before, Feed::position(batch_, row), !late && !is_own});
    return false;
  }

  /// The pipeline's watermark is above the feed's own only if the feed was idle, or came late.
  [[nodiscard]] bool is_late(std::int64_t time, std::int64_t own_watermark) const noexcept {
    const std::int64_t watermark = std::max(own_watermark, conditions_.watermark);
    if (time >= watermark) return false;
    const Timeline& timeline = gate_.timeline_;
    if (!timeline.is_regular() || timeline.uses_counts() || plan_.within) return true;
    const Range windows = timeline.grid().holding(time);
    const std::int64_t first_end = timeline.grid().end(windows.first);
    if (time >= own_watermark && first_end > conditions_.watermark) return false;
    return !plan_.grace || windows.empty() || first_end - 1 + *plan_.grace < watermark;
  }

  void set_aside_late(std::size_t row, std::int64_t time, std::int64_t watermark) {
    counts_.late.add(1);
    const Int128 delay = std::max(Int128{state_.newest.time}, Int128{watermark} + feed_.input->lag) - time;
    counts_.lag_needed.set(
        std::max(counts_.lag_needed.get(), static_cast<std::int64_t>(std::min<Int128>(delay, highest_int))));
    if (time < state_.newest.time - feed_.input->lag && ++state_.made_late > counts_.mover_late_rows.get()) {
      counts_.mover_late_rows.set(state_.made_late);
      counts_.mover_line.set(state_.newest_line);
      counts_.mover_time.set(state_.newest.time);
    }
    if (logs(LogLevel::info) && !error_ && is_worth_logging(counts_.late.get())) {
      gate_.log_.write(LogLevel::info, fmt::format("{}:{}: late row: {} is {} below the watermark ({} so far).",
                                                   run_.place, line_of(row), time_text(time, unit()),
                                                   span_text(Int128{watermark} - time), counts_.late.get()));
    }
    if (!takes_late_rows(plan_.spec)) return;
    const std::span values = std::span(gate_.whole_row_).first(feed_.input->fields.size());
    arrival_.origin->whole_row(batch_, row, values);
    add_late_record(*asides_, feed_.index, feed_.arrival(line_of(row)), file_name(), watermark, values);
  }

  /// Where late rows would be lost against their user's will, the run ends at one.
  void stop_if_lost(std::size_t row, std::int64_t time, std::int64_t own_watermark) {
    // A checkpoint of version 1 has closed windows as under a lag of zero. The rows still to come for them are late.
    if (run_.floors.are_exact && feed_.is_restored && !feed_.is_file_set) return;
    if (!stream_->drops_late_rows && time < own_watermark) {
      return stop(
          line_of(row),
          fmt::format("{0} is {1} before the row at line {2}, and no lag is stated. Set [time] lag to how far out of "
                      "order rows may come, as in lag = \"{1}\". Rows that come later still are then counted as late.",
                      time_text(time, unit()), span_text(Int128{own_watermark} - time), state_.newest_line));
    }
    if (!stream_->drops_late_rows) {
      return stop(
          line_of(row),
          fmt::format("{} comes too late: time had moved on to {} while its source was idle, or before this "
                      "file, producer or run began. No lag is stated, so the row is not dropped. Set [time] lag, or "
                      "[late], to have such rows counted as late.",
                      time_text(time, unit()), time_text(conditions_.watermark, unit())));
    }
    if (state_.far_behind_in_a_row < far_behind_rows_that_stop_a_run || takes_late_rows(plan_.spec)) return;
    stop(state_.newest_line,
         fmt::format(
             "this row's time, {}, has made {} rows running late by over an hour, up to line {}. If it is wrong, "
             "fix the row. If not, raise the lag, or set [late] to set such rows aside.",
             time_text(state_.newest.time, unit()), state_.far_behind_in_a_row, line_of(row)));
  }

  void stop(std::uint64_t line, std::string_view message) {
    error_ = std::make_exception_ptr(Error(ErrorKind::data, fmt::format("{}:{}: {}", run_.place, line, message)));
  }

  [[nodiscard]] std::string_view file_name() const noexcept {
    return feed_.is_file_set ? run_.place : std::string_view();
  }

  Gate& gate_;
  const Plan& plan_;
  const Arrival& arrival_;
  const RowBatch& batch_;
  Feed& feed_;
  RowRun& run_;
  GateProgress& state_;
  /// Null for a table.
  const StreamPlan* stream_;
  bool is_quiet_;
  InputCounts& counts_;
  Conditions conditions_;
  JudgedRows& judged_;
  Bytes* asides_;
  /// Null where the clock gives the time.
  Column time_values_;
  std::exception_ptr error_;
};

Gate::Gate(const Plan& plan, const Timeline& timeline, Pool& pool, Log& log)
    : plan_(plan),
      timeline_(timeline),
      log_(log),
      hour_(ticks_of(std::chrono::hours(1), timeline.resolution())),
      counts_(plan.streams.size() + plan.tables.size()),
      uncounted_(pool) {
  for (std::size_t i = 0; i < plan.streams.size() + plan.tables.size(); ++i) counts_.emplace_back(pool);
  for (const StreamPlan& stream : plan.streams)
    whole_row_.resize(std::max(whole_row_.size(), stream.input.fields.size()));
}

std::exception_ptr Gate::judge(const Arrival& arrival, Conditions conditions, Evaluator& evaluator, JudgedRows& judged,
                               Bytes& asides) {
  return Sitting(*this, arrival, conditions, judged, &asides).run(evaluator);
}

bool Gate::ask_store(const Arrival& arrival, Conditions conditions, Evaluator& evaluator, JudgedRows& judged) {
  Feed& feed = *arrival.feed;
  GateProgress& progress = run_of(arrival).gate;
  const GateProgress before = progress;
  duplicates_.forget_questions();
  Sitting(*this, arrival, conditions, judged, nullptr).run(evaluator);
  progress = before;
  return duplicates_.ask(*feed.dedup_store, feed.partition);
}

KeyMap& Gate::seen_by(Feed& feed) {
  if (feed.seen) return *feed.seen;
  return feed.seen.emplace(counts_[feed.index].dedup_account, sizeof(std::int64_t));
}

void Gate::save_counts(std::size_t stream, Bytes& to) const {
  InputCounts::each(counts_[stream], [&](const auto& count) { save_numbers(to, count.get()); });
}

void Gate::restore_counts(std::size_t stream, Saved& saved) {
  InputCounts::each(counts_[stream],
                    [&]<typename Number>(Published<Number>& count) { count.set(saved.number<Number>()); });
}

}  // namespace weir
