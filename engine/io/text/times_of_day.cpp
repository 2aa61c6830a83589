#include "io/text/times_of_day.hpp"

#include <algorithm>
#include <bit>

#include "types/text.hpp"

namespace weir {

bool TimesOfDay::learn(std::string_view text, const ValueParser& parser, TimeUnit resolution,
                       std::optional<TimeUnit> unit) {
  using Spelling = std::array<char, sizeof zeros_>;
  if (text.size() < fraction_at - 1 || text.size() > sizeof zeros_ || text[13] != ':' || text[16] != ':') return false;
  if (std::int64_t ticks = 0; try_read(text, ticks)) return true;

  std::string_view rest = text.substr(fraction_at - 1);
  const std::size_t places = take(rest, '.') ? std::min<std::size_t>(take_digits(rest).size(), 9) : 0;
  const auto with_clock = [&](std::string_view clock, Spelling spelling) {
    std::copy_n(clock.data(), places == 0 ? 8 : 9 + places, spelling.data() + clock_at);
    return spelling;
  };
  Spelling sample{};
  std::ranges::copy(text, sample.begin());
  const Spelling zeros = with_clock("00:00:00.000000000", sample);
  const Parsed midnight = parser.parse_time({zeros.data(), text.size()}, resolution, unit);
  if (!midnight.ok()) return false;

  const auto scale = static_cast<std::size_t>(resolution);
  const std::size_t kept = std::min(places, scale);
  Spelling behind{};
  std::fill(behind.begin() + static_cast<std::ptrdiff_t>(text.size()), behind.end(), '\xFF');
  constexpr std::array<char, 18> highest{2, 9, 0, 5, 9, 0, 5, 9, 0, 9, 9, 9, 9, 9, 9, 9, 9, 9};
  TimesOfDay day;
  day.size_ = text.size();
  day.zeros_ = std::bit_cast<decltype(zeros_)>(zeros);
  day.highest_ = std::bit_cast<decltype(zeros_)>(with_clock({highest.data(), highest.size()}, behind));
  day.midnight_ = static_cast<std::uint64_t>(midnight.bits);
  day.ticks_per_second_ = powers_of_ten[scale];
  day.eight_places_ = kept == 0 ? 0 : (digits::each_byte * 0x0F) >> (64 - (8 * std::min<std::size_t>(kept, 8)));
  day.ninth_place_ = kept == 9 ? 0x0F : 0;
  day.to_ticks_ = ((std::uint64_t{1} << 32U) + powers_of_ten[9 - scale] - 1) / powers_of_ten[9 - scale];
  for (const std::string_view clock : {"12:34:56.123456789", "23:59:59.999999999"}) {
    const Spelling probe = with_clock(clock, sample);
    const Parsed parsed = parser.parse_time({probe.data(), text.size()}, resolution, unit);
    std::int64_t ticks = 0;
    if (!parsed.ok() || !day.try_read({probe.data(), text.size()}, ticks) || ticks != parsed.bits) return false;
  }
  *this = day;
  return true;
}

}  // namespace weir
