#pragma once

#include <bit>
#include <cstdint>

namespace weir {

/// Divides by a positive number with a multiplication, which is several times as fast as the processor's division.
class Divisor {
 public:
  constexpr explicit Divisor(std::int64_t divisor) noexcept
      : shift_(static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(divisor) - 1))),
        reciprocal_(static_cast<std::uint64_t>((((Wide{1} << (63 + shift_)) - 1) / static_cast<Wide>(divisor)) + 1)) {}

  /// Rounds towards minus infinity. The reciprocal is rounded up, by too little to change any 63-bit number's quotient.
  [[nodiscard]] constexpr std::int64_t floor_divide(std::int64_t number) const noexcept {
    const std::int64_t sign = number >> 63;
    return static_cast<std::int64_t>(divide(static_cast<std::uint64_t>(number ^ sign))) ^ sign;
  }
  /// For a number below 2^63.
  [[nodiscard]] constexpr std::uint64_t divide(std::uint64_t number) const noexcept {
    return static_cast<std::uint64_t>((Wide{number * 2} * reciprocal_) >> 64U) >> shift_;
  }

  /// Both are below 2^31. A loop of these is a vector loop.
  [[nodiscard]] constexpr std::uint64_t divide_short(std::uint64_t number) const noexcept {
    const auto reciprocal = static_cast<std::uint32_t>(((reciprocal_ - 1) >> 32U) + 1);
    return (std::uint64_t{static_cast<std::uint32_t>(number)} * reciprocal) >> (31 + shift_);
  }

 private:
  __extension__ using Wide = unsigned __int128;

  unsigned shift_;
  std::uint64_t reciprocal_;
};

}  // namespace weir
