#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "types/lanes.hpp"
#include "types/parse.hpp"
#include "types/parse_quickly.hpp"

namespace weir {

/// A stream's times mostly differ in their clocks alone. Once this has learnt `2024-03-01T06:00:00.250Z`, it reads any
/// `2024-03-01T??:??:??.???Z` by adding the clock to that day's midnight.
class TimesOfDay {
 public:
  /// Whether it reads `text` from now on. It asks the parser for the day's times, so dates, zones and patterns stay
  /// the parser's business. A day on which the clocks change is not learnt.
  [[nodiscard]] bool learn(std::string_view text, const ValueParser& parser, TimeUnit resolution,
                           std::optional<TimeUnit> unit);

  /// The text is padded.
  [[nodiscard, gnu::always_inline]] bool try_read(std::string_view text, std::int64_t& ticks) const noexcept {
    using namespace digits;
    const auto strays_in = [&](std::size_t part) {
      return (load<Unsigned16>(text.data() + (part * sizeof(Unsigned16))) ^ zeros_[part]) > highest_[part];
    };
    const std::uint64_t clock = load<std::uint64_t>(text.data() + clock_at) & (each_byte * 0x0F);
    const std::uint64_t pairs = (clock * 10) + (clock >> 8U);
    const std::uint64_t hour = pairs & 0xFFU;
    const std::uint64_t seconds = (hour * 3600) + (((pairs >> 24U) & 0xFFU) * 60) + ((pairs >> 48U) & 0xFFU);
    const char* const fraction = text.data() + fraction_at;
    const std::uint64_t nanoseconds = (number_of(load<std::uint64_t>(fraction) & eight_places_) * 10) +
                                      (load<std::uint8_t>(fraction + 8) & ninth_place_);
    ticks = static_cast<std::int64_t>(midnight_ + (seconds * ticks_per_second_) + ((nanoseconds * to_ticks_) >> 32U));
    return text.size() == size_ && hour < 24 &&
           first_true(strays_in(0) | strays_in(1) | strays_in(2)) == sizeof(Unsigned16);
  }

 private:
  static constexpr std::size_t clock_at = 11;
  static constexpr std::size_t fraction_at = 20;

  /// 0 while it knows no day.
  std::size_t size_ = 0;
  /// The text of midnight, and by how much each byte of a time may differ from it.
  std::array<Unsigned16, 3> zeros_{};
  std::array<Unsigned16, 3> highest_{};
  std::uint64_t midnight_ = 0;
  std::uint64_t ticks_per_second_ = 0;
  /// The bits of the fraction's digits, as far as the resolution goes.
  std::uint64_t eight_places_ = 0;
  std::uint64_t ninth_place_ = 0;
  /// 2^32 times the ticks in a nanosecond, rounded up. That is exact for whole ticks.
  std::uint64_t to_ticks_ = 0;
};

}  // namespace weir
