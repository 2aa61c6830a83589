#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "operators/aggregate/folds.hpp"
#include "operators/batch.hpp"
#include "state/pool.hpp"
#include "vector/column.hpp"

namespace weir {

/// A cache in front of the partial aggregates, for groups of a few short values. Each value is a part of its key, of
/// sixteen bytes, and so are a row's windows. A hit spares the packing and hashing of a key of cells.
class RecentTotals {
 public:
  static constexpr std::size_t most_groups = 3;

  /// Few keys get so much room that they seldom share a place.
  [[nodiscard]] static constexpr std::size_t lines_for(std::size_t keys) noexcept {
    return std::bit_ceil(std::clamp<std::size_t>(std::max(4 * keys, std::min<std::size_t>(32 * keys, 1024)), 64, 8192));
  }

  explicit RecentTotals(Account& account) : lines_(&account), taken_(&account) {}

  /// Sets `totals` for the rows that it knows, by row, and leaves the others in `missed`.
  void find(const Batch& batch, Columns groups, RowNumbers rows, Total** totals, Selection& missed);
  /// For the rows that the last `find` has missed.
  void remember(Columns groups, RowNumbers rows, Total* const* totals);
  void forget_all() noexcept;

  /// Each part is a column of two words a row.
  using Parts = std::array<const char*, most_groups + 1>;

 private:
  void choose_parts(const Batch& batch, Columns groups, RowNumbers rows);
  void vacate(std::size_t place) noexcept;
  void resize(std::size_t lines);
  [[nodiscard]] std::size_t line_words() const noexcept { return (2 * part_count_) + 1; }

  Parts parts_{};
  /// 0 if the batch in hand cannot be cached.
  std::size_t part_count_ = 0;
  /// Of all rows, where windows are no part of the key. Otherwise it is empty.
  Range window_;
  /// The parts that are made of words: the word, and whether it is null.
  std::array<std::array<WordPair, batch_rows>, most_groups> widened_{};
  /// An open-addressing table. A line is the words of a key, and the address of its totals.
  std::pmr::vector<std::uint64_t> lines_;
  std::size_t line_count_ = 0;
  std::pmr::vector<std::uint16_t> taken_;
};

}  // namespace weir
