#include "survey/delay_histogram.hpp"

namespace weir {

std::int64_t DelayHistogram::quantile(double share) const noexcept {
  const double wanted = std::min(share, 1.0) * static_cast<double>(rows_);
  std::uint64_t seen = 0;
  for (const Bucket& bucket : buckets_) {
    seen += bucket.rows;
    if (bucket.rows > 0 && static_cast<double>(seen) >= wanted) return bucket.highest;
  }
  return 0;
}

double DelayHistogram::share_within(std::int64_t limit) const noexcept {
  double within = 0;
  for (const Bucket& bucket : buckets_) {
    if (bucket.rows == 0 || bucket.lowest > limit) continue;
    const auto covered = static_cast<double>(std::min(limit, bucket.highest) - bucket.lowest) + 1;
    within += static_cast<double>(bucket.rows) * covered / (static_cast<double>(bucket.highest - bucket.lowest) + 1);
  }
  return rows_ == 0 ? 1 : within / static_cast<double>(rows_);
}

}  // namespace weir
