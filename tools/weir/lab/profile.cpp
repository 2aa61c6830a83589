#include "lab/profile.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "console.hpp"
#include "lab/samples.hpp"
#include "wording.hpp"

namespace weir::lab {
namespace {

void show_progress(std::string_view line) {
  if (isatty(STDERR_FILENO) == 1) cli::show_status(line);
}

Snapshot mean_of(std::span<const Snapshot> snapshots) {
  const auto mean = [&](auto part_of) {
    std::uint64_t sum = 0;
    for (const Snapshot& snapshot : snapshots) sum += part_of(snapshot);
    return sum / snapshots.size();
  };
  Snapshot result;
  result.state.rows = mean([](const Snapshot& at) { return at.state.rows; });
  for (const auto part :
       {&StateStats::bytes, &StateStats::slab_bytes, &StateStats::join_table_bytes, &StateStats::aggregate_bytes,
        &StateStats::dedup_bytes, &StateStats::table_bytes, &StateStats::slack_bytes}) {
    result.state.*part = mean([&](const Snapshot& at) { return at.state.*part; });
  }
  for (std::size_t source = 0; source < snapshots.front().sources.size(); ++source) {
    result.sources.push_back({mean([&](const Snapshot& at) { return at.sources[source].rows; }),
                              mean([&](const Snapshot& at) { return at.sources[source].bytes; })});
  }
  return result;
}

/// `covered` is the input's span, and the curve ends where it does.
std::optional<Snapshot> steady_state(const Point& point, Duration covered) {
  std::span<const Snapshot> curve = point.measured.curve;
  if (curve.empty() || covered < point.predicted->fill_time) return std::nullopt;
  const double filled = curve.back().time - cli::seconds_of(covered - point.predicted->fill_time);
  while (curve.front().time < filled) curve = curve.subspan(1);
  // In the last, the end of input is emptying the state. A run too quick to be watched leaves only its peak.
  return curve.size() > 1 ? mean_of(curve.first(curve.size() - 1)) : point.measured.peak;
}

void add_note(Profile& profile, const std::string& note) {
  if (std::ranges::count(profile.notes, note) == 0) profile.notes.push_back(note);
}

void measure_points(Profile& profile, std::vector<Setting> grid) {
  for (Setting& setting : grid) {
    show_progress(fmt::format("{} of {}: {}", profile.points.size() + 1, grid.size(), describe(setting)));
    Measurement measured = measure_apart(setting.pipeline.spec());
    if (const auto failure = measured.totals.failure) {
      if (*failure != ErrorKind::memory) throw Error(*failure, measured.error);
      add_note(profile, fmt::format("With {}: {}", describe(setting), measured.error));
    }
    profile.points.push_back({std::move(setting), std::move(measured), {}, {}});
  }
}

void leave_unpredicted(Profile& profile) {
  add_note(profile, "There is no formula for the state of these stages, so it is measured and not predicted.");
  for (const Point& point : profile.points) {
    profile.shards = std::max(profile.shards, point.measured.totals.shards);
    if (point.measured.totals.keeps_state) add_note(profile, kept_for_good_note());
  }
}

void predict_points(Profile& profile, const Survey& survey) {
  profile.shards = survey.shards();
  Duration covered{};
  for (const InputSummary& input : survey.inputs()) covered = std::max(covered, input.span);
  std::size_t unsteady = 0;
  Duration needed{};
  for (Point& point : profile.points) {
    point.predicted = survey.predict(point.setting.pipeline);
    point.steady = steady_state(point, covered);
    for (const std::string& caveat : point.predicted->caveats) add_note(profile, caveat);
    unsteady += covered < point.predicted->fill_time ? 1 : 0;
    needed = std::max(needed, point.predicted->fill_time);
  }
  if (unsteady == 0) return;
  add_note(profile,
           too_short_note(covered, needed, fmt::format("at {} of {} points", unsteady, profile.points.size())));
}

}  // namespace

double Point::late_share() const noexcept {
  const Totals& totals = measured.totals;
  return totals.rows_read == 0 ? 0 : static_cast<double>(totals.late_rows) / static_cast<double>(totals.rows_read);
}

double Point::rows_per_second() const noexcept {
  return measured.totals.seconds > 0 ? static_cast<double>(measured.totals.rows_read) / measured.totals.seconds : 0;
}

Profile run_profile(const PipelineSpec& spec, const GridOptions& options, Duration sample_time) {
  PipelineSpec sampled = spec;
  const Samples samples(sampled, sample_time);
  Profile profile;
  profile.pipeline_file = spec.file;
  profile.notes = samples.notes();
  for (const SourceSpec& source : spec.sources) profile.sources.push_back(source.name);
  if (const auto why = why_lag_is_idle(Pipeline(spec))) add_note(profile, *why);
  try {
    // The survey comes last: each run would start with the memory that it leaves behind.
    measure_points(profile, make_grid(sampled, options));
    if (profile.points.front().setting.pipeline.has_stages()) {
      leave_unpredicted(profile);
    } else {
      show_progress("surveying the input");
      const auto log = [&](LogLevel level, std::string_view text) { cli::log(level, samples.in_users_terms(text)); };
      predict_points(profile, Survey(Pipeline(sampled), {.log = log, .connectors = all_connectors()}));
    }
  } catch (const Error& error) {
    throw Error(error.kind(), samples.in_users_terms(error.what()));
  }
  show_progress("");
  return profile;
}

}  // namespace weir::lab
