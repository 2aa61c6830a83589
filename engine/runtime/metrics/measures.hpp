#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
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

/// Counts numbers that are not negative, in buckets that widen with their values.
class Histogram {
 public:
  /// A bucket is less than 2 / 2^`exact_bits` of its values wide: 3% for 6 bits.
  explicit Histogram(unsigned exact_bits = 6)
      : exact_bits_(exact_bits), buckets_(std::size_t{65 - exact_bits} << (exact_bits - 1)) {}

  void add(std::int64_t number) noexcept {
    const auto bits = static_cast<std::uint64_t>(number);
    const auto shift = static_cast<unsigned>(std::bit_width(bits >> exact_bits_));
    Bucket& bucket = buckets_[(std::size_t{shift} << (exact_bits_ - 1)) + (bits >> shift)];
    bucket.lowest.set(std::min(bucket.lowest.get(), number));
    bucket.highest.set(std::max(bucket.highest.get(), number));
    bucket.sum.add(static_cast<double>(number));
    bucket.count.add(1);
  }
  void add(Duration duration) noexcept { add(std::max(duration, Duration()).count()); }

  /// A number that did occur.
  [[nodiscard]] std::int64_t quantile(double share) const noexcept;
  /// Of durations.
  [[nodiscard]] Quantiles quantiles() const noexcept;
  /// The share of the numbers that are at most `limit`.
  [[nodiscard]] double share_within(std::int64_t limit) const noexcept;

 private:
  struct Bucket {
    Counter count;
    Published<double> sum;
    Published<std::int64_t> lowest{std::numeric_limits<std::int64_t>::max()};
    Published<std::int64_t> highest;
  };

  [[nodiscard]] std::uint64_t count() const noexcept;

  unsigned exact_bits_;
  std::vector<Bucket> buckets_;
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
