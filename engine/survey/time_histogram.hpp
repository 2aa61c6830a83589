#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace weir {

/// Counts rows by event time. Only buckets that hold a row exist, so a stray time costs one bucket. They double in
/// width whenever there are too many. All rows are added before `finish`, and all questions come after it.
class TimeHistogram {
 public:
  explicit TimeHistogram(std::size_t most_buckets) : most_buckets_(most_buckets) {}

  void add(std::int64_t time) {
    ++counts_[time >> shift_];
    while (counts_.size() > most_buckets_) coarsen();
  }
  void finish();

  [[nodiscard]] double rows() const noexcept { return rows_before_.back(); }
  /// Rows are taken to be spread evenly over their bucket.
  [[nodiscard]] double rows_before(std::int64_t time) const noexcept;
  [[nodiscard]] double rows_between(std::int64_t from, std::int64_t before) const noexcept {
    return from < before ? rows_before(before) - rows_before(from) : 0;
  }
  /// The reverse of `rows_before`, for fewer than all rows.
  [[nodiscard]] std::int64_t time_of_row(double row) const noexcept;
  /// About `count` times from the first row to the last, with as many rows between each and the next.
  [[nodiscard]] std::vector<std::int64_t> landmarks(std::size_t count) const;

 private:
  void coarsen();

  std::size_t most_buckets_;
  unsigned shift_ = 0;
  std::unordered_map<std::int64_t, std::uint64_t> counts_;
  /// In order.
  std::vector<std::int64_t> buckets_;
  /// For each bucket, and for the end.
  std::vector<double> rows_before_{0};
};

}  // namespace weir
