// Outputs, shards and memory that are at their limit.

#include <fmt/format.h>

#include <algorithm>
#include <weir/pipeline.hpp>

#include "endpoints.hpp"
#include "status/diagnosis.hpp"
#include "wording.hpp"

namespace weir::cli {
namespace {

std::string advice_on_output(const PipelineSpec& spec, const OutputSpec& output) {
  const bool repeats_rows = !output.select.empty() && spec.window && spec.window->slide &&
                            *spec.window->slide != spec.window->length && output.emit != Emit::once;
  const char* fewer = !spec.sql.empty()       ? "write fewer rows with WHERE or HAVING"
                      : repeats_rows          ? R"(write each row one time with emit = "once")"
                      : output.select.empty() ? "write fewer rows with having or a longer window.slide"
                                              : "write fewer rows with where";
  const char* faster = output.kafka      ? "Check the brokers, set linger.ms and compression.type in kafka.options"
                       : output.database ? "Check the database's load, locks and indexes"
                                         : "Speed up what reads it, set its path to a file on a faster disk";
  return fmt::format("{}, or {}.", faster, fewer);
}

void check_outputs(const PipelineSpec& spec, const Observation& run, Findings& findings) {
  constexpr double least_share = 0.6;
  // One thread writes them all, so their times add up.
  const bool is_recent = run.ending != Ending::done;
  const double span = is_recent ? run.recent_seconds : run.seconds;
  std::vector<double> busy;
  double all_busy = 0;
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) {
    busy.push_back(seconds_of(run.now.outputs[i].busy - (is_recent ? run.earlier.outputs[i].busy : Duration{})));
    all_busy += busy.back();
  }
  if (busy.empty() || all_busy < least_share * span) return;
  const auto slowest = static_cast<std::size_t>(std::ranges::max_element(busy) - busy.begin());
  const OutputStats& output = run.now.outputs[slowest];
  // One slow commit is most of a run of a few rows.
  if (busy[slowest] < (output.rows >= 100 ? 0.75 : 3)) return;
  findings.push_back(
      {.kind = finding_kind::slow_output,
       .subject = output.name,
       .symptom = fmt::format("{}: this output is the bottleneck.", output.name),
       .cause = fmt::format("Writing to {} took {} of {}, and the sources had to wait for it.",
                            destination_of(spec.outputs[slowest]), percent(std::min(1.0, busy[slowest] / span)),
                            is_recent ? "the last " + rough_duration(span) : "the run"),
       .advice = advice_on_output(spec, spec.outputs[slowest])});
}

void check_shards(const Observation& run, Findings& findings) {
  constexpr std::uint64_t least_rows = 1000;
  const std::vector<ShardStats>& shards = run.now.by_shard;
  if (shards.size() < 2) return;
  std::vector<std::uint64_t> rows;
  std::uint64_t all_rows = 0;
  for (const bool is_recent : {run.ending != Ending::done, false}) {
    if (all_rows >= least_rows) break;
    rows.clear();
    all_rows = 0;
    for (std::size_t i = 0; i < shards.size(); ++i) {
      rows.push_back(shards[i].rows - (is_recent ? run.earlier.by_shard[i].rows : 0));
      all_rows += rows.back();
    }
  }
  const auto fullest = static_cast<std::size_t>(std::ranges::max_element(rows) - rows.begin());
  const ShardStats& shard = shards[fullest];
  const double even_share = share_of(1, shards.size());
  const double shard_share = share_of(rows[fullest], all_rows);
  const double key_share = shard_share * shard.hot_key_share;
  if (all_rows < least_rows || shard_share < 1.25 * even_share || key_share < std::max(0.7 * even_share, 0.05)) return;
  findings.push_back(
      {.kind = finding_kind::hot_key,
       .subject = std::to_string(fullest),
       .symptom = fmt::format("shard {}: the hot key {} overloads it.", fullest, quoted_key(shard.hot_key)),
       .cause = fmt::format("That key has about {:.0f}% of all rows, so this shard gets {} where {} would be even.",
                            100 * key_share, percent(shard_share), percent(even_share)),
       .advice =
           "One key cannot be split, so more --shards will not help. If it stands for \"unknown\", list it in the "
           "source's null; otherwise add a field to the join's on."});
}

void check_state(const PipelineSpec& spec, const Observation& run, Findings& findings) {
  const std::size_t limit = spec.engine.memory_limit.value_or(run.machine_bytes);
  const std::size_t bytes = run.ending ? run.now.state.peak_bytes : run.now.state.bytes;
  if (share_of(bytes, limit) < 0.8) return;

  struct Holder {
    std::size_t bytes;
    std::string name;
    const char* advice;
  };
  const StateStats& state = run.ending ? run.fullest : run.now.state;
  Holder most = std::ranges::max(
      {Holder{state.slab_bytes + state.join_table_bytes, "rows that wait for their windows",
              "Shorten time.lag or window.length"},
       Holder{state.aggregate_bytes, "the groups of aggregates", "Shorten window.length, or group_by fewer values"},
       Holder{state.dedup_bytes, "dedup keys", "Shorten dedup.ttl"},
       Holder{state.table_bytes, "tables", "Use fewer of their fields, or a lookup with a smaller cache.size"}},
      {}, &Holder::bytes);
  for (const StageStats& stage : run.now.stages) {
    if (stage.state_bytes * 3 < bytes) continue;
    most = {stage.state_bytes, fmt::format("{} ({})", stage.name, stage.description),
            stage.keeps_state ? "Set table.exec.state.ttl, if keys with no new rows may be forgotten"
                              : "Shorten the lag, or the time for which it keeps rows"};
  }
  // A short run may have peaked between two samples.
  const bool is_known = most.bytes * 3 >= bytes;
  findings.push_back(
      {.kind = finding_kind::state_near_limit,
       .symptom = fmt::format("State {} {}, which is {} of {} ({}).", run.ending ? "peaked at" : "has reached",
                              format_size(bytes), percent(share_of(bytes, limit)),
                              spec.engine.memory_limit ? "memory_limit" : "this machine's memory", format_size(limit)),
       .cause = is_known ? fmt::format("The largest part is {}.", most.name)
                         : "It grows with the lag, the window and the number of keys.",
       .advice = fmt::format("{}, or {}.",
                             is_known           ? most.advice
                             : spec.sql.empty() ? "Shorten time.lag or window.length"
                                                : "Shorten the lag or the windows",
                             spec.engine.memory_limit ? "raise engine.memory_limit" : "add memory")});
}

}  // namespace

void diagnose_load(const PipelineSpec& spec, const Observation& run, Findings& findings) {
  check_state(spec, run, findings);
  check_outputs(spec, run, findings);
  check_shards(run, findings);
}

}  // namespace weir::cli
