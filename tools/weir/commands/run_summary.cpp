#include "commands/run_summary.hpp"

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

/// The run has output files, and has left them as they were.
bool keeps_files(const PipelineSpec& spec, const Stats& stats) {
  const auto is_file = [](const std::string& path) { return !path.empty() && path != "-" && path != "/dev/null"; };
  return stats.files == FileState::held_back && (is_file(spec.late.path) || is_file(spec.rejects.path) ||
                                                 std::ranges::any_of(spec.outputs, is_file, &OutputSpec::path));
}

std::string after_stop(const PipelineSpec& spec, const Stats& stats, const std::string& folder) {
  if (keeps_files(spec, stats)) return "";
  const std::string cut = stats.is_cut_short ? " Rows were still fanning out, so results are missing." : "";
  if (folder.empty())
    return cut.empty() && spec.window ? " Closed windows were written; open windows were not written." : cut;
  const bool has_checkpoint = stats.resumed_rows > 0 || (stats.checkpoints && stats.checkpoints->count > 0);
  if (!has_checkpoint) return cut + " No checkpoint had been taken, so the same command starts over.";
  if (stats.is_cut_short)
    return fmt::format("{} The same command resumes from an earlier checkpoint in {}, and writes them.", cut, folder);
  return fmt::format(" The same command resumes from the checkpoint in {}{}.", folder,
                     spec.window ? ", which holds the open windows" : "");
}

std::string totals(const Outcome& outcome) {
  const std::uint64_t rows = rows_read(outcome.stats);
  return fmt::format("{} in {:.2f} s on {}, {} rows/s, peak state {}\n", counted(rows, "row"), outcome.seconds,
                     counted(outcome.stats.shards, "shard"), rounded_count(static_cast<double>(rows) / outcome.seconds),
                     format_size(outcome.stats.state.peak_bytes));
}

void tell_findings(const Outcome& outcome, const Findings& findings) {
  for (const Finding& finding : findings) {
    // The error that follows says it in full.
    if (finding.kind == finding_kind::state_near_limit && outcome.is_out_of_memory) continue;
    log(finding.weight == Weight::remark ? LogLevel::info : LogLevel::warning, finding.text());
  }
}

}  // namespace

void tell_summary(const PipelineSpec& spec, const Outcome& outcome, const Findings& findings,
                  const std::string& checkpoint_folder) {
  if (!outcome.has_started || outcome.ending == Ending::output_closed) return;
  if (logs(LogLevel::info))
    tell(counts(spec, outcome.stats) + resumption(outcome, checkpoint_folder) + totals(outcome));
  tell_findings(outcome, findings);
  if (outcome.ending == Ending::stopped) {
    log(LogLevel::warning,
        fmt::format("Stopped by {} before the end of the input.{}", outcome.signal == SIGINT ? "Ctrl-C" : "SIGTERM",
                    after_stop(spec, outcome.stats, checkpoint_folder)));
  }
  if (keeps_files(spec, outcome.stats)) log(LogLevel::warning, "The output files are as they were before this run.");
}

}  // namespace weir::cli
