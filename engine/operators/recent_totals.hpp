#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "operators/batch.hpp"
#include "operators/folds.hpp"
#include "state/key.hpp"

namespace weir {

/// A cache in front of the partial aggregates, for groups of one small value or none. Most dashboards have a handful of
/// such groups, and a hit spares the packing and hashing of a key.
class RecentTotals {
 public:
  /// The longest string that is cached. Its bytes are read a word at a time, as a cell's may be.
  static constexpr std::size_t most_text_bytes = 16;

  struct Key {
    Range windows;
    std::uint64_t head;
    std::uint64_t tail;
    /// The type and the size of the text.
    std::uint64_t shape;

    [[nodiscard]] bool operator==(const Key& other) const noexcept {
      return (static_cast<std::uint64_t>((windows.first ^ other.windows.first) | (windows.last ^ other.windows.last)) |
              (head ^ other.head) | (tail ^ other.tail) | (shape ^ other.shape)) == 0;
    }
  };

  [[nodiscard]] static bool is_small(const Value& group) noexcept { return group.raw_text().size() <= most_text_bytes; }

  [[nodiscard]] static Key key_of(Range windows, const Value& group) noexcept {
    const std::string_view text = group.raw_text();
    const std::uint64_t shape = (text.size() << 8U) | static_cast<std::uint64_t>(group.type());
    if (group.type() != Type::string) return {windows, static_cast<std::uint64_t>(group.raw_bits()), 0, shape};
    if (text.size() <= 8) return {windows, short_word(text.data(), text.size()), 0, shape};
    return {windows, load<std::uint64_t>(text.data()), load<std::uint64_t>(text.data() + text.size() - 8), shape};
  }

  /// Null on a miss.
  [[nodiscard]] Total* find(const Key& key) const noexcept {
    const Line& line = lines_[place_of(key)];
    return line.key == key && line.generation == generation_ ? line.totals : nullptr;
  }
  void remember(const Key& key, Total* totals) noexcept { lines_[place_of(key)] = {key, totals, generation_}; }
  void forget_all() noexcept { ++generation_; }

 private:
  struct Line {
    Key key;
    Total* totals;
    std::uint64_t generation;
  };

  static constexpr unsigned place_bits = 9;

  [[nodiscard]] static std::size_t place_of(const Key& key) noexcept {
    const auto windows = (static_cast<std::uint64_t>(key.windows.first) * 0x10001U) +
                         (static_cast<std::uint64_t>(key.windows.last) * 0x3F1U);
    return mix((key.head ^ (key.tail >> 1U)) + windows, 0x9E37'79B9'7F4A'7C15U) % (std::size_t{1} << place_bits);
  }

  std::array<Line, std::size_t{1} << place_bits> lines_{};
  std::uint64_t generation_ = 1;
};

}  // namespace weir
