#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "functions/casts.hpp"
#include "functions/table.hpp"
#include "functions/time_format.hpp"
#include "functions/value_text.hpp"
#include "types/limits.hpp"
#include "types/multiversion.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

constexpr TimeFormat::Rules strict = TimeFormat::Rules::strict;
constexpr TimeFormat::Rules lenient = TimeFormat::Rules::lenient;
constexpr std::string_view usual_format = "yyyy-MM-dd HH:mm:ss";

/// Gives each row the format that the site's second argument spells.
class Formats {
 public:
  struct Scratch {
    std::string pattern;
    std::optional<TimeFormat> format;
    std::string result;
  };

  Formats(Site& site, TimeFormat::Rules rules, bool is_for_reading) : rules_(rules), is_for_reading_(is_for_reading) {
    site.fill_in(1, site.text(usual_format));
    if (const std::optional<std::string> pattern = site.constant_text(1))
      known_.emplace(*pattern, rules, is_for_reading);
    if (known_ && !known_->fault().empty())
      site.refuse(fmt::format("in {}, {}", in_quotes(site.written), known_->fault()));
  }

  /// Set if it is a constant.
  [[nodiscard]] const std::optional<TimeFormat>& known() const noexcept { return known_; }

  [[nodiscard]] const TimeFormat& of(const Call& call, std::string_view pattern) const {
    if (known_) return *known_;
    auto& scratch = call.scratch<Scratch>();
    if (!scratch.format || scratch.pattern != pattern)
      scratch.format.emplace(scratch.pattern = pattern, rules_, is_for_reading_);
    if (!scratch.format->fault().empty()) call.fail(scratch.format->fault());
    return *scratch.format;
  }

 private:
  TimeFormat::Rules rules_;
  bool is_for_reading_;
  std::optional<TimeFormat> known_;
};

/// The site's arguments are a time in these ticks, and a pattern.
Typed formatted_time(const Site& site, const Formats& formats, const TimeZone& zone, Ticks ticks) {
  const std::int64_t step = formats.known() ? formats.known()->finest_seconds() : 0;
  const Divisor by_step(std::max<std::int64_t>(step, 1));
  return site.by_column(sql_string, {.identity = {}, .can_fail = !formats.known()}, [=](const Call& call) {
    ZoneOffsets offsets(zone);
    std::string& result = call.scratch<Formats::Scratch>().result;
    // Neighbouring rows mostly share their text.
    std::optional<std::int64_t> last_step;
    Text last;
    for (const std::size_t row : call.rows) {
      Moment time = ticks.moment(call.arguments[0].words()[row]);
      time.seconds = std::clamp(time.seconds, -limits::event_time_ticks, limits::event_time_ticks);
      const std::int64_t offset = offsets.at(time.seconds);
      time.seconds += offset;
      if (const std::int64_t own = by_step.floor_divide(time.seconds);
          step == 0 || std::exchange(last_step, own) != own) {
        result.clear();
        formats.of(call, call.arguments[1].texts()[row].view()).write(result, time, offset);
        last = call.texts.copy(result);
      }
      call.out.texts()[row] = last;
    }
  });
}

/// As Java's older classes have it: a time that the clocks showed twice is the later.
std::int64_t later_instant(const TimeZone& zone, std::int64_t local_seconds) {
  const std::int64_t instant = zone.last_instant_before(local_seconds + 1);
  return zone.to_local(instant) == local_seconds ? instant : zone.to_instant(local_seconds);
}

/// Of the site's text and pattern. Null if they do not match.
Typed epoch_seconds(Site site, const TimeZone& zone) {
  const Formats formats(site, lenient, true);
  const auto read = [=](const Call& call, std::string_view text,
                        std::string_view pattern) -> std::optional<std::int64_t> {
    const std::optional<TimeFormat::Reading> time = formats.of(call, pattern).read(text);
    if (!time) return std::nullopt;
    return time->offset_seconds ? time->local.seconds - *time->offset_seconds
                                : later_instant(zone, time->local.seconds);
  };
  return site.by_row(sql_bigint, {.identity = {}, .can_fail = !formats.known()}, read);
}

TimeZone required_zone(const Site& site, std::size_t index) {
  const std::string name = site.required_text(index, "time zone");
  if (const std::optional<TimeZone> zone = zone_named(name)) return *zone;
  site.refuse(
      fmt::format("in {}, the time zone {} is not known. Give a name such as 'Europe/Paris', or an offset such "
                  "as 'GMT+08:00'.",
                  in_quotes(site.written), in_quotes(name)));
}

Typed bind_date_format(Site& site) {
  const SqlType type = site[0].type;
  if (type.is_time()) {
    const Formats formats(site, strict, false);
    const bool is_instant = type.kind == SqlKind::timestamp_ltz;
    if (!is_instant && !site.is_pipeline() && formats.known() && formats.known()->has_offset()) {
      site.refuse(fmt::format("in {}, a {} has no offset to write. CAST it to TIMESTAMP_LTZ.", in_quotes(site.written),
                              to_string(type)));
    }
    return formatted_time(site, formats, is_instant ? site.binder.zone() : TimeZone(), site.ticks());
  }
  site.arguments[0] =
      epoch_seconds(site.step("utc_seconds", {bind_scalar(site.step("concat", {site[0]}))}), TimeZone());
  return formatted_time(site, Formats(site, lenient, false), TimeZone(), Ticks(TimeUnit::s));
}

Typed bind_from_unixtime(Site& site) {
  const Formats formats(site, lenient, false);
  return formatted_time(site, formats, site.binder.zone(), Ticks(TimeUnit::s));
}

Typed bind_unix_timestamp(Site& site) {
  if (site.arguments.empty()) {
    return site.step(site.name, {bind_scalar(site.step("now", {}))})
        .by_row(sql_bigint, {}, [second = site.ticks().second](const Call&, std::int64_t now) { return now / second; });
  }
  const Typed seconds = epoch_seconds(site, site.binder.zone());
  if (site.is_pipeline()) return seconds;
  const Typed unread =
      bind_scalar(site.step("if", {site.is_null(site[0]), site.null({}), site.word(lowest_int, sql_bigint)}));
  return bind_scalar(site.step("coalesce", {seconds, unread}));
}

Typed bind_convert_tz(Site& site) {
  struct Scratch {
    std::map<std::string, std::optional<TimeZone>, std::less<>> zones;
    std::string result;

    TimeZone zone(const Call& call, std::string_view name) {
      auto found = zones.find(name);
      if (found == zones.end()) found = zones.emplace(name, zone_named(std::string(name))).first;
      if (!found->second)
        call.fail(fmt::format("the time zone {} is not known. Leave such rows out.", in_quotes(name)));
      return *found->second;
    }
  };
  for (const std::size_t index : {1, 2}) {
    if (site.constant_text(index)) static_cast<void>(required_zone(site, index));
  }
  const auto convert = [format = TimeFormat(usual_format, lenient, true)](const Call& call, std::string_view text,
                                                                          std::string_view from,
                                                                          std::string_view to) -> std::optional<Text> {
    const std::optional<TimeFormat::Reading> time = format.read(text);
    if (!time) return std::nullopt;
    auto& scratch = call.scratch<Scratch>();
    const std::int64_t instant = later_instant(scratch.zone(call, from), time->local.seconds);
    scratch.result.clear();
    format.write(scratch.result, {scratch.zone(call, to).to_local(instant)}, 0);
    return call.texts.copy(scratch.result);
  };
  return site.by_row(sql_string, {.identity = {}, .can_fail = !site.constant_text(1) || !site.constant_text(2)},
                     convert);
}

/// Of the site's text and pattern. With a zone it is an instant, and an offset in the text counts.
Typed parsed_time(Site& site, SqlType type, const std::optional<TimeZone>& zone) {
  const Formats formats(site, strict, true);
  const Ticks ticks = site.ticks();
  const auto read = [=](const Call& call, std::string_view text,
                        std::string_view pattern) -> std::optional<std::int64_t> {
    std::optional<TimeFormat::Reading> time = formats.of(call, pattern).read(text);
    // As in Flink, the usual spelling is read whatever the pattern.
    if (const std::optional<Moment> usual = time ? std::nullopt : read_timestamp(trimmed(text))) time = {*usual, {}};
    if (!time) return std::nullopt;
    Moment& moment = time->local;
    moment.nanos -= moment.nanos % powers_of_ten[9 - type.precision];
    if (zone)
      moment.seconds = time->offset_seconds ? moment.seconds - *time->offset_seconds : zone->to_instant(moment.seconds);
    return checked_time(call, ticks.of(moment));
  };
  return site.by_row(type, {.identity = {}, .can_fail = !formats.known() || ticks.unit == TimeUnit::ns}, read);
}

Typed bind_to_timestamp(Site& site) {
  const SqlType type{SqlKind::timestamp, site.is_pipeline() ? site.ticks().digits : 3};
  if (site.arguments.size() == 1) return cast_value(site, site[0], type, true);
  return parsed_time(site, type, site.is_pipeline() ? std::optional(TimeZone()) : std::nullopt);
}

Typed bind_to_date(Site& site) {
  if (site.arguments.size() == 1) return cast_value(site, site[0], sql_date, true);
  const Typed seconds = epoch_seconds(site.step("utc_seconds", site.arguments), TimeZone());
  return site.step("to_date", {seconds})
      .by_row(sql_date, may_fail, [day = site.ticks().day](const Call& call, std::int64_t at) {
        return checked_time(call, Int128{floor_divide(at, seconds_a_day)} * day);
      });
}

/// Multiplies the one argument, which may wrap round. Returns the bits that are set in any of its values.
WEIR_MULTIVERSION std::uint64_t scale_words(const Call& call, std::uint64_t factor) noexcept {
  const std::int64_t* const from = call.arguments[0].words();
  std::int64_t* const to = call.out.words();
  std::uint64_t seen = 0;
  const auto scale_by = [&](auto times) {
    each_row(call.rows, [&](std::size_t row) {
      const auto number = static_cast<std::uint64_t>(from[row]);
      seen |= number;
      to[row] = static_cast<std::int64_t>(number * times);
    });
  };
  factor == 1 ? scale_by(std::integral_constant<std::uint64_t, 1>()) : scale_by(factor);
  return seen;
}

Typed time_of_epoch(Site& site, SqlType type) {
  site.fill_in(1, site.word(3));
  const std::int64_t digits = site[1].type.is_integer() ? site.constant_word(1).value_or(-1) : -1;
  if ((digits != 0 && digits != 3) || site.arguments.size() > 2) {
    site.refuse(fmt::format("cannot read {}. Write TO_TIMESTAMP_LTZ(seconds, 0) or TO_TIMESTAMP_LTZ(milliseconds, 3).",
                            in_quotes(site.written)));
  }
  const Ticks ticks = site.ticks();
  const auto time = [=](const Call& call, Int128 millis) -> std::optional<std::int64_t> {
    if (!fits_64_bits(millis) || !Moment{floor_divide(static_cast<std::int64_t>(millis), 1000)}.is_in_calendar())
      return std::nullopt;
    return checked_time(call, millis * (ticks.second / 1000));
  };
  const Kernel::Traits traits{.identity = {}, .can_fail = ticks.unit == TimeUnit::ns};
  const std::int64_t unit = powers_of_ten[3 - digits];
  if (site[0].type.is_float()) {
    return site.by_row(type, traits, [=](const Call& call, double number) {
      return time(call,
                  std::abs(number) < 1e18 ? static_cast<Int128>(number * static_cast<double>(unit)) : decimal_bound);
    });
  }
  // Flink drops a decimal's fraction.
  const int scale = site[0].type.scale;
  const int kept = site.is_pipeline() ? std::min(scale, 3 - static_cast<int>(digits)) : 0;
  const auto exact_time = [=](const Call& call, Int128 number) {
    if (scale != kept) number = without_digits(number, scale - kept, Rounding::toward_zero);
    return time(call, fits_64_bits(number) ? number * (unit / powers_of_ten[kept]) : number);
  };
  const bool is_integer = site[0].type.is_integer();
  return site.by_column(type, traits, [=](const Call& call) {
    // This is many a table's event time. Numbers from 1970 to past 2100 need no closer look.
    const unsigned bits = digits == 0 ? 32 : 42;
    if (!is_integer || scale_words(call, ticks.second / powers_of_ten[digits]) >> bits != 0)
      run_per_row(call, exact_time);
  });
}

Typed bind_to_timestamp_ltz(Site& site) {
  const SqlType type{site.is_pipeline() ? SqlKind::timestamp : SqlKind::timestamp_ltz, 3};
  if (site[0].type.kind == SqlKind::null) return site.null(type);
  if (site[0].type.is_number()) return time_of_epoch(site, type);
  // It refuses what is not text.
  static_cast<void>(bind_scalar(site.step("concat", site.arguments)));
  return parsed_time(site, type, site.arguments.size() == 3 ? required_zone(site, 2) : TimeZone());
}

}  // namespace

ScalarFunctions time_text_functions() {
  static constexpr auto table = std::to_array<ScalarFunction>({
      {"date_format", "DATE_FORMAT(time, pattern)",
       "The time as text. It may also be a text such as `2024-03-01 06:00:00`.", "as", bind_date_format},
      {"to_timestamp", "TO_TIMESTAMP(text[, pattern])",
       "A `TIMESTAMP(3)`, or null if the text does not match. An offset in the text is passed over, except in a "
       "pipeline file.",
       "s|s", bind_to_timestamp},
      {"to_timestamp_ltz", "TO_TIMESTAMP_LTZ(number[, 0|3])",
       "The instant so many seconds (0) or milliseconds (3) after 1970. `TO_TIMESTAMP_LTZ(text[, pattern[, zone]])` "
       "reads one, "
       "by the text's offset, or else in that zone or UTC.",
       "a|aa", bind_to_timestamp_ltz},
      {"to_date", "TO_DATE(text[, pattern])", "A `DATE`, or null if the text does not match.", "s|s", bind_to_date},
      {"from_unixtime", "FROM_UNIXTIME(seconds[, pattern])", "The local time so many seconds after 1970, as text.",
       "i|s", bind_from_unixtime},
      {"unix_timestamp", "UNIX_TIMESTAMP([text[, pattern]])",
       "The reverse, or the seconds now. A text that does not match gives the lowest `BIGINT`, or null in a pipeline "
       "file.",
       "|ss", bind_unix_timestamp},
      {"convert_tz", "CONVERT_TZ(text, from, to)",
       "A time such as `2024-03-01 06:00:00` in one zone, as the other's clocks show it.", "sss", bind_convert_tz},
  });
  return table;
}

}  // namespace weir
