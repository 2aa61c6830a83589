#include "run_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "console.hpp"
#include "wording.hpp"

namespace weir::cli {
namespace {

bool is_standard_output(const OutputSpec& output) { return output.path.empty() || output.path == "-"; }

template <typename Spec>
const Spec& named(const std::vector<Spec>& specs, const std::string& name) {
  return *std::ranges::find(specs, name, &Spec::name);
}

std::string counts(const PipelineSpec& spec, const Stats& stats) {
  std::string text;
  for (const SourceStats& source : stats.sources) {
    text += fmt::format("source {}: {} read = {} accepted + {} late + {} duplicate + {} rejected\n", source.name,
                        source.read, source.accepted, source.late, source.duplicate, source.rejected);
  }
  for (const TableStats& table : stats.tables) {
    text += fmt::format("table {}: {} read, {} rejected, {}\n", table.name, table.read, table.rejected,
                        counted(table.rows, "key"));
  }
  for (const JoinStats& join : stats.joins) {
    text += fmt::format("join {}: {} matched, {} unmatched\n", join.name, join.matched, join.unmatched);
  }
  for (const OutputStats& output : stats.outputs) {
    const OutputSpec& declared = named(spec.outputs, output.name);
    text += fmt::format("output {}: {} to {}\n", output.name, counted(output.rows, "row"),
                        is_standard_output(declared) ? "standard output" : declared.path);
  }
  return text;
}

std::string totals(const Outcome& outcome) {
  std::uint64_t rows = 0;
  for (const SourceStats& source : outcome.stats.sources) rows += source.read;
  return fmt::format("{} in {:.2f} s on {}, {} rows/s, peak state {}\n", counted(rows, "row"), outcome.seconds,
                     counted(outcome.stats.shards, "shard"), rounded_count(static_cast<double>(rows) / outcome.seconds),
                     format_size(outcome.stats.state.peak_bytes));
}

std::string cause_of_lateness(const SourceSpec& declared, const SourceStats& source) {
  const WatermarkMover& mover = *source.mover;
  const std::string row =
      fmt::format("{}:{}, with time {}", declared.file.path == "-" ? "standard input" : declared.file.path, mover.line,
                  readable_time(mover.time));
  if (mover.late_rows * 2 > source.late) {
    return fmt::format(
        "the row at {}, moved the watermark past {} of them. If its time is wrong, [time] max_ahead rejects such rows.",
        row, mover.late_rows);
  }
  return fmt::format(
      "its rows are further out of order than the lag allows. The row at {}, moved the watermark past the most: {}.",
      row, mover.late_rows);
}

void warn_of_late_rows(const PipelineSpec& spec, const SourceStats& source) {
  const SourceSpec& declared = named(spec.sources, source.name);
  const double percent = 100 * static_cast<double>(source.late) / static_cast<double>(source.read);
  const bool is_one = source.late == 1;
  const std::string fate = spec.late.path.empty() ? "entered no window" : "went to " + spec.late.path;
  const std::string needed = format_duration(source.lag_needed);
  const std::string key = declared.lag ? fmt::format("source.{}.lag", source.name) : "time.lag";
  log(LogLevel::warning,
      fmt::format("{}: {} ({:.3g}%) {} late and {}. The lag is {}; a lag of {} would have kept {} (--set {}={}).",
                  source.name, counted(source.late, "row"), percent, is_one ? "was" : "were", fate,
                  format_duration(declared.lag.value_or(spec.time.lag)), needed, is_one ? "it" : "them all", key,
                  needed));
  if (spec.time.idle && !source.mover) {
    log(LogLevel::warning,
        source.name + ": windows closed while it was silent for longer than [time] idle. Raise that.");
  }
  if (percent >= 1 && source.mover) {
    log(LogLevel::warning, fmt::format("{}: {}", source.name, cause_of_lateness(declared, source)));
  }
}

void warn_of_rejects(const PipelineSpec& spec, const Stats& stats) {
  std::uint64_t rejected = 0;
  for (const SourceStats& source : stats.sources) rejected += source.rejected;
  for (const TableStats& table : stats.tables) rejected += table.rejected;
  if (rejected == 0 || spec.rejects.path.empty()) return;
  log(LogLevel::warning,
      fmt::format("{} went to {}, with the reason.", counted(rejected, "rejected row"), spec.rejects.path));
}

}  // namespace

void tell_summary(const PipelineSpec& spec, const Outcome& outcome) {
  if (!outcome.has_started) return;
  if (outcome.ending == Ending::output_closed) {
    // `weir run | head` has got what it wanted, but a file that ends early must not pass for whole.
    if (spec.outputs.size() > 1) log(LogLevel::warning, outcome.error_message + " The other outputs end there too.");
    return;
  }
  if (logs(LogLevel::info)) tell(counts(spec, outcome.stats) + totals(outcome));
  for (const SourceStats& source : outcome.stats.sources) {
    if (source.late > 0) warn_of_late_rows(spec, source);
  }
  warn_of_rejects(spec, outcome.stats);
  if (outcome.ending == Ending::stopped) {
    log(LogLevel::warning,
        fmt::format("Stopped by {} before the end of the input.{}", outcome.signal == SIGINT ? "Ctrl-C" : "SIGTERM",
                    spec.window ? " Closed windows were written; open windows were not written." : ""));
  }
}

}  // namespace weir::cli
