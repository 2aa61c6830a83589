#include "functions/casts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "functions/characters.hpp"
#include "functions/pipeline_types.hpp"
#include "functions/value_text.hpp"
#include "types/format.hpp"
#include "types/parse_time.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

/// An interval as `+1 02:03:04.500`, or months as `+1-02`.
std::string interval_text(std::int64_t length, SqlKind kind, const Ticks& ticks) {
  const char sign = length < 0 ? '-' : '+';
  const std::int64_t size = std::abs(std::max(length, lowest_int + 1));
  if (kind == SqlKind::months) return fmt::format("{}{}-{:02}", sign, size / 12, size % 12);
  const Moment time = ticks.moment(size);
  const std::int64_t clock = time.second_of_day();
  return fmt::format("{}{} {:02}:{:02}:{:02}.{:03}", sign, time.days(), clock / 3600, clock / 60 % 60, clock % 60,
                     time.nanos / 1'000'000);
}

/// The one argument of `site` is what is cast.
struct Cast {
  Site site;
  SqlType from;
  SqlType to;
  bool tries;

  [[nodiscard]] std::optional<Typed> result() const {
    if (from.kind == SqlKind::null) return site.null(to);
    if (from == to) return relabelled();
    if (to.kind == SqlKind::string) return to_text();
    if (from.kind == SqlKind::string) return from_text();
    if (from.is_time() && to.is_time()) return between_times();
    if (from.is_number() && to.is_number())
      return to.is_float() ? to_float_type() : to.is_integer() ? to_integer() : to_decimal();
    if (from.kind == SqlKind::boolean && to.is_number()) {
      return cast_value(site, site.apply(Op::convert, {SqlKind::tinyint}, {site[0].node}), to, tries);
    }
    if (from.is_number() && to.kind == SqlKind::boolean)
      return site.binder.operate("!=", site[0], site.word(0), site.written);
    const bool are_ticks =
        (from.is_time() && to.kind == SqlKind::bigint) || (from.is_integer() && to.kind == SqlKind::timestamp);
    if (site.is_pipeline() && are_ticks) return site.apply(Op::convert, to, {site[0].node});
    return std::nullopt;
  }

  [[nodiscard]] Typed relabelled() const { return {site[0].node, to, {}, site[0].members}; }
  [[nodiscard]] Kernel::Traits failing() const { return {.identity = {}, .can_fail = !tries}; }

  [[nodiscard]] Typed to_integer() const {
    if (from.is_integer() && from.kind <= to.kind) return relabelled();
    const auto fitted = [type = to, gives_null = tries](const Call& call, Int128 number) {
      return gives_null && !fits_integer(number, type) ? std::nullopt
                                                       : std::optional(checked_integer(call, number, type));
    };
    if (!from.is_float()) {
      return site.by_row(to, failing(), [=, scale = from.scale](const Call& call, Int128 units) {
        return fitted(call, scale == 0 ? units : without_digits(units, scale, Rounding::toward_zero));
      });
    }
    // As in Java, a float that is too large gives the largest INT or BIGINT.
    const Int128 most = site.is_pipeline() ? decimal_bound : to.kind == SqlKind::bigint ? highest_int : (1U << 31U) - 1;
    return site.by_row(to, failing(), [=](const Call& call, double number) {
      const auto whole = static_cast<Int128>(std::isnan(number) ? 0 : std::clamp(number, -1e30, 1e30));
      return fitted(call, std::clamp(whole, -most - 1, most));
    });
  }

  [[nodiscard]] Typed to_decimal() const {
    const bool must_fit = site.is_pipeline() && !tries;
    if (from.is_float()) {
      return site.by_row(to, failing(), [=, type = to, gives_null = tries](const Call& call, double number) {
        if (!std::isfinite(number)) return checked_decimal(call, std::nullopt, type, !gives_null);
        return checked_decimal(call, as_decimal(shortest_decimal(number), type), type, must_fit);
      });
    }
    const SqlType held = as_decimal_type(from);
    if (held.scale <= to.scale && held.precision - held.scale <= to.precision - to.scale) {
      return site.stored(from) == site.stored(to) ? relabelled() : site.apply(Op::convert, to, {site[0].node});
    }
    return site.by_row(to, {.identity = {}, .can_fail = must_fit}, [=, type = to](const Call& call, Int128 units) {
      return checked_decimal(call, as_decimal({units, held.scale}, type), type, must_fit);
    });
  }

  [[nodiscard]] Typed to_float_type() const {
    const Typed wide =
        from.is_float() ? Typed{site[0].node, sql_double} : site.apply(Op::convert, sql_double, {site[0].node});
    if (to.kind != SqlKind::real) return wide;
    return site.step("cast", {wide}).by_row(to, {}, [](const Call&, double number) {
      return double{static_cast<float>(number)};
    });
  }

  [[nodiscard]] Typed between_times() const {
    const Ticks ticks = site.ticks();
    Typed time = to.kind == SqlKind::timestamp_ltz ? site[0] : wall_clock(site, site[0]);
    const bool is_cut = to.kind == SqlKind::date || to.precision < std::min(from.precision, ticks.digits);
    if (is_cut) {
      const std::int64_t step = to.kind == SqlKind::date ? ticks.day : powers_of_ten[ticks.digits - to.precision];
      time = site.step("cast", {time}).by_row(to, {}, [=, by_step = Divisor(step)](const Call&, std::int64_t at) {
        return static_cast<std::uint64_t>(by_step.floor_divide(at)) * static_cast<std::uint64_t>(step);
      });
    }
    if (to.kind != SqlKind::timestamp_ltz || from.kind == to.kind || site.binder.zone().is_utc())
      return {time.node, to};
    return site.step("to_instant", {time}).by_row(to, {}, [=, zone = site.binder.zone()](const Call&, std::int64_t at) {
      return zone.to_instant(at, ticks.unit);
    });
  }

  [[nodiscard]] Typed to_text() const {
    const Typed text = from.kind == SqlKind::string ? site[0] : whole_text();
    const bool is_short = text.type.precision != 0 && text.type.precision <= to.precision;
    if (to.precision == 0 || is_short) return {text.node, to};
    return site.step("cast", {text}).by_row(to, {}, [most = to.precision](const Call&, std::string_view whole) {
      return first_characters(whole, most);
    });
  }

  /// Such as `(7, NULL)`.
  [[nodiscard]] Typed row_text() const {
    const auto call = [&](std::string_view name, const std::vector<Typed>& values) {
      return site.binder.call(name, values, site.written);
    };
    std::vector<Typed> parts{site.text("(")};
    for (const Typed& member : site[0].members) {
      if (parts.size() > 1) parts.push_back(site.text(", "));
      parts.push_back(call("coalesce", {cast_value(site, member, sql_string), site.text("NULL")}));
    }
    parts.push_back(site.text(")"));
    return call("if", {site.is_null(site[0]), site.null({}), call("concat", parts)});
  }

  [[nodiscard]] Typed whole_text() const {
    if (from.kind == SqlKind::row) return row_text();
    const Site text = site.step("cast", {wall_clock(site, site[0])});
    const Ticks ticks = site.ticks();
    if (from.is_time()) {
      return text.by_column(sql_string, {}, [=, type = from](const Call& call) {
        TimeWriter writer;
        for (const std::size_t row : call.rows) {
          const Moment time = ticks.moment(call.arguments[0].words()[row]);
          char* const room = call.texts.room(max_scalar_chars);
          call.out.texts()[row] =
              call.texts.keep(type.kind == SqlKind::date ? writer.write_date(room, time.days())
                                                         : writer.write(room, time, type.precision));
        }
      });
    }
    if (from.kind == SqlKind::boolean) {
      return text.by_row(sql_string, {},
                         [](const Call&, bool holds) { return std::string_view(holds ? "TRUE" : "FALSE"); });
    }
    if (from.is_float()) {
      return text.by_row(sql_string, {}, [is_short = from.kind == SqlKind::real](const Call& call, double number) {
        return call.texts.keep(write_java_float(call.texts.room(max_scalar_chars), number, is_short));
      });
    }
    if (from.is_number()) {
      return text.by_row(sql_string, {}, [type = site.stored(from)](const Call& call, Int128 units) {
        return call.texts.keep(write_scalar(call.texts.room(max_scalar_chars), exact_value(type, units)));
      });
    }
    return text.by_row(sql_string, {}, [=, kind = from.kind](const Call& call, std::int64_t length) {
      return call.texts.copy(interval_text(length, kind, ticks));
    });
  }

  /// `read` gives nothing for a text that is no such value.
  template <typename Read>
  [[nodiscard]] Typed reading(SqlType type, bool can_fail, Read read) const {
    const auto checked = [=, gives_null = tries, name = site.spelled(to)](const Call& call, std::string_view text) {
      const auto value = read(call, text);
      if (!value && !gives_null) {
        call.fail(
            fmt::format("{} cannot be read as {}. TRY_CAST gives null for such text.", quoted_excerpt(text), name));
      }
      return value;
    };
    return site.by_row(type, {.identity = {}, .can_fail = can_fail || !tries}, checked);
  }

  [[nodiscard]] std::optional<Typed> from_text() const {
    using Letters = std::string_view;
    const SqlType type = to;
    const bool is_pipeline = site.is_pipeline();
    if (type.is_integer()) {
      return reading(type, false, [=](const Call&, Letters text) {
        const std::optional<std::int64_t> number = read_whole_number(text);
        return number && fits_integer(*number, type) ? number : std::nullopt;
      });
    }
    if (type.is_float()) {
      return reading(type, false, [=](const Call&, Letters text) {
        const std::optional<double> number = read_java_float(text, type.kind == SqlKind::real);
        return number && is_pipeline && !std::isfinite(*number) ? std::nullopt : number;
      });
    }
    if (type.is_number())
      return reading(type, false, [=](const Call&, Letters text) { return read_decimal(text, type); });
    if (type == sql_boolean) return reading(type, false, [](const Call&, Letters text) { return read_boolean(text); });
    if (!type.is_time()) return std::nullopt;
    const SqlType local{type.kind == SqlKind::date ? SqlKind::date : SqlKind::timestamp, type.precision};
    const auto read_time = [=, ticks = site.ticks()](const Call& call, Letters text) -> std::optional<std::int64_t> {
      if (local == sql_date) {
        const std::optional<std::int64_t> days = read_date(text);
        return days ? std::optional(checked_time(call, Int128{*days} * ticks.day)) : std::nullopt;
      }
      std::optional<Moment> time = read_timestamp(text);
      if (!time && is_pipeline) {
        if (const Parsed iso = parse_iso_time(text, ticks.unit, TimeZone()); iso.ok()) time = ticks.moment(iso.bits);
      }
      if (!time) return std::nullopt;
      time->nanos -= time->nanos % powers_of_ten[9 - local.precision];
      if (time->nanos % ticks.nanos != 0) {
        call.fail(fmt::format("{} is finer than this job's times. Add SET 'weir.time.resolution' = '{}'.",
                              quoted_excerpt(text), local.precision > 6 ? "ns" : "us"));
      }
      return checked_time(call, ticks.of(*time));
    };
    const bool can_fail = local.precision > site.ticks().digits || site.ticks().unit == TimeUnit::ns;
    return cast_value(site, reading(local, can_fail, read_time), type);
  }
};

Typed row_in_common(const Site& site, std::span<Typed> rows, const Typed& first) {
  Typed like = first;
  for (std::size_t member = 0; member < like.members.size(); ++member) {
    std::vector<Typed> values;
    for (const Typed& row : rows) {
      if (member < row.members.size()) values.push_back(row.members[member]);
    }
    unify(site, values);
    values.front().name = like.members[member].name;
    like.members[member] = values.front();
  }
  return like;
}

}  // namespace

Typed cast_value(const Site& site, const Typed& value, SqlType to, bool tries) {
  const Cast cast{site.step(tries ? "try_cast" : "cast", {value}), value.type, to, tries};
  if (std::optional<Typed> result = cast.result()) return *std::move(result);
  const std::string_view advice = value.type.is_time() && to.is_number()
                                      ? "Use EXTRACT(EPOCH FROM time) or TIMESTAMPDIFF."
                                  : value.type.is_number() && to.is_time() ? "Use TO_TIMESTAMP_LTZ(milliseconds, 3)."
                                  : value.type.kind == SqlKind::row        ? "Name its members one by one."
                                                                           : "Use a value of another type.";
  site.refuse(fmt::format("cannot cast {} to {} in {}. {}", site.spelled(value.type), site.spelled(to),
                          in_quotes(site.written), advice));
}

Typed cast_like(const Site& site, const Typed& value, const Typed& like) {
  Typed result = cast_value(site, value, like.type);
  if (like.type.kind != SqlKind::row) return result;
  if (value.type.kind == SqlKind::null) result.members.resize(like.members.size(), value);
  if (result.members.size() != like.members.size()) {
    site.refuse(fmt::format("in {}, a ROW of {} members meets one of {}. Give both the same members.",
                            in_quotes(site.written), result.members.size(), like.members.size()));
  }
  for (std::size_t i = 0; i < like.members.size(); ++i) {
    result.members[i] = cast_like(site, result.members[i], like.members[i]);
    result.members[i].name = like.members[i].name;
  }
  return result;
}

void unify(const Site& site, std::span<Typed> values) {
  const auto row = std::ranges::find(values, SqlKind::row, [](const Typed& value) { return value.type.kind; });
  Typed like = row == values.end() ? Typed{} : row_in_common(site, values, *row);
  if (site.is_pipeline() && row == values.end()) return pipeline_unify(site, values);
  for (const Typed& value : values) {
    const std::optional<SqlType> common = site.binder.common_type(like.type, value.type);
    if (!common) {
      site.refuse(fmt::format("cannot mix {} and {} in {}. CAST one to the other's type.", to_string(like.type),
                              to_string(value.type), in_quotes(site.written)));
    }
    like.type = *common;
  }
  for (Typed& value : values) value = cast_like(site, value, like);
}

Typed wall_clock(const Site& site, const Typed& time) {
  if (time.type.kind != SqlKind::timestamp_ltz) return time;
  const SqlType type{SqlKind::timestamp, time.type.precision};
  if (site.binder.zone().is_utc()) return {time.node, type};
  return site.step("to_local", {time})
      .by_column(type, {}, [zone = site.binder.zone(), ticks = site.ticks()](const Call& call) {
        ZoneOffsets offsets(zone);
        for (const std::size_t row : call.rows) {
          const std::int64_t instant = call.arguments[0].words()[row];
          const Int128 local =
              Int128{instant} + (Int128{offsets.at(ticks.by_second.floor_divide(instant))} * ticks.second);
          call.out.words()[row] = static_cast<std::int64_t>(std::clamp<Int128>(local, lowest_int, highest_int));
        }
      });
}

void fail_to_fit(const Call& call, SqlType type) {
  call.fail(
      fmt::format("overflow: the result does not fit {}. CAST an argument to a wider type, or leave such rows out.",
                  to_string(type)));
}

std::int64_t checked_time(const Call& call, Int128 ticks) {
  if (!fits_64_bits(ticks)) {
    call.fail(
        "overflow: the time is too far from 1970. In nanoseconds, times reach from 1678 to 2261. Leave such rows out.");
  }
  return static_cast<std::int64_t>(ticks);
}

}  // namespace weir
