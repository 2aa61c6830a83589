#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <memory_resource>

namespace weir {

/// How often each rank occurs, and a cursor into them. From one result to the next, the cursor takes no more steps than
/// rows have come and gone.
class Percentile {
 public:
  explicit Percentile(std::pmr::polymorphic_allocator<> allocator) : counts_(allocator), cursor_(counts_.end()) {}
  Percentile(const Percentile&) = delete;
  Percentile& operator=(const Percentile&) = delete;

  [[nodiscard]] const std::pmr::map<std::uint64_t, std::int64_t>& counts() const noexcept { return counts_; }

  void add(std::uint64_t rank, std::int64_t count) {
    const auto entry = counts_.try_emplace(rank).first;
    if (cursor_ == counts_.end() || rank < cursor_->first) before_ += count;
    if ((entry->second += count) != 0) return;
    if (entry == cursor_) ++cursor_;
    counts_.erase(entry);
  }

  /// The rank that has `place` others before it. There is at least one.
  [[nodiscard]] std::uint64_t at(std::int64_t place) noexcept {
    while (cursor_ != counts_.begin() && (cursor_ == counts_.end() || place < before_)) before_ -= (--cursor_)->second;
    while (place >= before_ + cursor_->second && std::next(cursor_) != counts_.end()) before_ += (cursor_++)->second;
    return cursor_->first;
  }

 private:
  std::pmr::map<std::uint64_t, std::int64_t> counts_;
  std::pmr::map<std::uint64_t, std::int64_t>::iterator cursor_;
  /// The sum of the counts before the cursor.
  std::int64_t before_ = 0;
};

}  // namespace weir
