#include "survey/time_histogram.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace weir {

void TimeHistogram::coarsen() {
  for (const auto& [bucket, rows] : std::exchange(counts_, {})) counts_[bucket >> 1] += rows;
  ++shift_;
}

void TimeHistogram::finish() {
  for (const auto& [bucket, rows] : counts_) buckets_.push_back(bucket);
  std::ranges::sort(buckets_);
  for (const std::int64_t bucket : buckets_) rows_before_.push_back(rows() + static_cast<double>(counts_[bucket]));
  counts_ = {};
}

double TimeHistogram::rows_before(std::int64_t time) const noexcept {
  const std::int64_t bucket = time >> shift_;
  const std::size_t index = std::lower_bound(buckets_.begin(), buckets_.end(), bucket) - buckets_.begin();
  if (index == buckets_.size() || buckets_[index] != bucket) return rows_before_[index];
  const double part = std::ldexp(static_cast<double>(time - (bucket << shift_)), -static_cast<int>(shift_));
  return std::lerp(rows_before_[index], rows_before_[index + 1], part);
}

std::int64_t TimeHistogram::time_of_row(double row) const noexcept {
  const std::size_t index = std::upper_bound(rows_before_.begin(), rows_before_.end(), row) - rows_before_.begin() - 1;
  const double part = (row - rows_before_[index]) / (rows_before_[index + 1] - rows_before_[index]);
  return (buckets_[index] << shift_) + static_cast<std::int64_t>(std::ldexp(part, static_cast<int>(shift_)));
}

std::vector<std::int64_t> TimeHistogram::landmarks(std::size_t count) const {
  std::vector<std::int64_t> times;
  double next = 0;
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    if (rows_before_[index + 1] < next && index + 1 < buckets_.size()) continue;
    times.push_back(buckets_[index] << shift_);
    next = rows_before_[index + 1] + (rows() / static_cast<double>(count));
  }
  return times;
}

}  // namespace weir
