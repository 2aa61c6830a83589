#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "operators/join/step_reader.hpp"
#include "state/pool.hpp"
#include "state/work.hpp"

namespace weir {

/// An open-addressing table over the rows of one input and partition, which lasts for one step.
///
/// Rows are numbered from 1. A slot holds the high bits of a hash and the number of the last row with those bits, and
/// each row links to the one before it. Rows in one chain may still differ in their keys.
class RowTable {
 public:
  explicit RowTable(Account& account)
      : cells_(&account), hashes_(&account), masks_(&account), times_(&account), slots_(&account) {}

  /// Also frees the room that the last rows were far from needing.
  void clear();
  /// Where up to `batch_rows` more rows go. `commit` then says how many did.
  [[nodiscard]] RowArrays room();
  void commit(std::size_t rows) noexcept { end_ += rows; }
  /// After the last row: enters them. Returns whether it is done.
  bool build(Work& budget);

  /// Behind the last row.
  [[nodiscard]] std::size_t end() const noexcept { return end_; }
  [[nodiscard]] const std::int64_t* cells() const noexcept { return cells_.data(); }
  [[nodiscard]] const std::int64_t* times() const noexcept { return times_.data(); }
  [[nodiscard]] const std::uint64_t* masks() const noexcept { return masks_.data(); }
  /// The row before each in its chain, or 0. Once it is built, they take the place of the hashes.
  [[nodiscard]] const std::uint32_t* links() const noexcept { return hashes_.data(); }

  /// What a loop needs to search it.
  struct Slots {
    std::uint32_t* slots;
    std::uint32_t mask;

    /// The slot that has this hash's chain, or would get it. So many are `passed` already.
    [[nodiscard, gnu::always_inline]] std::uint32_t& of(std::uint32_t hash, std::uint32_t passed = 0) const noexcept {
      std::uint32_t at = (hash + passed) & mask;
      // One test for both an empty slot and a hit, since only a third case is rare enough to predict.
      while (std::min(slots[at], (slots[at] ^ hash) & ~mask) != 0) [[unlikely]] {
        at = (at + 1) & mask;
      }
      return slots[at];
    }
    /// The last row of the chain, or 0.
    [[nodiscard, gnu::always_inline]] std::uint32_t find(std::uint32_t hash) const noexcept { return of(hash) & mask; }
  };
  [[nodiscard]] Slots slots() noexcept { return {slots_.data(), slot_mask_}; }

 private:
  std::pmr::vector<std::int64_t> cells_;
  std::pmr::vector<std::uint32_t> hashes_;
  std::pmr::vector<std::uint64_t> masks_;
  std::pmr::vector<std::int64_t> times_;
  std::pmr::vector<std::uint32_t> slots_;
  std::uint32_t slot_mask_ = 0;
  std::size_t end_ = 1;
  /// Rows before this are in the slots. 0 until those have been emptied.
  std::size_t built_ = 0;
  /// How often it has been far too large, with no time between when it was not.
  std::size_t times_oversized_ = 0;
};

}  // namespace weir
