#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <vector>
#include <weir/engine.hpp>
#include <weir/spec.hpp>

#include "outcome.hpp"
#include "status/history.hpp"
#include "status/log_watch.hpp"
#include "status/observation.hpp"
#include "status/source_watch.hpp"

namespace weir::cli {

/// Follows a run from before its engine exists until after it has ended. Any thread may call it. Workers never do,
/// so its lock is none of theirs.
class Monitor {
 public:
  static constexpr std::chrono::milliseconds sample_interval{500};

  /// The spec outlives it.
  explicit Monitor(const PipelineSpec& spec);

  /// The engine must live until `end`.
  void start(const Engine& engine);
  /// Call it every `sample_interval`, or more often.
  void sample();
  void end(const Outcome& outcome);

  [[nodiscard]] const PipelineSpec& spec() const noexcept { return *spec_; }
  /// It needs the engine's log from level `info` up, and has a lock of its own.
  [[nodiscard]] LogWatch& log_watch() noexcept { return log_watch_; }
  /// With the engine's counters as they are now.
  [[nodiscard]] Observation observe();
  [[nodiscard]] History history() const;

 private:
  struct Sample {
    double seconds;
    Stats stats;
  };

  void record(Stats stats);

  const PipelineSpec* spec_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  mutable std::mutex mutex_;
  const Engine* engine_ = nullptr;
  Observation latest_;
  std::deque<Sample> samples_;
  std::vector<SourceWatch> watches_;
  History history_;
  LogWatch log_watch_;
};

}  // namespace weir::cli
