#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "operators/aggregate/folds.hpp"
#include "state/key.hpp"
#include "vector/column.hpp"

namespace weir {

/// A cache in front of the partial aggregates, for groups of one small value or none. Most dashboards have a handful of
/// such groups, and a hit spares the packing and hashing of a key.
class RecentTotals {
 public:
  /// The longest string that is cached. Its bytes are read a word at a time, as a cell's may be.
  static constexpr std::size_t most_text_bytes = 8;

  struct Key {
    Range windows;
    std::uint64_t head;
    std::uint64_t tail;
    /// The type, the size of the text, and the cache's generation.
    std::uint64_t shape;

    [[nodiscard]] bool operator==(const Key& other) const noexcept {
      return shape == other.shape && head == other.head && tail == other.tail && windows.first == other.windows.first &&
             windows.last == other.windows.last;
    }
  };

  /// Empty if the group is not one that is cached.
  [[nodiscard, gnu::always_inline]] std::optional<Key> key_of(Range windows, const Value& group) const noexcept {
    const std::uint64_t shape = generation_ | static_cast<std::uint64_t>(group.type());
    if (group.type() != Type::string) return Key{windows, static_cast<std::uint64_t>(group.raw_bits()), 0, shape};
    const std::string_view text = group.raw_text();
    if (text.empty() || text.size() > most_text_bytes) return std::nullopt;
    // Without a branch on the size, which differs from row to row.
    const std::size_t word_bytes = std::min<std::size_t>(text.size(), 8);
    const std::size_t spare_bits = 64 - (8 * word_bytes);
    return Key{windows, load<std::uint64_t>(text.data()) << spare_bits,
               load<std::uint64_t>(text.data() + text.size() - word_bytes) << spare_bits, shape | (text.size() << 8U)};
  }

  /// Null on a miss.
  [[nodiscard]] Total* find(const Key& key) const noexcept {
    const Line& line = lines_[place_of(key)];
    return line.key == key ? line.totals : nullptr;
  }
  void remember(const Key& key, Total* totals) noexcept { lines_[place_of(key)] = {key, totals}; }
  void forget_all() noexcept { generation_ += one_generation; }

 private:
  struct Line {
    Key key;
    Total* totals;
  };

  static constexpr unsigned place_bits = 9;
  static constexpr std::uint64_t one_generation = 1U << 16U;

  [[nodiscard]] static std::size_t place_of(const Key& key) noexcept {
    const std::uint64_t windows =
        (static_cast<std::uint64_t>(key.windows.first) * 9) + static_cast<std::uint64_t>(key.windows.last);
    return mix(key.head + (key.tail >> 1U) + (windows << 20U), 0x9E37'79B9'7F4A'7C15U) % (std::size_t{1} << place_bits);
  }

  std::array<Line, std::size_t{1} << place_bits> lines_{};
  std::uint64_t generation_ = one_generation;
};

}  // namespace weir
