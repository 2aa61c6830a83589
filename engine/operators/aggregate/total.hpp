#pragma once

#include <bit>
#include <cmath>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "types/numbers.hpp"
#include "vector/text.hpp"

// The parts of an aggregate's state that have a fixed size.

namespace weir {

struct Total {
  /// Of the values that are not null.
  std::int64_t count;
  /// An exact sum or an extreme's rank in both words. Otherwise the low word alone: a float's bits or a box.
  std::uint64_t low;
  std::uint64_t high;

  [[nodiscard]] Int128 exact() const noexcept { return (Int128{static_cast<std::int64_t>(high)} << 64U) | low; }
  void add_exact(Int128 amount) noexcept {
    char* const words = reinterpret_cast<char*>(this) + offsetof(Total, low);
    store(words, load<Uint128>(words) + static_cast<Uint128>(amount));
  }
  [[nodiscard]] double real() const noexcept { return std::bit_cast<double>(low); }
  void add_real(double amount) noexcept { low = std::bit_cast<std::uint64_t>(real() + amount); }
  /// The lowest rank wins. Call it before the count goes up.
  void add_rank(Int128 rank) noexcept {
    const Int128 best = count == 0 || rank < exact() ? rank : exact();
    low = static_cast<std::uint64_t>(best);
    high = static_cast<std::uint64_t>(best >> 64U);
  }
};

/// Orders the bits of any value but a string: the lower the rank, the nearer to the wanted extreme.
class Ranker {
 public:
  Ranker(Type type, bool wants_highest) noexcept
      : float_mask_(type == Type::floating ? ~sign_bit : 0), flip_(wants_highest ? ~sign_bit : sign_bit) {}

  [[nodiscard]] std::uint64_t rank(std::int64_t bits) const noexcept { return untangle(bits) ^ flip_; }
  [[nodiscard]] std::int64_t bits(std::uint64_t rank) const noexcept {
    return static_cast<std::int64_t>(untangle(static_cast<std::int64_t>(rank ^ flip_)));
  }

  /// The same for wide decimals too, whose ranks lie below and above those of words.
  [[nodiscard]] Int128 wide_rank(Int128 units) const noexcept {
    if (fits_64_bits(units)) return rank(static_cast<std::int64_t>(units));
    return flip_ == sign_bit ? units - lowest_int : highest_int - units;
  }
  [[nodiscard]] Int128 units(Int128 rank) const noexcept {
    if (rank >> 64U == 0) return bits(static_cast<std::uint64_t>(rank));
    return flip_ == sign_bit ? rank + lowest_int : highest_int - rank;
  }

 private:
  static constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;

  /// A negative float's bits grow as it falls.
  [[nodiscard]] std::uint64_t untangle(std::int64_t bits) const noexcept {
    return static_cast<std::uint64_t>(bits) ^ (static_cast<std::uint64_t>(bits >> 63) & float_mask_);
  }

  std::uint64_t float_mask_;
  std::uint64_t flip_;
};

/// A sum of floats takes an infinity as 0 and counts it apart, so that it can be taken out again. The counts are the
/// halves of a word, one for each sign, and NaN is one of each.
struct Infinities {
  static constexpr std::uint64_t above = 1;
  static constexpr std::uint64_t below = std::uint64_t{1} << 32U;

  [[nodiscard]] static std::uint64_t in(double number) noexcept {
    return std::isfinite(number) ? 0 : (number < 0 ? 0 : above) + (number > 0 ? 0 : below);
  }
  /// There are some.
  [[nodiscard]] static double sum(std::uint64_t counts) noexcept {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (counts < below) return infinity;
    return counts % below == 0 ? -infinity : std::numeric_limits<double>::quiet_NaN();
  }
};

/// Orders text that is not long. No text has the lowest or the highest rank.
[[nodiscard]] inline Int128 rank_of_text(Text text) noexcept {
  const std::uint64_t first = __builtin_bswap64((text.bytes.head >> 8U) | (text.bytes.tail << 56U));
  const std::uint64_t rest = __builtin_bswap64(text.bytes.tail >> 8U) | (text.size_byte() + 1U);
  return (Int128{static_cast<std::int64_t>(first) ^ lowest_int} << 64U) | rest;
}

[[nodiscard]] inline Text text_of_rank(Int128 rank) noexcept {
  const auto first = __builtin_bswap64(static_cast<std::uint64_t>(static_cast<std::int64_t>(rank >> 64U) ^ lowest_int));
  const auto rest = static_cast<std::uint64_t>(rank);
  return {{(first << 8U) | ((rest & 0xFFU) - 1), (first >> 56U) | (__builtin_bswap64(rest) << 8U)}};
}

/// The first or the last row so far, in two `Total`s.
struct Pick {
  std::int64_t major = 0;
  std::int64_t minor = 0;
  /// It rises with the value.
  Int128 rank = 0;

  friend auto operator<=>(const Pick&, const Pick&) = default;

  [[nodiscard]] static Pick in(const Total* totals) noexcept {
    return {static_cast<std::int64_t>(totals->low), static_cast<std::int64_t>(totals->high), totals[1].exact()};
  }
  /// Stands in for long text, which travels apart. Any value wins over it.
  [[nodiscard]] static constexpr Int128 no_rank(bool wants_last) noexcept {
    constexpr auto highest = static_cast<Int128>(~Uint128{0} >> 1U);
    return wants_last ? ~highest : highest;
  }
  /// Call it before the count goes up.
  void add_to(Total* totals, bool wants_last) const noexcept {
    if (totals->count != 0 && (wants_last ? *this < in(totals) : in(totals) < *this)) return;
    totals[0].low = static_cast<std::uint64_t>(major);
    totals[0].high = static_cast<std::uint64_t>(minor);
    totals[1].low = static_cast<std::uint64_t>(rank);
    totals[1].high = static_cast<std::uint64_t>(rank >> 64U);
  }
};

/// What a variance needs of some floats, in two `Total`s. They are measured from one of them, so that a large mean
/// costs no digits.
struct Moments {
  std::int64_t count = 0;
  double origin = 0;
  double sum = 0;
  double squares = 0;

  [[nodiscard]] static Moments in(const Total* totals) noexcept {
    return {totals->count, totals[1].real(), totals->real(), std::bit_cast<double>(totals->high)};
  }
  /// Call it before the count goes up.
  void add_to(Total* totals) const noexcept {
    if (totals->count == 0) totals[1].low = std::bit_cast<std::uint64_t>(origin);
    const double shift = origin - totals[1].real();
    const double shifted = sum + (static_cast<double>(count) * shift);
    totals->add_real(shifted);
    totals->high = std::bit_cast<std::uint64_t>(in(totals).squares + squares + (shift * (sum + shifted)));
  }
};

}  // namespace weir
