#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include <weir/options.hpp>
#include <weir/spec.hpp>
#include <weir/stats.hpp>

#include "random/dice.hpp"
#include "random/reference.hpp"
#include "random/scenario.hpp"

// Runs a scenario on the real engine, and compares what came out with the reference engine's answer.

namespace weir::reference {

enum class Way : std::uint8_t {
  /// CSV files, on the caller's thread.
  files_inline,
  /// CSV files, with the workers of several shards taking turns in a seeded order.
  files_stepped,
  /// CSV files, on worker threads.
  files_sharded,
  /// One thread pushes the sources in a seeded order, between polls.
  pushed_inline,
  /// Worker threads, and mostly a thread for each producer.
  pushed_sharded,
  /// Like `files_stepped`, but stopped a few times and resumed from its checkpoint on other shard counts.
  files_resumed,
  /// Each producer is a partition, which one process at a time reads, across rebalances and restarts.
  partitions_handed_over,
  /// Several processes share the partitions. It takes a scenario from `shareable`.
  partitions_shared,
};

[[nodiscard]] constexpr bool is_pushed(Way way) { return way == Way::pushed_inline || way == Way::pushed_sharded; }

[[nodiscard]] constexpr bool is_partitioned(Way way) { return way >= Way::partitions_handed_over; }

/// The scenario with its sources partitioned alike by their key, and only the outputs that are the same whichever
/// process writes them. Empty if there is no such split.
[[nodiscard]] std::optional<Scenario> shareable(Scenario scenario);

[[nodiscard]] std::optional<Scenario> without_lag(Scenario scenario);
[[nodiscard]] std::optional<Scenario> in_folders(Scenario scenario);
[[nodiscard]] std::optional<Scenario> on_many_shards(Scenario scenario);

using Cells = std::vector<std::string>;

struct Written {
  std::vector<Field> columns;
  std::vector<Cells> rows;
};

struct Outcome {
  /// The options that were drawn, for the message of a failure.
  std::string settings;
  std::vector<Written> outputs;
  /// By source, like `Verdicts::late`.
  std::vector<std::vector<std::string>> late;
  std::vector<std::uint64_t> rejected;
  std::vector<WindowBounds> windows;
  /// How many had closed after the last push and a flush, if no producer was closed by then.
  std::optional<std::uint64_t> closed_early;
  Stats stats;
  Way way = Way::files_inline;
};

/// Fills `outcome` as it goes, and throws what the engine throws.
void drive(const Scenario& scenario, Way way, Dice& dice, Outcome& outcome);

[[nodiscard]] inline bool reads_a_source(const PipelineSpec& spec) {
  return std::ranges::any_of(spec.sources, [](const SourceSpec& source) { return !source.file.path.empty(); });
}

/// Pushes the rows of the inputs that have no path, finishes, and returns the engine's counters.
[[nodiscard]] Stats push_rows(const Scenario& scenario, const PipelineSpec& spec, Options options, Dice& dice,
                              Outcome& outcome);
/// Runs a pipeline that reads files to its end, with no threads.
[[nodiscard]] Stats step_workers(const PipelineSpec& spec, Options options, Dice& dice);

[[nodiscard]] Stats stop_and_resume(const Scenario& scenario, PipelineSpec spec, const Options& options, Dice& dice);
/// Returns the sums of all processes' counts.
[[nodiscard]] Stats share_partitions(const Scenario& scenario, const PipelineSpec& spec, const Options& options,
                                     bool is_shared, Dice& dice);
void append_values(const Scenario& scenario, const Row& row, std::vector<Value>& values);

/// Empty if there is none.
[[nodiscard]] std::string difference(const Scenario& scenario, const Answer& answer, const Outcome& outcome);

}  // namespace weir::reference
