#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include <weir/survey.hpp>

#include "operators/window/timeline.hpp"
#include "plan/plan.hpp"
#include "runtime/metrics/measures.hpp"
#include "survey/key_sketch.hpp"
#include "survey/time_histogram.hpp"

namespace weir {

struct FieldObservations {
  /// Of all its cells.
  std::uint64_t bytes = 0;
  DistinctSketch values;
};

/// What one pass has seen of a source or table. Without event time, every row's time is 0.
struct Observations {
  std::uint64_t rows = 0;
  std::uint64_t duplicate = 0;
  std::uint64_t rejected = 0;
  bool is_cut_short = false;
  bool is_pipe = false;
  /// How many rows the engine reads at a time.
  double chunk_rows = 0;
  Range times{end_of_time, start_of_time};
  /// To within 1%.
  Histogram delays{8};

  // The rest covers only the rows that pass the stream's filter.
  std::uint64_t kept_rows = 0;
  /// Part of the filter needs a table, and was taken to be true.
  bool has_unknown_filter = false;
  std::vector<TimeHistogram> times_by_shard;
  std::vector<PartitionSketch> partitions_by_shard;
  /// By declared field.
  std::vector<FieldObservations> fields;
  std::vector<std::string> key_names;
  DistinctSketch keys;
  TopKeySketch top_key;
  /// Only for a joined stream whose key needs no table.
  std::optional<KeySample> key_sample;

  [[nodiscard]] double rows_between(std::int64_t from, std::int64_t before) const noexcept {
    double sum = 0;
    for (const TimeHistogram& shard : times_by_shard) sum += shard.rows_between(from, before);
    return sum;
  }
  /// The most kept rows in any stretch of this many ticks.
  [[nodiscard]] double most_rows_in(std::int64_t ticks) const;
};

/// `Plan::streams`, then `Plan::tables`.
using AllObservations = std::vector<Observations>;

/// Reads all inputs side by side, so that one writer can feed several pipes.
[[nodiscard]] AllObservations observe_inputs(const Plan& plan, std::size_t shards, const SurveyOptions& options);

}  // namespace weir
