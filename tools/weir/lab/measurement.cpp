#include "lab/measurement.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <weir/engine.hpp>

#include "lab/common.hpp"

#ifdef WEIR_HAS_JEMALLOC
#include <jemalloc/jemalloc.h>

#include "wording.hpp"
#endif

namespace weir::lab {
namespace {

using Clock = std::chrono::steady_clock;

std::optional<std::uint64_t> allocated_bytes() {
#ifdef WEIR_HAS_JEMALLOC
  // Its statistics stand still until the epoch is advanced.
  std::uint64_t epoch = 1;
  std::size_t allocated = 0;
  std::size_t size = sizeof allocated;
  if (mallctl("epoch", nullptr, nullptr, &epoch, sizeof epoch) == 0 &&
      mallctl("stats.allocated", &allocated, &size, nullptr, 0) == 0) {
    return allocated;
  }
#endif
  return std::nullopt;
}

std::size_t used_bytes(const StateStats& state) {
  return state.slab_bytes + state.join_table_bytes + state.aggregate_bytes + state.dedup_bytes + state.table_bytes;
}

/// Gathers a run's snapshots, in bounded memory. Not thread-safe.
class Recorder {
 public:
  explicit Recorder(const PipelineSpec& spec) : tick_seconds_(cli::seconds_of(tick_of(spec))) {}

  void add(const Stats& stats) {
    Snapshot now = snapshot_of(stats);
    // Asking jemalloc takes a while, so it is asked only when state has grown by a little.
    if (now.state.bytes > next_allocator_check_) {
      next_allocator_check_ = now.state.bytes + (now.state.bytes / 200);
      totals().allocator_bytes = std::max(totals().allocator_bytes, allocated_bytes());
    }
    if (used_bytes(now.state) >= used_bytes(result_.peak.state)) result_.peak = now;
    // The first rows are counted a moment before their time is known.
    const bool has_time = std::ranges::any_of(stats.sources, [](const SourceStats& at) { return !!at.newest; });
    if (!has_time || now.rows_read < next_point_rows_) return;
    next_point_rows_ = now.rows_read + std::max<std::uint64_t>(1, now.rows_read / 1024);
    result_.curve.push_back(std::move(now));
    if (result_.curve.size() == 2 * curve_points) thin_curve();
  }

  /// With a tiny slide there are more windows than are worth a snapshot.
  [[nodiscard]] bool wants_next_window() noexcept {
    ++windows_;
    return windows_ % (1 + (windows_ / 1024)) == 0;
  }

  [[nodiscard]] Measurement finish(const Stats& stats) && {
    add(stats);
    for (const SourceStats& source : stats.sources) {
      totals().rows_read += source.read;
      totals().late_rows += source.late;
    }
    for (const OutputStats& output : stats.outputs) totals().result_rows += output.rows;
    totals().shards = stats.shards;
    totals().keeps_state = std::ranges::any_of(stats.stages, &StageStats::keeps_state);
    StateStats& peak = result_.peak.state;
    peak.rows = stats.state.peak_rows;
    peak.bytes = stats.state.peak_bytes;
    peak.slack_bytes = peak.bytes - std::min(peak.bytes, used_bytes(peak));
    return std::move(result_);
  }

 private:
  static constexpr std::size_t curve_points = 300;

  [[nodiscard]] Totals& totals() noexcept { return result_.totals; }

  [[nodiscard]] double newest_time(const Stats& stats) const {
    std::optional<std::int64_t> newest;
    for (const SourceStats& source : stats.sources) {
      if (source.newest) newest = std::max(newest, std::optional(source.newest->ticks));
    }
    return static_cast<double>(newest.value_or(0)) * tick_seconds_;
  }

  [[nodiscard]] Snapshot snapshot_of(const Stats& stats) const {
    Snapshot snapshot{newest_time(stats), 0, stats.state, {}};
    for (const SourceStats& source : stats.sources) {
      snapshot.rows_read += source.read - source.rejected;
      snapshot.sources.push_back({source.held_rows, source.held_bytes});
    }
    return snapshot;
  }

  /// Keeps points that are evenly spaced in rows.
  void thin_curve() {
    const std::uint64_t spacing = 1 + (result_.curve.back().rows_read / curve_points);
    const auto are_close = [&](const Snapshot& left, const Snapshot& right) {
      return left.rows_read / spacing == right.rows_read / spacing;
    };
    result_.curve.erase(std::unique(result_.curve.begin(), result_.curve.end(), are_close), result_.curve.end());
  }

  double tick_seconds_;
  Measurement result_;
  std::size_t next_allocator_check_ = 0;
  std::uint64_t next_point_rows_ = 1;
  std::uint64_t windows_ = 0;
};

Measurement run_and_record(PipelineSpec spec) {
  using namespace std::chrono_literals;
  const auto start = Clock::now();
  Recorder recorder(spec);
  // Workers may close a window before the engine's constructor has returned.
  std::mutex mutex;
  const Engine* running = nullptr;
  if (!Pipeline(spec).has_stages()) {
    spec.on_window_close = [&](const WindowBounds&) {
      const std::scoped_lock lock(mutex);
      if (running != nullptr && recorder.wants_next_window()) recorder.add(running->stats());
    };
  }
  std::unique_lock lock(mutex);
  Engine engine(Pipeline(std::move(spec)), {.mode = Mode::sharded, .connectors = all_connectors(), .read_only = true});
  running = &engine;
  lock.unlock();

  // Looking takes a worker's core for a moment, so a longer run is looked at less often.
  while (!engine.wait_for(std::max<Duration>(100us, (Clock::now() - start) / 200))) {
    const std::scoped_lock look(mutex);
    recorder.add(engine.stats());
  }
  const double seconds = cli::seconds_of(Clock::now() - start);
  Measurement result = std::move(recorder).finish(engine.stats());
  result.totals.seconds = seconds;
  return result;
}

}  // namespace

Measurement measure(PipelineSpec spec) {
  Measurement failed;
  try {
    return run_and_record(std::move(spec));
  } catch (const Error& error) {
    failed.totals.failure = error.kind();
    failed.error = error.what();
  } catch (const std::bad_alloc&) {
    failed.totals.failure = ErrorKind::memory;
    failed.error = "It ran out of memory.";
  }
  return failed;
}

}  // namespace weir::lab
