#include "runtime/wrong_unit.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "operators/timeline.hpp"
#include "value/numbers.hpp"

namespace weir {

std::optional<std::string> wrong_unit_warning(const InputPlan& input, std::int64_t time) {
  constexpr Range recent_seconds{600'000'000, 4'200'000'000};
  constexpr std::array<std::pair<const char*, const char*>, 4> units{
      {{"s", "seconds"}, {"ms", "milliseconds"}, {"us", "microseconds"}, {"ns", "nanoseconds"}}};
  const std::size_t used = static_cast<std::size_t>(input.resolution) / 3;
  for (std::size_t unit = 0; unit < units.size() && !input.file.epoch_unit; ++unit) {
    if (unit == used || !recent_seconds.holds(time / powers_of_ten[unit * 3])) continue;
    return fmt::format(
        R"(the time {} looks like epoch {}, but is read as {}. If it is, set epoch_unit = "{}" on "{}".)", time,
        units[unit].second, units[used].second, units[unit].first, input.name);
  }
  return std::nullopt;
}

}  // namespace weir
