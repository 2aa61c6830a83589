#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "io/binary/weir_layout.hpp"

// A run of numbers as their distances from the lowest, each in the same number of bits.

namespace weir::binary {

/// Up to this width, a number at any bit offset lies within one 8-byte load. Wider ones take all 64 bits.
inline constexpr unsigned widest_packed = 56;

inline void append_packed(Bytes& out, std::span<const std::int64_t> numbers) {
  const auto [lowest, highest] =
      numbers.empty() ? std::ranges::minmax_result<std::int64_t>{} : std::ranges::minmax(numbers);
  const auto base = static_cast<std::uint64_t>(lowest);
  auto width = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(highest) - base));
  if (width > widest_packed) width = 64;
  out.append_plain(base);
  out.append_plain(static_cast<std::uint8_t>(width));

  char* to = out.room(numbers.size() * sizeof(std::uint64_t));
  std::uint64_t word = 0;
  unsigned filled = 0;
  for (const std::int64_t number : numbers) {
    word |= (static_cast<std::uint64_t>(number) - base) << filled;
    store(to, word);
    filled += width;
    to += filled / 8;
    word = width == 64 ? 0 : word >> (filled & ~7U);
    filled %= 8;
  }
  if (filled > 0) to = store(to, static_cast<std::uint8_t>(word));
  out.commit(to);
}

/// Reads up to 8 bytes past its numbers, which the padding of `Bytes` allows.
class Packed {
 public:
  Packed(Cursor& cursor, std::size_t count) : base_(cursor.take<std::uint64_t>()), width_(cursor.take<std::uint8_t>()) {
    if (width_ > widest_packed && width_ != 64) throw Damage("a number's width is out of range");
    mask_ = width_ == 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << width_) - 1;
    bits_ = cursor.take(((count * width_) + 7) / 8).data();
  }

  [[nodiscard]] std::uint64_t operator[](std::size_t index) const noexcept {
    const std::size_t bit = index * width_;
    return base_ + ((load<std::uint64_t>(bits_ + (bit / 8)) >> (bit % 8)) & mask_);
  }

  /// No number is above it.
  [[nodiscard]] std::uint64_t bound() const noexcept {
    return base_ + mask_ < base_ ? ~std::uint64_t{0} : base_ + mask_;
  }

  /// All of them.
  [[gnu::always_inline]] void unpack(std::span<std::int64_t> numbers) const noexcept {
    std::size_t index = 0;
    if (width_ <= 16) {
      // Four start on a half byte, so that one load has them.
      using Four [[gnu::vector_size(32)]] = std::uint64_t;
      const Four shifts{0, width_, 2 * width_, 3 * width_};
      for (std::size_t bit = 0; index + 4 <= numbers.size(); index += 4, bit += 4 * width_) {
        const Four four =
            (((Four{} + (load<std::uint64_t>(bits_ + (bit / 8)) >> (bit % 8))) >> shifts) & mask_) + base_;
        std::memcpy(&numbers[index], &four, sizeof four);
      }
    }
    for (; index < numbers.size(); ++index) numbers[index] = static_cast<std::int64_t>((*this)[index]);
  }

 private:
  std::uint64_t base_;
  std::size_t width_;
  std::uint64_t mask_ = 0;
  const char* bits_ = nullptr;
};

}  // namespace weir::binary
