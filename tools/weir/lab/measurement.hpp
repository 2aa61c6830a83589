#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include <weir/error.hpp>
#include <weir/spec.hpp>
#include <weir/stats.hpp>

namespace weir::lab {

struct SourceState {
  std::uint64_t rows = 0;
  std::uint64_t bytes = 0;
};

/// State at one moment of a run.
struct Snapshot {
  /// The newest event time, in seconds since 1970.
  double time = 0;
  std::uint64_t rows_read = 0;
  StateStats state;
  std::vector<SourceState> sources;
};

/// The plain numbers of a run.
struct Totals {
  std::uint64_t rows_read = 0;
  std::uint64_t late_rows = 0;
  std::uint64_t result_rows = 0;
  std::size_t shards = 1;
  double seconds = 0;
  std::uint64_t peak_rss_bytes = 0;
  /// The most that jemalloc was seen to have handed out, for all purposes.
  std::optional<std::uint64_t> allocator_bytes;
  /// Of a stage that no window and no ttl frees.
  bool keeps_state = false;
  std::optional<ErrorKind> failure;
};

struct Measurement {
  Totals totals;
  std::string error;
  /// The totals are the engine's own peaks. The parts are those of the fullest snapshot, and slack is the rest.
  Snapshot peak;
  /// A few hundred at most, in order.
  std::vector<Snapshot> curve;
};

/// Runs a pipeline of files to its end, as `weir run` would. What goes wrong is in the result.
[[nodiscard]] Measurement measure(PipelineSpec spec);

/// The same in a child process, whose memory no other run has touched. This process must have no other thread.
[[nodiscard]] Measurement measure_apart(const PipelineSpec& spec);

}  // namespace weir::lab
