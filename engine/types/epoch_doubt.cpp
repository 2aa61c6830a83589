#include "types/epoch_doubt.hpp"

#include <fmt/core.h>

#include "types/format.hpp"
#include "types/numbers.hpp"
#include "types/parse.hpp"
#include "types/time_unit.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

constexpr std::int64_t start_of_1990 = 631'152'000;
constexpr std::int64_t end_of_2100 = 4'133'980'800;

bool is_in_recent_years(std::int64_t ticks, TimeUnit unit) noexcept {
  const std::int64_t seconds = ticks / powers_of_ten[static_cast<std::size_t>(unit)];
  return seconds >= start_of_1990 && seconds < end_of_2100;
}

/// The `time_format` under which the number is such a date, or null.
const char* fitting_pattern(std::int64_t number) {
  std::string text = std::to_string(number);
  const bool has_clock = text.size() == 14;
  if (!has_clock && text.size() != 8) return nullptr;
  if (has_clock) text.insert(8, "T");
  const Parsed time = parse_iso_time(text, TimeUnit::s, {});
  if (!time.ok() || !is_in_recent_years(time.bits, TimeUnit::s)) return nullptr;
  return has_clock ? "%Y%m%d%H%M%S" : "%Y%m%d";
}

}  // namespace

std::string epoch_doubt(const FileSpec& keys, const Field& field, std::int64_t ticks, std::string_view text) {
  const auto resolution = static_cast<TimeUnit>(field.type.scale);
  if (keys.epoch_unit || !keys.time_format.empty() || is_in_recent_years(ticks, resolution)) return "";
  std::string rival;
  if (const char* pattern = fitting_pattern(ticks)) {
    rival = fmt::format(R"(its digits spell a date. To read that, set time_format = "{}")", pattern);
  }
  for (const TimeUnit unit : time_units) {
    if (!is_in_recent_years(ticks, unit)) continue;
    rival =
        fmt::format(R"(in {0} it is {1}. To read that, set epoch_unit = "{0}" or declare the field as timestamp({0}))",
                    unit_name(unit), time_text(ticks, unit));
  }
  // A date that is spelled out is what it says.
  const Parsed as_date = parse_iso_time(trimmed(text), resolution, {});
  const bool is_number = as_date.flaw == Flaw::malformed || std::ranges::all_of(trimmed(text), is_digit);
  if (rival.empty() || text.empty() || !is_number) return "";
  return fmt::format(
      R"({0} is ambiguous: counted in {1} it lies {2}, but {3}. If it does count {1}, set epoch_unit = "{1}")",
      quoted_excerpt(text), unit_name(resolution),
      ticks / powers_of_ten[field.type.scale] < start_of_1990 ? "in 1970" : "centuries ahead", rival);
}

}  // namespace weir
