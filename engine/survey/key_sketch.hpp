#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "state/pane_store.hpp"

namespace weir {

/// How many distinct values there are in all, and in any run of rows.
///
/// It follows the values whose hash is below a threshold, which falls as more come. A value is new to a run of n rows
/// in min(gap, n) of the runs that hold it, where the gap is the number of rows since it last came. So the gaps give
/// the mean number of distinct values for every n at once.
class DistinctSketch {
 public:
  void add(std::uint64_t hash) {
    ++rows_;
    if (hash <= threshold_) follow(hash);
  }

  [[nodiscard]] double distinct() const noexcept;
  [[nodiscard]] double distinct_in(double rows) const noexcept;

 private:
  static constexpr std::size_t most_followed = 8192;

  /// Gaps of one bit width.
  struct Gaps {
    double count = 0;
    double sum = 0;
  };

  void follow(std::uint64_t hash);

  std::uint64_t rows_ = 0;
  std::uint64_t threshold_ = ~std::uint64_t{0};
  /// How many values each followed one stands for.
  double weight_ = 1;
  std::unordered_map<std::uint64_t, std::uint64_t> last_rows_;
  std::array<Gaps, 65> gaps_{};
  double first_sightings_ = 0;
};

/// Finds how often the most frequent key comes. Keys are spread over many majority votes, and a key is counted for as
/// long as it leads its own, so the answer is never too high.
class TopKeySketch {
 public:
  void add(std::uint64_t hash) noexcept;
  [[nodiscard]] std::uint64_t top_rows() const noexcept { return top_rows_; }

 private:
  struct Vote {
    std::uint64_t hash = 0;
    std::uint64_t lead = 0;
    std::uint64_t rows = 0;
  };

  static constexpr std::size_t vote_count = 8192;

  std::vector<Vote> votes_ = std::vector<Vote>(vote_count);
  std::uint64_t top_rows_ = 0;
};

/// How unevenly runs of rows fall on a join's partitions. A key may be hot for a moment only, so it looks at runs of
/// every length that is a power of two.
class PartitionSketch {
 public:
  void add(std::uint8_t partition);
  /// The most that one of 2^`bits` partitions gets of a run of so many rows.
  [[nodiscard]] double fullest(double rows, unsigned bits) const noexcept;

 private:
  static constexpr std::uint64_t shortest_run = 1024;
  using Counts = std::array<std::uint64_t, std::size_t{1} << PaneStore::most_partition_bits>;

  /// For runs of one length.
  struct Level {
    Counts open_run{};
    /// By bits, over the runs that have ended.
    std::array<double, PaneStore::most_partition_bits + 1> top_share{};
  };

  std::uint64_t rows_ = 0;
  /// No run of the last has ended.
  std::vector<Level> levels_ = std::vector<Level>(1);
};

/// All rows of the keys whose hash is below a threshold, which falls as more come. Streams thus sample the same keys.
/// All rows are added before `finish`, and all questions come after it.
class KeySample {
 public:
  struct Row {
    std::uint64_t hash = 0;
    std::int64_t time = 0;

    auto operator<=>(const Row&) const = default;
  };

  void add(std::uint64_t hash, std::int64_t time);
  void finish();

  [[nodiscard]] bool covers(std::uint64_t hash) const noexcept { return hash < threshold_; }
  /// In order.
  [[nodiscard]] std::span<const Row> rows() const noexcept { return rows_; }

 private:
  static constexpr std::size_t most_rows = 16384;

  std::uint64_t threshold_ = ~std::uint64_t{0};
  std::vector<Row> rows_;
};

}  // namespace weir
