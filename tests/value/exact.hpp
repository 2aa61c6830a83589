#pragma once

#include <boost/multiprecision/cpp_int.hpp>
#include <cstdlib>
#include <string>

#include "random/dice.hpp"

// Exact numbers that share no code with the engine's.

namespace weir::exact {

using Big = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

inline Big ten_to(unsigned power) { return pow(Big(10), power); }

struct Number {
  Big units;
  unsigned scale = 0;

  [[nodiscard]] Big at_scale(unsigned larger) const { return units * ten_to(larger - scale); }
  [[nodiscard]] bool fits_decimal() const { return abs(units) < ten_to(38); }
  [[nodiscard]] bool fits_int() const { return units >= -(Big(1) << 63U) && units < Big(1) << 63U; }

  [[nodiscard]] std::string text() const {
    std::string digits = abs(units).str();
    if (digits.size() <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
    if (scale > 0) digits.insert(digits.size() - scale, ".");
    return units < 0 ? "-" + digits : digits;
  }
  [[nodiscard]] double nearest_float() const { return std::strtod(text().c_str(), nullptr); }
};

/// Units that fit a decimal: small ones, ones of any length, and ones at each edge that the engine has.
inline Big draw_units(reference::Dice& dice) {
  Big units = dice.below(1000);
  if (dice.chance(35)) {
    units = Big(1) << dice.pick({31U, 32U, 53U, 62U, 63U, 64U, 71U, 72U, 119U, 125U, 126U});
    units += dice.between(-2, 2);
  } else if (dice.chance(25)) {
    units = ten_to(dice.pick({18U, 19U, 37U, 38U, 38U})) - 1 - dice.below(2);
  } else if (dice.chance(60)) {
    for (std::size_t digits = dice.below(36); digits > 0; --digits) units = (units * 10) + dice.below(10);
  }
  return dice.chance(50) ? -units : units;
}

}  // namespace weir::exact
