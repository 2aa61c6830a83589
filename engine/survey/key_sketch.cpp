#include "survey/key_sketch.hpp"

#include <algorithm>
#include <bit>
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

}  // namespace weir
