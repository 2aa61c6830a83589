#pragma once

#include <cstdint>

namespace weir {

/// Why a text is not a value of its type.
enum class Flaw : std::uint8_t {
  none,
  malformed,
  out_of_range,
  /// More digits after the point than the type has.
  too_fine,
  /// Such as `1,234`: the mark may be either a decimal or a thousands mark.
  ambiguous_mark,
  /// Such as `1.7E+12` for a whole number: its last digits are gone.
  rounded,
  not_finite,
  not_utf8,
  /// A local time in the hour that the clocks went through twice, or jumped over.
  repeated_time,
  skipped_time,
  /// Such as `IST`: letters that several zones use.
  unknown_zone,
};

/// A value's `raw_bits()`, unless there is a flaw.
struct Parsed {
  std::int64_t bits = 0;
  Flaw flaw = Flaw::none;

  constexpr Parsed(std::int64_t value_bits) noexcept : bits(value_bits) {}
  constexpr Parsed(Flaw found) noexcept : flaw(found) {}

  [[nodiscard]] constexpr bool ok() const noexcept { return flaw == Flaw::none; }
};

}  // namespace weir
