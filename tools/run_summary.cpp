#include "run_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "console.hpp"
#include "endpoints.hpp"
#include "wording.hpp"

namespace weir::cli {
namespace {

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
    if (table.cache) {
      text += fmt::format("table {}: {} from the cache, {} waited, {} looked up\n", table.name,
                          counted(table.cache->hits, "row"), table.cache->misses, counted(table.cache->lookups, "key"));
      continue;
    }
    text += fmt::format("table {}: {} read, {} rejected, {}\n", table.name, table.read, table.rejected,
                        counted(table.rows, "key"));
  }
  for (const JoinStats& join : stats.joins) {
    text += fmt::format("join {}: {} matched, {} unmatched\n", join.name, join.matched, join.unmatched);
  }
  for (const OutputStats& output : stats.outputs) {
    const OutputSpec& declared = named(spec.outputs, output.name);
    text += fmt::format("output {}: {} to {}\n", output.name, counted(output.rows, "row"), destination_of(declared));
  }
  return text;
}

/// By this process.
std::uint64_t rows_read(const Stats& stats) {
  std::uint64_t rows = 0;
  for (const SourceStats& source : stats.sources) rows += source.read;
  return rows - std::min(rows, stats.resumed_rows);
}

std::string resumption(const Outcome& outcome, const std::string& folder) {
  if (outcome.stats.resumed_rows == 0) return "";
  const std::string rows = counted(outcome.stats.resumed_rows, "row");
  if (outcome.ending == Ending::done && rows_read(outcome.stats) == 0) {
    return fmt::format(
        "The job is finished: the checkpoint in {} had covered all its input, {}. "
        "To start it over, remove that folder.\n",
        folder, rows);
  }
  return fmt::format("Resumed after {} from the checkpoint in {}. The counts above include them.\n", rows, folder);
}

std::string after_stop(const PipelineSpec& spec, const Stats& stats, const std::string& folder) {
  if (folder.empty()) return spec.window ? " Closed windows were written; open windows were not written." : "";
  const bool has_checkpoint = stats.resumed_rows > 0 || (stats.checkpoints && stats.checkpoints->count > 0);
  if (!has_checkpoint) return " No checkpoint had been taken, so the same command starts over.";
  return fmt::format(" The same command resumes from the checkpoint in {}{}.", folder,
                     spec.window ? ", which holds the open windows" : "");
}

std::string totals(const Outcome& outcome) {
  const std::uint64_t rows = rows_read(outcome.stats);
  return fmt::format("{} in {:.2f} s on {}, {} rows/s, peak state {}\n", counted(rows, "row"), outcome.seconds,
                     counted(outcome.stats.shards, "shard"), rounded_count(static_cast<double>(rows) / outcome.seconds),
                     format_size(outcome.stats.state.peak_bytes));
}

std::string cause_of_lateness(const SourceSpec& declared, const SourceStats& source) {
  const WatermarkMover& mover = *source.mover;
  const std::string row =
      fmt::format("{}:{}, with time {}", origin_of(declared), mover.line, readable_time(mover.time));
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
  const std::string kept_in = destination_of(spec.late);
  const std::string fate = kept_in.empty() ? "entered no window" : "went to " + kept_in;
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

void tell_summary(const PipelineSpec& spec, const Outcome& outcome, const std::string& checkpoint_folder) {
  if (!outcome.has_started) return;
  if (outcome.ending == Ending::output_closed) {
    // `weir run | head` has got what it wanted, but a file that ends early must not pass for whole.
    if (spec.outputs.size() > 1) log(LogLevel::warning, outcome.error_message + " The other outputs end there too.");
    return;
  }
  if (logs(LogLevel::info))
    tell(counts(spec, outcome.stats) + resumption(outcome, checkpoint_folder) + totals(outcome));
  for (const SourceStats& source : outcome.stats.sources) {
    if (source.late > 0) warn_of_late_rows(spec, source);
  }
  warn_of_rejects(spec, outcome.stats);
  if (outcome.ending == Ending::stopped) {
    log(LogLevel::warning,
        fmt::format("Stopped by {} before the end of the input.{}", outcome.signal == SIGINT ? "Ctrl-C" : "SIGTERM",
                    after_stop(spec, outcome.stats, checkpoint_folder)));
  }
}

}  // namespace weir::cli
