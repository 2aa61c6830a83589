#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// Random draws that are the same on every platform, which those of <random> and anything built on pow() are not.

namespace weir::gen {

/// SplitMix64, started afresh for each row: a row follows from its number alone, so two files can agree on it.
class Random {
 public:
  /// `purpose` keeps apart the draws that different parts of a workload make for one number.
  Random(std::uint64_t seed, std::uint64_t purpose, std::uint64_t number) noexcept
      : state_(mix(mix(mix(seed) + purpose) + number)) {}

  [[nodiscard]] std::uint64_t next() noexcept { return mix(state_ += 0x9E3779B97F4A7C15U); }
  /// From 0 to `bound - 1`.
  [[nodiscard]] std::int64_t below(std::int64_t bound) noexcept {
    return static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(bound));
  }
  [[nodiscard]] std::string_view one_of(std::span<const std::string_view> words) noexcept {
    return words[next() % words.size()];
  }

 private:
  static constexpr std::uint64_t mix(std::uint64_t bits) noexcept {
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
};

/// Draws from 0 to `count - 1`, where k has the weight 1 / (k + 1)^exponent. An exponent of 0 is uniform.
class Zipf {
 public:
  Zipf(std::int64_t count, double exponent) : count_(count) {
    if (exponent == 0) return;
    constexpr double first_weight = 0x1p38;
    std::int64_t total = 0;
    for (std::int64_t rank = 1; rank <= count; ++rank) {
      totals_.push_back(total += static_cast<std::int64_t>(first_weight / power(static_cast<double>(rank), exponent)));
    }
  }

  [[nodiscard]] std::int64_t draw(Random& random) const noexcept {
    if (totals_.empty()) return random.below(count_);
    return std::ranges::upper_bound(totals_, random.below(totals_.back())) - totals_.begin();
  }

 private:
  /// Made of products and square roots only, which IEEE 754 rounds alike everywhere.
  static double power(double base, double exponent) noexcept {
    constexpr unsigned fraction_bits = 12;
    for (unsigned i = 0; i < fraction_bits; ++i) base = std::sqrt(base);
    double result = 1;
    for (auto bits = static_cast<unsigned>(exponent * (1U << fraction_bits)); bits != 0; bits >>= 1U, base *= base) {
      if ((bits & 1U) != 0) result *= base;
    }
    return result;
  }

  std::int64_t count_;
  std::vector<std::int64_t> totals_;
};

}  // namespace weir::gen
