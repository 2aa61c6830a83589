#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "functions/casts.hpp"
#include "functions/literals.hpp"
#include "functions/operators.hpp"
#include "functions/table.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

struct TimeField {
  std::string_view name;
  std::int64_t (*of)(Moment);
};

/// An ISO week belongs to the year of its Thursday.
std::int64_t thursday_of(Moment time) { return time.days() + 3 - ((weekday_of(time.days()) + 6) % 7); }
std::int64_t day_of_year(std::int64_t days) { return days - days_of({date_of(days).year}) + 1; }

constexpr auto time_fields = std::to_array<TimeField>({
    {"millennium", [](Moment time) { return (date_of(time.days()).year + 999) / 1000; }},
    {"century", [](Moment time) { return (date_of(time.days()).year + 99) / 100; }},
    {"decade", [](Moment time) { return date_of(time.days()).year / 10; }},
    {"year", [](Moment time) { return date_of(time.days()).year; }},
    {"isoyear", [](Moment time) { return date_of(thursday_of(time)).year; }},
    {"quarter", [](Moment time) { return (date_of(time.days()).month + 2) / 3; }},
    {"month", [](Moment time) { return date_of(time.days()).month; }},
    {"week", [](Moment time) { return (day_of_year(thursday_of(time)) + 6) / 7; }},
    {"day", [](Moment time) { return date_of(time.days()).day; }},
    {"doy", [](Moment time) { return day_of_year(time.days()); }},
    {"dow", [](Moment time) { return weekday_of(time.days()) + 1; }},
    {"isodow", [](Moment time) { return ((weekday_of(time.days()) + 6) % 7) + 1; }},
    {"hour", [](Moment time) { return time.second_of_day() / 3600; }},
    {"minute", [](Moment time) { return time.second_of_day() / 60 % 60; }},
    {"second", [](Moment time) { return time.second_of_day() % 60; }},
    {"millisecond", [](Moment time) { return time.nanos / 1'000'000; }},
    {"microsecond", [](Moment time) { return time.nanos / 1000; }},
    {"nanosecond", [](Moment time) { return time.nanos; }},
    {"epoch", [](Moment time) { return time.seconds; }},
});

/// Its length in months or ticks. Refuses one that is finer than a tick.
Typed step_length(const Site& site, const TimeStep& step) {
  if (step.months != 0) return site.word(step.months, {SqlKind::months});
  if (step.nanos < site.ticks().nanos) {
    site.refuse(
        fmt::format("in {}, a {} is finer than the times that it is used with. Use a larger unit, or set a "
                    "finer time.resolution.",
                    in_quotes(site.written), step.name));
  }
  return site.word(step.nanos / site.ticks().nanos, {SqlKind::interval});
}

const TimeStep& step_argument(const Site& site, std::size_t index) {
  return time_step(site, in_lower_case(site.required_text(index, "unit")));
}

Typed field_of_interval(const Site& site, std::string_view unit, const Typed& interval) {
  const TimeStep& step = time_step(site, unit);
  const Typed length = step_length(site, step);
  if (length.type != interval.type) {
    site.refuse(fmt::format("in {}, an {} has no {}. Name another unit.", in_quotes(site.written),
                            to_string(interval.type), unit));
  }
  const std::int64_t range = unit == "month"                        ? 12
                             : unit == "hour"                       ? 24
                             : unit == "minute" || unit == "second" ? 60
                                                                    : highest_int;
  return site.step(unit, {interval, length})
      .by_row(sql_bigint, {}, [=](const Call&, std::int64_t whole, std::int64_t each) { return whole / each % range; });
}

Typed extracted(const Site& site, std::string_view unit, const Typed& time) {
  if (time.type.kind == SqlKind::null) return site.null(sql_bigint);
  if (time.type.kind == SqlKind::interval || time.type.kind == SqlKind::months)
    return field_of_interval(site, unit, time);
  const auto* const field = std::ranges::find(time_fields, unit, &TimeField::name);
  if (field == time_fields.end()) static_cast<void>(time_step(site, unit));
  if (!time.type.is_time()) {
    site.refuse(
        fmt::format("{} needs a time, but has a value of type {}. Read one with TO_TIMESTAMP or TO_TIMESTAMP_LTZ.",
                    in_quotes(site.written), site.spelled(time.type)));
  }
  return site.step(unit, {wall_clock(site, time)})
      .by_row(sql_bigint, {},
              [of = field->of, ticks = site.ticks()](const Call&, std::int64_t at) { return of(ticks.moment(at)); });
}

Typed bind_extract(Site& site) { return extracted(site, in_lower_case(site.required_text(0, "unit")), site[1]); }

Typed bind_field(Site& site) {
  const std::string_view name = site.name;
  return extracted(site,
                   name == "dayofmonth"  ? "day"
                   : name == "dayofweek" ? "dow"
                   : name == "dayofyear" ? "doy"
                                         : name,
                   site[0]);
}

Typed bind_floor_to(Site& site) {
  const TimeStep& step = step_argument(site, 1);
  const Ticks ticks = site.ticks();
  const bool rounds_up = site.name == "ceil_to";
  const Typed local = wall_clock(site, site[0]);
  const Site rounding = site.step(site.name, {local});
  const Kernel::Traits traits{.identity = std::string(step.name), .can_fail = ticks.unit == TimeUnit::ns};
  if (step.months != 0) {
    const auto round = [=, months = step.months](const Call& call, std::int64_t time) {
      const CivilDate date = date_of(floor_divide(time, ticks.day));
      // A century begins with its year 1.
      const std::int64_t origin = months > 120 ? 12 : 0;
      const std::int64_t first = (floor_divide((12 * date.year) + date.month - 1 - origin, months) * months) + origin;
      const Int128 start = Int128{days_of({0, first + 1})} * ticks.day;
      return checked_time(call,
                          rounds_up && start != time ? Int128{days_of({0, first + months + 1})} * ticks.day : start);
    };
    return cast_value(site, rounding.by_row(local.type, traits, round), site[0].type);
  }
  const std::int64_t length = std::max<std::int64_t>(step.nanos / ticks.nanos, 1);
  // Weeks begin on Sunday, four days before 1970.
  const std::int64_t lead = step.name == "week" ? 4 * ticks.day : 0;
  const Typed rounded =
      rounding.by_row(local.type, traits, [=, by_length = Divisor(length)](const Call& call, std::int64_t time) {
        const std::int64_t shifted = checked_time(call, Int128{time} + lead + (rounds_up ? length - 1 : 0));
        return checked_time(call, (Int128{by_length.floor_divide(shifted)} * length) - lead);
      });
  if (length >= ticks.day || local.node == site[0].node) return cast_value(site, rounded, site[0].type);
  // An hour that the clocks repeat keeps its offset.
  const Typed shift = site.apply(Op::subtract, {SqlKind::interval}, {rounded.node, local.node});
  return site.apply(Op::add, site[0].type, {site[0].node, shift.node});
}

Typed bind_timestampadd(Site& site) {
  const TimeStep& step = step_argument(site, 0);
  const bool needs_clock = site[2].type == sql_date && step.months == 0 && step.nanos < seconds_a_day * nanos_a_second;
  const Typed time = needs_clock ? cast_value(site, site[2], {SqlKind::timestamp, 6}) : site[2];
  return arithmetic(site.step("+", {time, arithmetic(site.step("*", {step_length(site, step), site[1]}))}));
}

/// As Flink counts them: the time of day matters only on the day that completes a month.
std::int64_t months_between(std::int64_t from, std::int64_t to, std::int64_t day) {
  const std::int64_t from_days = floor_divide(from, day);
  const std::int64_t to_days = floor_divide(to, day);
  const auto [first, last] = std::minmax(from_days, to_days);
  std::int64_t months = (12 * (date_of(last).year - date_of(first).year)) + date_of(last).month - date_of(first).month;
  if (plus_months(first, months) > last) --months;
  if (to_days < from_days) return -months;
  const bool falls_short =
      months > 0 && plus_months(first, months) == last && (to - (Int128{last} * day)) < (from - (Int128{first} * day));
  return months - (falls_short ? 1 : 0);
}

Typed bind_timestampdiff(Site& site) {
  const TimeStep& step = step_argument(site, 0);
  const SqlType type = site.is_pipeline() ? sql_bigint : sql_int;
  Site times = site.step(site.name, {site[1], site[2], step_length(site, step)});
  if (site[1].type.kind == SqlKind::timestamp_ltz || site[2].type.kind == SqlKind::timestamp_ltz) {
    for (const std::size_t i : {0, 1})
      times.arguments[i] = cast_value(site, times[i], {SqlKind::timestamp_ltz, times[i].type.precision});
  }
  if (step.months != 0) {
    return times.by_row(type, {},
                        [day = site.ticks().day](const Call&, std::int64_t from, std::int64_t to, std::int64_t each) {
                          return months_between(from, to, day) / each;
                        });
  }
  return times.by_row(type, may_fail, [=](const Call& call, std::int64_t from, std::int64_t to, std::int64_t each) {
    const Int128 span = Int128{to} - from;
    const Int128 count = fits_64_bits(span) ? static_cast<std::int64_t>(span) / each : span / each;
    if (!fits_integer(count, type))
      call.fail(fmt::format("overflow: the result does not fit {}. Use a larger unit.", to_string(type)));
    return static_cast<std::int64_t>(count);
  });
}

Typed bind_now(Site& site) {
  const SqlType type{site.is_pipeline() ? SqlKind::timestamp : SqlKind::timestamp_ltz, 3};
  const Typed now = site.step("now", {}).by_column(
      type, {.identity = {}, .reads_clock = true}, [unit = site.ticks().unit](const Call& call) {
        const std::int64_t time = ticks_of(
            std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch()), unit);
        for (const std::size_t row : call.rows) call.out.words()[row] = time;
      });
  return site.name == "localtimestamp" ? wall_clock(site, now)
         : site.name == "current_date" ? cast_value(site, now, sql_date)
                                       : now;
}

}  // namespace

ScalarFunctions time_functions() {
  static constexpr auto table = std::to_array<ScalarFunction>({
      {"extract", "EXTRACT(unit FROM time)",
       "That part of a time or an interval. Besides the units there are `DOW`, `ISODOW`, `DOY`, `ISOYEAR` and `EPOCH`, "
       "the seconds that the local clock has counted since 1970.",
       "sa", bind_extract},
      {"year quarter month", "YEAR(time)", "Its year. Also `QUARTER` and `MONTH`.", "a", bind_field},
      {"week", "WEEK(time)", "Its ISO week, from 1 to 53.", "a", bind_field},
      {"dayofyear dayofmonth dayofweek", "DAYOFYEAR(time)",
       "Its day, from 1. Also `DAYOFMONTH` and `DAYOFWEEK`, where Sunday is 1.", "a", bind_field},
      {"hour minute second", "HOUR(time)", "Its hour. Also `MINUTE` and `SECOND`.", "a", bind_field},
      {"floor_to", "FLOOR(time TO unit)", "The start of its hour, day, month or other unit. A week begins on Sunday.",
       "ts", bind_floor_to},
      {"ceil_to", "CEIL(time TO unit)", "The first such start at or after it.", "ts", bind_floor_to},
      {"timestampadd", "TIMESTAMPADD(unit, n, time)", "The time `n` units later.", "sit", bind_timestampadd},
      {"timestampdiff", "TIMESTAMPDIFF(unit, from, to)", "The whole units between them, cut toward zero.", "stt",
       bind_timestampdiff},
      {"now current_timestamp current_row_timestamp proctime", "NOW()",
       "The clock's `TIMESTAMP_LTZ(3)` as the row is computed. Also `CURRENT_TIMESTAMP`, `CURRENT_ROW_TIMESTAMP()` and "
       "`PROCTIME()`.",
       "", bind_now},
      {"localtimestamp", "LOCALTIMESTAMP", "The same as a `TIMESTAMP(3)`.", "", bind_now},
      {"current_date", "CURRENT_DATE", "The same as a `DATE`.", "", bind_now},
  });
  return table;
}

}  // namespace weir
