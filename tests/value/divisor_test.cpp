#include "types/divisor.hpp"

#include <random>

#include "support/catch.hpp"
#include "types/numbers.hpp"

namespace weir {

TEST_CASE("a divisor agrees with division, at the ends of the range and on both sides of a multiple") {
  std::mt19937_64 random(3);
  std::size_t wrong = 0;
  for (unsigned bits = 0; bits < 63; ++bits) {
    const std::int64_t power = std::int64_t{1} << bits;
    for (const std::int64_t divisor :
         {power, power + 1, power + (power - 1), power + static_cast<std::int64_t>(random() % power)}) {
      const std::int64_t top = highest_int / divisor * divisor;
      const std::int64_t some = static_cast<std::int64_t>(random() >> 1U) / divisor * divisor;
      for (const std::int64_t number :
           {std::int64_t{0}, divisor - 1, divisor, some - 1, some, top - 1, top, highest_int}) {
        for (const std::int64_t either : {number, -number, ~number}) {
          wrong += Divisor(divisor).floor_divide(either) != floor_divide(either, divisor) ? 1 : 0;
        }
      }
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("the short division agrees too, below 2^31") {
  constexpr std::uint64_t highest = (std::uint64_t{1} << 31U) - 1;
  std::mt19937_64 random(4);
  std::size_t wrong = 0;
  for (unsigned bits = 0; bits < 31; ++bits) {
    const std::uint64_t power = std::uint64_t{1} << bits;
    for (const std::uint64_t divisor : {power, power + 1, power + (power - 1), power + (random() % power)}) {
      const std::uint64_t top = highest / divisor * divisor;
      for (const std::uint64_t number : {std::uint64_t{0}, divisor - 1, divisor, top - 1, top, highest}) {
        wrong += Divisor(static_cast<std::int64_t>(divisor)).divide_short(number) != number / divisor ? 1 : 0;
      }
    }
  }
  CHECK(wrong == 0);
}

}  // namespace weir
