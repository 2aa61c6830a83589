// Sources that stall, and rows that are late or repeat.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <weir/pipeline.hpp>

#include "endpoints.hpp"
#include "status/diagnosis.hpp"
#include "status/source_watch.hpp"
#include "wording.hpp"

namespace weir::cli {
namespace {

/// Fewer rows say nothing about a stream.
constexpr std::uint64_t least_rows = 10;
constexpr double many_late_share = 0.01;
constexpr double many_duplicates_share = 0.1;
constexpr double least_stall_seconds = 2;
/// Of the late rows, for the row that made them late to be named.
constexpr double least_mover_share = 0.05;

struct SourceCase {
  const PipelineSpec& spec;
  const Observation& run;
  const SourceSpec& declared;
  const SourceStats& now;
  const SourceStats& earlier;
  const SourceTiming& timing;

  /// Over the whole run, or of late: hours of good rows must not hide that the present ones are bad.
  [[nodiscard]] bool are_many(std::uint64_t SourceStats::* count, double least_share) const {
    const auto reaches = [least_share](std::uint64_t rows, std::uint64_t read) {
      const double share = share_of(rows, read);
      return (rows >= least_rows && share >= least_share) || (rows >= least_rows / 2 && share >= 0.25);
    };
    return reaches(now.*count, now.read) ||
           (run.ending != Ending::done && reaches(now.*count - earlier.*count, now.read - earlier.read));
  }
};

std::string cause_of_stall(const SourceCase& source) {
  const SourceStats& now = source.now;
  const SourceStats& leader = *leading_source(source.run.now);
  const std::string part = now.slowest.empty() || now.slowest == "-" ? origin_of(source.declared) : now.slowest;
  if (!now.watermark) return fmt::format("No row has come from {}, and windows wait for every source.", part);
  const double lag = seconds_of(lag_of(source.spec, source.declared));
  const std::string gap = rough_duration(seconds_of(*leader.newest) - lag - seconds_of(*now.watermark));
  const std::string behind = fmt::format("{} behind the newest row of {}", gap, leader.name);
  if (source.timing.quiet_seconds < least_stall_seconds / 2) return fmt::format("The rows of {} are {}.", part, behind);
  return fmt::format("It has been silent for {}, and {} is {}.", rough_duration(source.timing.quiet_seconds), part,
                     behind);
}

/// A stall that `idle` soon ends is as its user wants it.
double patience_seconds(const PipelineSpec& spec) {
  return std::min(least_stall_seconds + seconds_of(spec.time.idle.value_or(Duration{})), 10.0);
}

bool stalls_now(const SourceCase& source) {
  const std::optional<double> seconds = source.timing.stalled_seconds;
  if (!seconds) return false;
  // Whoever stops a run that writes nothing wants to know why, however soon.
  if (source.run.ending == Ending::stopped) return *seconds >= 0.5 || !source.now.watermark;
  return *seconds >= patience_seconds(source.spec);
}

void check_stall(const SourceCase& source, Findings& findings) {
  const Observation& run = source.run;
  const std::optional<Duration> idle = source.spec.time.idle;
  const bool is_stalled = stalls_now(source);
  const bool was_stalled =
      run.ending && source.timing.longest_stall_seconds >= std::max(patience_seconds(source.spec), run.seconds / 4);
  if (!is_stalled && !was_stalled) return;

  const std::string& name = source.now.name;
  findings.push_back(
      {.kind = finding_kind::stalled_source,
       .subject = name,
       .symptom = is_stalled ? fmt::format("{}: this source stalls the watermark, and holds windows back.", name)
                             : fmt::format("{}: this source stalled the watermark, and held windows back, for {}.",
                                           name, rough_duration(source.timing.longest_stall_seconds)),
       .cause = is_stalled ? cause_of_stall(source) : "It was silent, or behind the other rows.",
       .advice = idle ? fmt::format("Check its writer and that writer's clock. If it is silent, windows go on after "
                                    "[time] idle, now {}.",
                                    format_duration(*idle))
                      : "Check its writer and that writer's clock. If it may fall silent, set [time] idle (--set "
                        "time.idle=10s)."});
}

/// No row of its own has made another late, so the watermark came with the group's offsets.
bool follows_ended_run(const SourceCase& source) {
  const std::optional<KafkaSpec>& topic = source.declared.kafka;
  return topic && !topic->group.empty() && !source.now.mover && (topic->until_end || !source.spec.time.idle);
}

std::string cause_of_lateness(const SourceCase& source) {
  if (follows_ended_run(source))
    return R"(An earlier run of this group closed those windows, as until = "end" does at its end.)";
  if (!source.now.mover) {
    return source.spec.time.idle ? "Windows closed while it was silent for longer than [time] idle. Raise that." : "";
  }
  if (share_of(source.now.late, source.now.read) < many_late_share &&
      !source.are_many(&SourceStats::late, many_late_share))
    return "";
  const WatermarkMover& mover = *source.now.mover;
  const std::string row =
      fmt::format("{}:{}, with time {}", origin_of(source.declared), mover.line, readable_time(mover.time));
  if (mover.late_rows * 2 > source.now.late) {
    return fmt::format(
        "The row at {}, moved the watermark past {} of them. If its time is wrong, [time] max_ahead rejects such rows.",
        row, mover.late_rows);
  }
  const std::string cause = "Its rows are further out of order than the lag allows.";
  const bool stands_out = mover.late_rows > 1 && share_of(mover.late_rows, source.now.late) >= least_mover_share;
  if (!stands_out) return cause;
  return fmt::format("{} The row at {}, moved the watermark past the most: {}.", cause, row, mover.late_rows);
}

std::string advice_on_lateness(const SourceCase& source) {
  if (follows_ended_run(source))
    return "No lag reopens them. Restore the rows with weir reconcile, and run without until to leave windows open.";
  const std::string needed = format_duration(source.now.lag_needed);
  const std::string key = source.declared.lag ? fmt::format("source.{}.lag", source.now.name) : "time.lag";
  return fmt::format("The lag is {}; a lag of {} would have kept {} (--set {}={}).",
                     format_duration(lag_of(source.spec, source.declared)), needed,
                     source.now.late == 1 ? "it" : "them all", key, needed);
}

void check_late_rows(const SourceCase& source, Findings& findings) {
  const SourceStats& now = source.now;
  if (now.late == 0) return;
  const bool are_many = source.are_many(&SourceStats::late, many_late_share);
  const bool is_one = now.late == 1;
  const std::string kept_in = destination_of(source.spec.late);
  findings.push_back({.kind = are_many ? finding_kind::many_late_rows : "late_rows",
                      .weight = are_many ? Weight::finding : Weight::caution,
                      .subject = now.name,
                      .symptom = fmt::format("{}: {} ({}) {} late and {}.", now.name, counted(now.late, "row"),
                                             percent(share_of(now.late, now.read)), is_one ? "was" : "were",
                                             kept_in.empty() ? "entered no window" : "went to " + kept_in),
                      .cause = cause_of_lateness(source),
                      .advice = advice_on_lateness(source)});
}

void check_duplicates(const SourceCase& source, Findings& findings) {
  if (!source.declared.dedup || !source.are_many(&SourceStats::duplicate, many_duplicates_share)) return;
  const DedupSpec& dedup = *source.declared.dedup;
  const SourceStats& now = source.now;
  findings.push_back(
      {.kind = finding_kind::many_duplicates,
       .subject = now.name,
       .symptom = fmt::format("{}: dedup removed {} ({}) as duplicates.", now.name, counted(now.duplicate, "row"),
                              percent(share_of(now.duplicate, now.read))),
       .cause = fmt::format("Either rows are sent more than once{}, or different rows share their {} within {}.",
                            dedup.url.empty() ? "" : " or were taken by another run", fmt::join(dedup.key, " and "),
                            format_duration(dedup.ttl)),
       .advice = "If they differ, add a field to the source's dedup.key, or shorten dedup.ttl."});
}

}  // namespace

void diagnose_sources(const PipelineSpec& spec, const Observation& run, Findings& findings) {
  // In an outage, or behind an output that takes no rows, a source stands still through no fault of its writer.
  const bool is_held_up = std::ranges::any_of(findings, [](const Finding& finding) {
    return finding.kind == finding_kind::slow_output || finding.kind == finding_kind::outage;
  });
  for (const auto check : {check_stall, check_late_rows, check_duplicates}) {
    if (check == check_stall && is_held_up) continue;
    for (std::size_t i = 0; i < spec.sources.size(); ++i) {
      check({spec, run, spec.sources[i], run.now.sources[i], run.earlier.sources[i], run.timings[i]}, findings);
    }
  }
}

}  // namespace weir::cli
