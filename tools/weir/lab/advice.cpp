#include "lab/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "console.hpp"
#include "lab/common.hpp"
#include "lab/measurement.hpp"
#include "lab/samples.hpp"
#include "timing.hpp"
#include "wording.hpp"

namespace weir::lab {
namespace {

using namespace std::chrono_literals;

/// The longest that every resolution allows.
constexpr Duration longest_advice = std::chrono::days(3650);
/// A prediction may be a little low, and `memory_limit` is hard.
constexpr double usable_share_of_budget = 0.95;

/// Steps that people think in, largest first.
constexpr std::array<Duration, 24> round_steps{24h, 6h,    1h,   30min, 10min, 5min, 1min, 30s,
                                               10s, 5s,    1s,   500ms, 100ms, 50ms, 10ms, 5ms,
                                               1ms, 100us, 10us, 1us,   100ns, 10ns, 5ns,  1ns};

/// The roundest time from 1.5 to 2 times `p99`, which may be 1% above the true one.
Duration lag_for(Duration p99, Duration tick) {
  p99 = std::min(p99, longest_advice / 2);
  const Duration lowest = p99 + ((p99 + 1ns) / 2);
  const auto round_up = [&](Duration step) { return (lowest + step - 1ns) / step * step; };
  for (const Duration step : round_steps) {
    if (step >= tick && round_up(step) <= (2 * p99) - (p99 / 50)) return round_up(step);
  }
  return round_up(tick);
}

/// Loses at most 1%.
Duration round_down(Duration lag) {
  for (const Duration step : round_steps) {
    if (lag % step <= lag / 100) return lag / step * step;
  }
  return lag;
}

class Adviser {
 public:
  Adviser(const PipelineSpec& spec, Duration sample_time)
      : spec_(spec),
        pipeline_(spec),
        sample_time_(sample_time),
        tick_(tick_of(spec)),
        survey_(pipeline_, {.pipe_limit = sample_time, .log = cli::log, .connectors = all_connectors()}) {}

  Advice run(std::optional<std::size_t> memory_bytes) && {
    advice_.shards = survey_.shards();
    advice_.is_sql = !spec_.sql.empty();
    advice_.judges_lateness = pipeline_.judges_lateness();
    advice_.is_measured = pipeline_.has_stages();
    PipelineSpec own_lags = spec_;
    for (InputSummary& input : survey_.inputs()) {
      if (input.is_cut_short) note(cut_short_note(fmt::format("\"{}\"", input.name), sample_time_));
      if (input.is_table) {
        advice_.tables.push_back(std::move(input));
        continue;
      }
      const std::size_t source = advice_.sources.size();
      covered_ = std::max(covered_, input.span);
      const Duration lag = advice_.sources.emplace_back(advise_source(source, std::move(input))).lag;
      if (!advice_.is_sql || !spec_.sources[source].time.empty()) own_lags.sources[source].lag = lag;
    }
    own_lags.late = {.on_row = [](const LateRow&) {}};
    advice_.current = judge(spec_);
    advice_.by_source = judge(own_lags);
    advice_.recommended = judge(longest_lag(own_lags));
    if (memory_bytes) advice_.budget = fit(*memory_bytes);
    for (std::size_t source = 0; source < advice_.sources.size(); ++source) {
      advice_.sources[source].peak_rate =
          survey_.peak_rate(source, std::max<Duration>(1s, advice_.recommended.state.fill_time));
    }
    add_notes();
    return std::move(advice_);
  }

 private:
  void note(std::string text) { advice_.notes.push_back(std::move(text)); }

  [[nodiscard]] double late_share(std::size_t source, Duration lag) const {
    // A row within grace is never late. A few beyond it get in too, which this leaves out.
    return !pipeline_.judges_lateness() ? 0 : survey_.late_share(source, lag + spec_.time.grace.value_or(0s));
  }

  [[nodiscard]] SourceAdvice advise_source(std::size_t source, InputSummary input) const {
    SourceAdvice advice{.input = std::move(input)};
    if (advice.input.span > 0s)
      advice.rate = static_cast<double>(advice.input.rows) / cli::seconds_of(advice.input.span);
    for (std::size_t i = 0; i < delay_quantiles.size(); ++i) {
      advice.delays[i] = survey_.delay_quantile(source, delay_quantiles[i].share);
    }
    advice.lag = lag_for(survey_.delay_quantile(source, 0.99), tick_);
    advice.late_share = late_share(source, advice.lag);
    return advice;
  }

  /// A run that would pass `most_bytes` is stopped, and counts as that much.
  [[nodiscard]] StateEstimate measured_state(PipelineSpec spec, std::optional<std::size_t> most_bytes) {
    std::vector<std::optional<Duration>> lags;
    for (const SourceSpec& source : spec.sources) {
      lags.push_back(drops_late_rows(spec, source) ? std::optional(lag_of(spec, source)) : std::nullopt);
    }
    if (!cli::has_event_time(spec)) lags.clear();
    if (const auto known = measured_.find(lags); known != measured_.end()) return known->second;
    spec.engine.memory_limit = most_bytes;
    const Measurement run = measure_apart(spec);
    if (run.totals.failure == ErrorKind::memory && most_bytes) return {.bytes = *most_bytes, .caveats = {}};
    if (run.totals.failure) throw Error(*run.totals.failure, run.error);
    keeps_state_ = run.totals.keeps_state;
    const StateStats& peak = run.peak.state;
    return measured_[lags] = {.rows = peak.rows,
                              .bytes = peak.bytes,
                              .slab_bytes = peak.slab_bytes,
                              .join_table_bytes = peak.join_table_bytes,
                              .aggregate_bytes = peak.aggregate_bytes,
                              .dedup_bytes = peak.dedup_bytes,
                              .table_bytes = peak.table_bytes,
                              .slack_bytes = peak.slack_bytes,
                              .caveats = {}};
  }

  [[nodiscard]] Choice judge(const PipelineSpec& spec, std::optional<std::size_t> most_bytes = {}) {
    double rows = 0;
    double late_rows = 0;
    Duration longest{};
    for (std::size_t source = 0; source < advice_.sources.size(); ++source) {
      const auto own_rows = static_cast<double>(advice_.sources[source].input.rows);
      rows += own_rows;
      const SourceSpec& declared = spec.sources[source];
      const Duration lag = drops_late_rows(spec, declared) ? lag_of(spec, declared) : survey_.delay_quantile(source, 1);
      longest = std::max(longest, lag);
      late_rows += own_rows * late_share(source, lag);
    }
    return {longest, rows > 0 ? late_rows / rows : 0,
            advice_.is_measured ? measured_state(spec, most_bytes) : survey_.predict(Pipeline(spec))};
  }

  [[nodiscard]] Choice judge(Duration lag, std::optional<std::size_t> most_bytes = {}) {
    PipelineSpec spec = spec_;
    set_lag(spec, lag);
    return judge(spec, most_bytes);
  }

  [[nodiscard]] Budget fit(std::size_t bytes) {
    const auto fits = [&](const Choice& choice) {
      return static_cast<double>(choice.state.bytes) <= usable_share_of_budget * static_cast<double>(bytes);
    };
    // Past the input's span, a longer lag holds no more of it.
    Duration too_long = std::min(std::max(covered_, advice_.recommended.lag), longest_advice);
    if (Choice all = judge(too_long, bytes); fits(all)) return {bytes, true, true, std::move(all)};
    Choice best = judge(0s);
    if (!fits(best)) return {bytes, false, false, std::move(best)};
    while (too_long - best.lag > std::max(tick_, best.lag / 200)) {
      Choice middle = judge((best.lag + too_long) / 2 / tick_ * tick_, bytes);
      if (fits(middle)) {
        best = std::move(middle);
      } else {
        too_long = middle.lag;
      }
    }
    Choice rounded = judge(round_down(best.lag), bytes);
    return {bytes, true, false, fits(rounded) ? std::move(rounded) : std::move(best)};
  }

  void add_notes() {
    const auto idle = why_lag_is_idle(pipeline_);
    if (idle) note(*idle);
    for (const SourceAdvice& source : advice_.sources) {
      const std::string& name = source.input.name;
      if (source.input.rows == 0) note(fmt::format("\"{}\" has no rows, so nothing is known of its delays.", name));
      if (!idle && source.input.rows > 100 && source.lag > source.input.span) {
        note(fmt::format(
            "\"{}\" is hardly in time order: its delays are about as long as the input. Sort it by time, or "
            "if a few rows lie far ahead of the rest, set [time] max_ahead.",
            name));
      }
    }
    if (advice_.is_measured)
      note("There is no formula for the state of these stages, so each lag was measured in a run.");
    if (keeps_state_) note(kept_for_good_note());
    const Choice& answer = advice_.answer();
    for (const std::string& caveat : answer.state.caveats) note(caveat);
    if (covered_ < answer.state.fill_time) {
      note(too_short_note(covered_, answer.state.fill_time, "at lag " + format_duration(answer.lag)));
    }
  }

  const PipelineSpec& spec_;
  Pipeline pipeline_;
  Duration sample_time_;
  Duration tick_;
  Survey survey_;
  /// The longest span of a source.
  Duration covered_{};
  /// By each source's lag, if it has one.
  std::map<std::vector<std::optional<Duration>>, StateEstimate> measured_;
  bool keeps_state_ = false;
  Advice advice_;
};

}  // namespace

Advice advise(const PipelineSpec& spec, std::optional<std::size_t> memory_bytes, Duration sample_time) {
  if (!Pipeline(spec).has_stages()) return Adviser(spec, sample_time).run(memory_bytes);
  // Pipes have to be read several times.
  PipelineSpec sampled = spec;
  const Samples samples(sampled, sample_time);
  try {
    Advice advice = Adviser(sampled, sample_time).run(memory_bytes);
    for (const std::string& note : samples.notes()) advice.notes.push_back(note);
    return advice;
  } catch (const Error& error) {
    throw Error(error.kind(), samples.in_users_terms(error.what()));
  }
}

}  // namespace weir::lab
