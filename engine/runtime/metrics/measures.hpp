#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>
#include <weir/stats.hpp>

#include "state/counter.hpp"

// Instruments that one thread at a time writes and any thread reads, with no lock.

namespace weir {

[[nodiscard]] inline Duration steady_now() noexcept { return std::chrono::steady_clock::now().time_since_epoch(); }

/// Adds up the time that one thread spends on something. A stretch counts while it lasts.
class Stopwatch {
 public:
  // One number holds it all, so that a reader cannot count a stretch twice: a running watch is negative.
  void start() noexcept { reading_.set(total_ - steady_now() - running_offset); }
  void stop() noexcept { reading_.set(total_ = total()); }
  /// Stops, and leaves out the last stretch.
  void cancel() noexcept { reading_.set(total_); }

  [[nodiscard]] Duration total() const noexcept {
    const Duration reading = reading_.get();
    return reading >= Duration() ? reading : reading + running_offset + steady_now();
  }

 private:
  static constexpr Duration running_offset = Duration::max() / 2;

  Duration total_{};
  Published<Duration> reading_;
};

/// Counts durations in sixteen buckets for each power of two.
class Histogram {
 public:
  void add(Duration duration) noexcept {
    const auto value = static_cast<std::uint64_t>(std::max(duration, Duration()).count());
    const unsigned shift = std::max(static_cast<unsigned>(std::bit_width(value)), precision + 1) - precision - 1;
    buckets_[(shift << precision) + (value >> shift)].add(1);
    sum_seconds_.add(static_cast<double>(value) * 1e-9);
    max_.set(std::max(max_.get(), duration));
  }

  [[nodiscard]] Quantiles quantiles() const noexcept;

 private:
  static constexpr unsigned precision = 4;

  std::array<Counter, std::size_t{64} << precision> buckets_{};
  Published<double> sum_seconds_;
  Published<Duration> max_;
};

/// The first few different keys.
class KeySamples {
 public:
  [[nodiscard]] bool is_full() const noexcept { return size_.load(std::memory_order_relaxed) == keys_.size(); }
  void add(std::string key);
  [[nodiscard]] std::vector<std::string> all() const {
    return {keys_.begin(), keys_.begin() + static_cast<std::ptrdiff_t>(size_.load(std::memory_order_acquire))};
  }

 private:
  std::array<std::string, 3> keys_;
  std::atomic<std::size_t> size_{0};
};

/// A short text that changes now and then.
class PublishedText {
 public:
  void set(std::string text);
  /// Empty while it is being changed.
  [[nodiscard]] std::string get() const;

 private:
  /// Odd during a change.
  std::atomic<std::uint64_t> version_{0};
  std::atomic<std::size_t> size_{0};
  std::array<std::atomic<char>, 128> text_{};
};

}  // namespace weir
