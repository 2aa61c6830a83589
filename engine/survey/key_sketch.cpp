#include "survey/key_sketch.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace weir {

void DistinctSketch::follow(std::uint64_t hash) {
  if (const std::uint64_t last = std::exchange(last_rows_[hash], rows_); last != 0) {
    Gaps& gaps = gaps_[std::bit_width(rows_ - last)];
    gaps.count += weight_;
    gaps.sum += weight_ * static_cast<double>(rows_ - last);
    return;
  }
  first_sightings_ += weight_;
  while (last_rows_.size() > most_followed) {
    threshold_ -= threshold_ / 4;
    weight_ /= 0.75;
    std::erase_if(last_rows_, [this](const auto& followed) { return followed.first > threshold_; });
  }
}

double DistinctSketch::distinct() const noexcept { return std::min(first_sightings_, static_cast<double>(rows_)); }

double DistinctSketch::distinct_in(double rows) const noexcept {
  if (rows_ == 0) return 0;
  double sum = first_sightings_ * rows;
  for (const Gaps& gaps : gaps_) sum += std::min(gaps.sum, gaps.count * rows);
  return std::min({sum / static_cast<double>(rows_), distinct(), rows});
}

void TopKeySketch::add(std::uint64_t hash) noexcept {
  Vote& vote = votes_[hash % vote_count];
  if (vote.hash != hash) {
    if (vote.lead > 0) {
      --vote.lead;
      return;
    }
    vote = {.hash = hash};
  }
  ++vote.lead;
  top_rows_ = std::max(top_rows_, ++vote.rows);
}

void PartitionSketch::add(std::uint8_t partition) {
  ++levels_.front().open_run[partition];
  ++rows_;
  for (std::size_t level = 0; rows_ % (shortest_run << level) == 0; ++level) {
    if (level + 1 == levels_.size()) levels_.emplace_back();
    Counts counts = std::exchange(levels_[level].open_run, {});
    for (std::size_t i = 0; i < counts.size(); ++i) levels_[level + 1].open_run[i] += counts[i];
    for (unsigned bits = PaneStore::most_partition_bits; bits > 0; --bits) {
      const std::span<const std::uint64_t> parts(counts.data(), std::size_t{1} << bits);
      double& top = levels_[level].top_share[bits];
      top = std::max(top, static_cast<double>(std::ranges::max(parts)) / static_cast<double>(shortest_run << level));
      for (std::size_t i = 0; i < parts.size() / 2; ++i) counts[i] = counts[2 * i] + counts[(2 * i) + 1];
    }
  }
}

double PartitionSketch::fullest(double rows, unsigned bits) const noexcept {
  if (bits == 0 || levels_.size() == 1) return std::ldexp(rows, -static_cast<int>(bits));
  const std::size_t last = levels_.size() - 2;
  const double place = std::min(std::log2(std::max(rows / shortest_run, 1.0)), static_cast<double>(last));
  const auto below = static_cast<std::size_t>(place);
  return rows * std::lerp(levels_[below].top_share[bits], levels_[std::min(below + 1, last)].top_share[bits],
                          place - std::floor(place));
}

void KeySample::add(std::uint64_t hash, std::int64_t time) {
  if (covers(hash)) rows_.push_back({hash, time});
  while (rows_.size() == most_rows) {
    threshold_ /= 2;
    std::erase_if(rows_, [this](const Row& row) { return !covers(row.hash); });
  }
}

void KeySample::finish() { std::ranges::sort(rows_); }

}  // namespace weir
