#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "types/numbers.hpp"

namespace weir {

/// Counts delays, in buckets that are less than 1% of their values wide.
class DelayHistogram {
 public:
  /// `delay` is not negative.
  void add(std::int64_t delay) {
    const auto ticks = static_cast<std::uint64_t>(delay);
    const auto shift = static_cast<unsigned>(std::bit_width(ticks >> exact_bits));
    const std::size_t index = (std::size_t{shift} << (exact_bits - 1)) + (ticks >> shift);
    if (index >= buckets_.size()) buckets_.resize(index + 1);
    Bucket& bucket = buckets_[index];
    bucket = {bucket.rows + 1, std::min(bucket.lowest, delay), std::max(bucket.highest, delay)};
    ++rows_;
  }

  /// A delay that did occur.
  [[nodiscard]] std::int64_t quantile(double share) const noexcept;
  /// The share of rows whose delay is at most `limit`.
  [[nodiscard]] double share_within(std::int64_t limit) const noexcept;

 private:
  static constexpr unsigned exact_bits = 8;

  struct Bucket {
    std::uint64_t rows = 0;
    std::int64_t lowest = highest_int;
    std::int64_t highest = 0;
  };

  std::vector<Bucket> buckets_;
  std::uint64_t rows_ = 0;
};

}  // namespace weir
