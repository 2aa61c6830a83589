#include "status/monitor.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

namespace weir::cli {
namespace {

/// What "of late" means for rates and busy shares.
constexpr double recent_seconds = 5;

std::size_t machine_bytes() {
  const auto installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::size_t container = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> container ? std::min(installed, container) : installed;
}

}  // namespace

Monitor::Monitor(const PipelineSpec& spec) : spec_(&spec) {
  for (const SourceSpec& source : spec.sources) watches_.emplace_back(spec, source);
  latest_.machine_bytes = machine_bytes();
  latest_.now = latest_.earlier = zero_stats(spec);
  latest_.timings.resize(spec.sources.size());
}

void Monitor::start(const Engine& engine) {
  const std::scoped_lock lock(mutex_);
  engine_ = &engine;
  latest_.has_started = true;
  record(engine.stats());
}

void Monitor::sample() {
  const std::scoped_lock lock(mutex_);
  if (engine_ != nullptr) record(engine_->stats());
}

void Monitor::end(const Outcome& outcome) {
  const std::scoped_lock lock(mutex_);
  engine_ = nullptr;
  latest_.ending = outcome.ending;
  if (outcome.ending == Ending::failed) latest_.error_message = outcome.error_message;
  record(outcome.stats);
}

Observation Monitor::observe() {
  const std::scoped_lock lock(mutex_);
  if (engine_ != nullptr) record(engine_->stats());
  if (!latest_.has_started && !latest_.ending) latest_.seconds = seconds_of(std::chrono::steady_clock::now() - start_);
  latest_.outages = log_watch_.outages();
  return latest_;
}

History Monitor::history() const {
  const std::scoped_lock lock(mutex_);
  return history_;
}

void Monitor::record(Stats stats) {
  const double seconds = seconds_of(std::chrono::steady_clock::now() - start_);
  const bool is_rebalancing = log_watch_.is_rebalancing();
  for (std::size_t i = 0; i < watches_.size(); ++i) {
    // The engine keeps its partitions' state through a rebalance, but none of them is this process's meanwhile.
    if (is_rebalancing) stats.sources[i].slowest.clear();
    watches_[i].update(seconds, stats.sources[i], stats);
    latest_.timings[i] = watches_[i].timing();
  }
  if (stats.state.bytes > latest_.fullest.bytes) latest_.fullest = stats.state;
  history_.add(seconds, stats);

  if (samples_.empty() || seconds - samples_.back().seconds >= seconds_of(sample_interval)) {
    samples_.push_back({seconds, stats});
    while (samples_.size() > 1 && seconds - samples_[1].seconds >= recent_seconds) samples_.pop_front();
    latest_.earlier = samples_.front().stats;
  }
  latest_.recent_seconds = seconds - samples_.front().seconds;
  latest_.seconds = seconds;
  latest_.now = std::move(stats);
}

}  // namespace weir::cli
