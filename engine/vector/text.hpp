#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "types/cell.hpp"
#include "types/numbers.hpp"

namespace weir {

/// Sixteen bytes as two words.
struct alignas(16) WordPair {
  std::uint64_t head = 0;
  std::uint64_t tail = 0;

  /// The first `size` (up to 16) of sixteen readable bytes, and zeros behind them.
  [[nodiscard, gnu::always_inline]] static WordPair of_padded(const char* bytes, std::size_t size) noexcept {
    // Sixteen bytes of this, from the right place, keep the first n.
    alignas(32) static constexpr std::array<std::uint64_t, 4> ramp{~std::uint64_t{0}, ~std::uint64_t{0}, 0, 0};
    const char* mask = reinterpret_cast<const char*>(ramp.data()) + 16 - size;
    return {load<std::uint64_t>(bytes) & load<std::uint64_t>(mask),
            load<std::uint64_t>(bytes + 8) & load<std::uint64_t>(mask + 8)};
  }

  /// The same, for bytes with nothing readable behind them.
  [[nodiscard, gnu::always_inline]] static WordPair of(const char* bytes, std::size_t size) noexcept {
    if (size > 8) return {load<std::uint64_t>(bytes), load<std::uint64_t>(bytes + size - 8) >> (8 * (16 - size))};
    if (size >= 4) {
      return {load<std::uint32_t>(bytes) | (std::uint64_t{load<std::uint32_t>(bytes + size - 4)} << (8 * (size - 4)))};
    }
    const auto byte = [bytes](std::size_t at) { return std::uint64_t{load<std::uint8_t>(bytes + at)} << (8 * at); };
    return {size == 0 ? 0 : byte(0) | byte(size / 2) | byte(size - 1)};
  }

  friend bool operator==(const WordPair& left, const WordPair& right) noexcept {
    return ((left.head ^ right.head) | (left.tail ^ right.tail)) == 0;
  }
};

/// A string in a column. A short one, or null, is its own cell with zeros behind it: it is packed by one store, and
/// compared and hashed as two words. A long one is a size and a pointer to text that it does not own.
struct Text {
  static constexpr std::size_t longest_inline = 15;

  WordPair bytes;

  [[nodiscard]] static constexpr Text null() noexcept { return {{null_cell, 0}}; }
  [[nodiscard, gnu::always_inline]] static Text of(std::string_view text) noexcept {
    return text.size() > longest_inline ? pointing_to(text)
                                        : sized(WordPair::of(text.data(), text.size()), text.size());
  }
  /// Sixteen bytes from its start are readable.
  [[nodiscard, gnu::always_inline]] static Text of_padded(std::string_view text) noexcept {
    if (text.size() > longest_inline) return pointing_to(text);
    return sized(WordPair::of_padded(text.data(), text.size()), text.size());
  }
  /// Sixteen bytes from its start are readable.
  [[nodiscard, gnu::always_inline]] static Text of_padded_cell(const char* cell) noexcept {
    const std::size_t size = load<std::uint8_t>(cell);
    if (size > longest_inline && size != null_cell) return pointing_to(cell_text(cell));
    return {WordPair::of_padded(cell, size == null_cell ? 1 : size + 1)};
  }

  [[nodiscard]] std::uint8_t size_byte() const noexcept { return static_cast<std::uint8_t>(bytes.head); }
  [[nodiscard]] bool is_null() const noexcept { return size_byte() == null_cell; }
  [[nodiscard]] bool is_long() const noexcept { return size_byte() == long_cell; }
  /// Short text is seen in place, so the view lasts only as long as this does. Null has none.
  [[nodiscard]] std::string_view view() const noexcept {
    if (is_long()) return {std::bit_cast<const char*>(bytes.tail), bytes.head >> 8U};
    return {reinterpret_cast<const char*>(this) + 1, is_null() ? std::size_t{0} : size_byte()};
  }

  friend bool operator==(const Text& left, const Text& right) noexcept {
    return left.is_long() ? left.view() == right.view() : left.bytes == right.bytes;
  }

 private:
  static Text pointing_to(std::string_view text) noexcept {
    return {{long_cell | (text.size() << 8U), std::bit_cast<std::uint64_t>(text.data())}};
  }
  static Text sized(WordPair text, std::size_t size) noexcept {
    return {{(text.head << 8U) | size, (text.tail << 8U) | (text.head >> 56U)}};
  }
};

}  // namespace weir
