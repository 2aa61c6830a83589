#include "functions/literals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "functions/casts.hpp"
#include "functions/pipeline_types.hpp"
#include "functions/value_text.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

constexpr std::array<TimeStep, 14> time_steps{{{"millennium", 0, 12'000},
                                               {"century", 0, 1200},
                                               {"decade", 0, 120},
                                               {"quarter", 0, 3},
                                               {"year", 0, 12},
                                               {"month", 0, 1},
                                               {"week", 7 * seconds_a_day* nanos_a_second},
                                               {"day", seconds_a_day* nanos_a_second},
                                               {"hour", 3600 * nanos_a_second},
                                               {"minute", 60 * nanos_a_second},
                                               {"second", nanos_a_second},
                                               {"millisecond", 1'000'000},
                                               {"microsecond", 1000},
                                               {"nanosecond", 1}}};

/// In months or nanoseconds. The text has a number for each unit from `first` to `last`.
std::optional<Int128> interval_length(std::string_view text, const TimeStep* first, const TimeStep* last) {
  text = trimmed(text);
  bool is_negative = false;
  while (text.starts_with('+') || text.starts_with('-')) is_negative ^= !take(text, '+') && take(text, '-');
  if (last < first || (first->months == 0) != (last->months == 0)) return std::nullopt;
  Int128 length = 0;
  for (const TimeStep* step = first; step <= last; ++step) {
    if (step != first && !take(text, step->months != 0 ? '-' : step->name == "hour" ? ' ' : ':')) return std::nullopt;
    const std::optional<std::int64_t> count = take_number(text, 1, 18);
    const Int128 part = Int128{count.value_or(0)} * (step->nanos + step->months);
    if (!count || (step != first && part >= step[-1].nanos + step[-1].months)) return std::nullopt;
    length += part;
  }
  if (last->name == "second" && take(text, '.')) length += take_nanos(text, 0, 9).value_or(0);
  return text.empty() ? std::optional(is_negative ? -length : length) : std::nullopt;
}

}  // namespace

const TimeStep& time_step(const Site& site, std::string_view name) {
  const auto* const found = std::ranges::find(time_steps, name, &TimeStep::name);
  if (found != time_steps.end()) return *found;
  std::vector<std::string> names;
  for (const TimeStep& step : time_steps) names.emplace_back(step.name);
  site.refuse(fmt::format("in {}, {} is not a unit of time. {}", in_quotes(site.written), in_quotes(name),
                          suggest(name, names)));
}

Typed number_literal(const Site& site, std::string_view digits) {
  if (site.is_pipeline()) return pipeline_number(site, digits);
  if (digits.find_first_of("eE") != std::string_view::npos) {
    const std::optional<double> number = read_java_float(digits, false);
    if (number && std::isfinite(*number)) return {site.graph().constant(*number), sql_double};
    site.refuse(fmt::format("{} does not fit a DOUBLE. Use a smaller exponent.", in_quotes(digits)));
  }
  const std::size_t point = digits.find('.');
  const auto scale = static_cast<int>(point == std::string_view::npos ? 0 : digits.size() - point - 1);
  if (const std::optional<std::int64_t> whole = read_whole_number(digits); whole && scale == 0) {
    return site.word(*whole, fits_integer(*whole, sql_int) ? sql_int : sql_bigint);
  }
  const auto precision = static_cast<int>(std::ranges::count_if(digits, is_digit));
  const SqlType type{SqlKind::decimal, std::min(precision, Value::max_scale), scale};
  if (const std::optional<Int128> units = scale <= type.precision ? read_decimal(digits, type) : std::nullopt) {
    return {site.graph().constant(exact_value(site.stored(type), *units)), type};
  }
  site.refuse(
      fmt::format("{} has more than {} digits. Add e0 to make it a DOUBLE.", in_quotes(digits), decimal_digits));
}

Typed interval_literal(const Site& site, const Syntax& syntax) {
  const TimeStep& first = time_step(site, syntax.parts.front());
  const std::optional<Int128> length = interval_length(syntax.value, &first, &time_step(site, syntax.parts.back()));
  if (!length) {
    site.refuse(
        fmt::format("cannot read {}. Write it as INTERVAL '90' MINUTE, INTERVAL '0.5' SECOND or "
                    "INTERVAL '1 12:30' DAY TO MINUTE.",
                    in_quotes(site.written)));
  }
  const std::int64_t unit = first.months != 0 ? 1 : site.ticks().nanos;
  if (*length % unit != 0) {
    site.refuse(
        fmt::format("{} is finer than the times that it is used with. Round it, or set a finer time.resolution.",
                    in_quotes(site.written)));
  }
  if (!fits_integer(*length / unit, first.months != 0 ? sql_int : sql_bigint)) {
    site.refuse(fmt::format("{} is too long. Shorten it.", in_quotes(site.written)));
  }
  return site.word(static_cast<std::int64_t>(*length / unit),
                   {first.months != 0 ? SqlKind::months : SqlKind::interval});
}

}  // namespace weir
