#include "functions/operators.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "functions/casts.hpp"
#include "functions/decimals.hpp"
#include "functions/pipeline_types.hpp"

namespace weir {
namespace {

bool is_interval(SqlType type) { return type.kind == SqlKind::interval || type.kind == SqlKind::months; }

Op op_of(char symbol) {
  return symbol == '+' ? Op::add : symbol == '-' ? Op::subtract : symbol == '*' ? Op::multiply : Op::divide;
}

/// A bare NULL takes the type of what it meets.
void type_nulls(Site& site) {
  for (std::size_t side = 0; side < 2; ++side) {
    if (site[side].type.kind == SqlKind::null) site.arguments[side] = cast_like(site, site[side], site[1 - side]);
  }
}

[[noreturn]] void refuse_operands(const Site& site, std::string_view verb) {
  const SqlType a = site[0].type;
  const SqlType b = site[1].type;
  const std::string_view advice =
      a.is_time() && b.is_time()                      ? "Use TIMESTAMPDIFF(SECOND, earlier, later)."
      : a.is_time() || b.is_time()                    ? "A time is compared with a time, and moved by an INTERVAL."
      : a.kind == b.kind && a.kind == SqlKind::string ? "Join texts with ||, or CAST them to numbers."
                                                      : "CAST one to the other's type.";
  site.refuse(fmt::format("cannot {} {} and {} in {}. {}", verb, site.spelled(a), site.spelled(b),
                          in_quotes(site.written), advice));
}

/// A zero divisor stops a SQL job, and gives null in a pipeline.
std::nullopt_t by_zero(const Call& call, bool gives_null) {
  if (!gives_null) call.fail("division by zero. Divide by NULLIF(x, 0) to get null instead.");
  return std::nullopt;
}

Typed integer_division(const Site& site, bool wants_rest, SqlType type) {
  if (const std::optional<std::int64_t> known = site.constant_word(1); known > 0) {
    return site.by_row(type, {}, [=, divisor = *known, by = Divisor(*known)](const Call&, std::int64_t number) {
      const std::int64_t quotient = number >= 0 ? static_cast<std::int64_t>(by.divide(number)) : number / divisor;
      return wants_rest ? number - (quotient * divisor) : quotient;
    });
  }
  const bool gives_null = site.is_pipeline();
  const SqlType width = type.is_integer() ? type : sql_bigint;
  return site.by_row(type, may_fail,
                     [=](const Call& call, std::int64_t a, std::int64_t b) -> std::optional<std::int64_t> {
                       if (b == 0) return by_zero(call, gives_null);
                       if (b == -1) return wants_rest ? 0 : checked_integer(call, -Int128{a}, width);
                       return wants_rest ? a % b : a / b;
                     });
}

Typed integer_arithmetic(const Site& site, char symbol) {
  const SqlType type{symbol == '%' ? site[1].type.kind : std::max(site[0].type.kind, site[1].type.kind)};
  if (symbol == '/' || symbol == '%') return integer_division(site, symbol == '%', type);
  return cast_value(site, site.apply(op_of(symbol), sql_bigint, {site[0].node, site[1].node}, type == sql_bigint),
                    type);
}

Typed decimal_arithmetic(const Site& site, char symbol) {
  const SqlType full = full_result_type(symbol, site[0].type, site[1].type);
  const SqlType type = within_38_digits(full);
  const bool divides = symbol == '/' || symbol == '%';
  if (!divides && type == full) return site.apply(op_of(symbol), type, {site[0].node, site[1].node});
  const bool can_fail = divides && site.constant_word(1).value_or(0) == 0;
  const auto compute = [=, left = site[0].type.scale, right = site[1].type.scale, gives_null = site.is_pipeline()](
                           const Call& call, Int128 a, Int128 b) -> std::optional<Int128> {
    if (divides && b == 0) return by_zero(call, gives_null);
    return decimal_result(symbol, {a, left}, {b, right}, type);
  };
  const Typed result = site.by_row(type, {.identity = {}, .can_fail = can_fail}, compute);
  const bool is_whole_rest = symbol == '%' && type.scale == 0 && site[1].type.is_integer();
  return is_whole_rest ? cast_value(site, result, site[1].type) : result;
}

Typed float_arithmetic(Site& site, char symbol) {
  unify(site, site.arguments);
  const SqlType type = site[0].type;
  if (symbol != '/' && symbol != '%') {
    return cast_value(site, site.apply(op_of(symbol), sql_double, {site[0].node, site[1].node}), type);
  }
  const auto divide = [=, gives_null = site.is_pipeline()](const Call&, double a, double b) -> std::optional<double> {
    if (b == 0 && gives_null) return std::nullopt;
    const double result = symbol == '/' ? a / b : std::fmod(a, b);
    return std::isnan(result) ? std::numeric_limits<double>::quiet_NaN() : result;
  };
  return cast_value(site, site.by_row(sql_double, {}, divide), type);
}

Typed moved_time(const Site& site, char symbol) {
  const Ticks ticks = site.ticks();
  const SqlType type = site[0].type;
  if (site[1].type.kind == SqlKind::months) {
    return site.by_row(type, may_fail, [=](const Call& call, std::int64_t time, std::int64_t months) {
      const std::int64_t days = floor_divide(time, ticks.day);
      const std::int64_t step = checked_integer(call, symbol == '+' ? months : -Int128{months}, sql_int);
      return checked_time(call, time + (Int128{plus_months(days, step) - days} * ticks.day));
    });
  }
  if (type != sql_date) return site.apply(op_of(symbol), type, {site[0].node, site[1].node}, true);
  const Typed whole_days =
      site.step("whole_days", {site[1]}).by_row(site[1].type, {}, [=](const Call&, std::int64_t length) {
        return length - (length % ticks.day);
      });
  return site.apply(op_of(symbol), type, {site[0].node, whole_days.node}, true);
}

Typed interval_arithmetic(Site& site, char symbol) {
  if (!is_interval(site[0].type) && symbol == '*') std::swap(site.arguments[0], site.arguments[1]);
  if (site[1].type.is_time() && symbol == '+') std::swap(site.arguments[0], site.arguments[1]);
  const SqlType a = site[0].type;
  const SqlType b = site[1].type;
  const bool is_sum = symbol == '+' || symbol == '-';
  if (is_sum && a.is_time()) return moved_time(site, symbol);
  if ((is_sum && a == b) || (symbol == '*' && b.is_integer()))
    return site.apply(op_of(symbol), a, {site[0].node, site[1].node}, true);
  if (symbol == '/' && b.is_integer()) return integer_division(site, false, a);
  refuse_operands(site, "calculate with");
}

/// Member by member.
Typed row_comparison(Site& site, Op op) {
  if (op != Op::equal && op != Op::not_equal) {
    site.refuse(fmt::format("in {}, rows are only equal or not. Compare their members.", in_quotes(site.written)));
  }
  unify(site, site.arguments);
  std::vector<Typed> equalities;
  for (std::size_t i = 0; i < site[0].members.size(); ++i) {
    equalities.push_back(comparison(site.step("=", {site[0].members[i], site[1].members[i]})));
  }
  const Typed all = equalities.empty() ? site.word(1, sql_boolean) : site.connected(Op::both, equalities);
  return op == Op::equal ? all : site.negation(all);
}

/// Reads text as the time, number or truth that it is compared with.
void read_compared_text(Site& site, std::size_t side, bool is_equality) {
  SqlType other = site[1 - side].type;
  if (site[side].type.kind != SqlKind::string || other.kind == SqlKind::string || is_interval(other)) return;
  const bool is_constant = site.constant_text(side).has_value();
  if (!other.is_time() && is_equality && !is_constant) return;
  if (other.is_time() && other != sql_date) other.precision = std::max(other.precision, site.ticks().digits);
  site.arguments[side] = site.binder.cast(site[side], other, site.written);
  if (is_constant && site.graph()[site[side].node].op != Op::constant) {
    site.refuse(
        fmt::format("in {}, the text cannot be read as {}. {}", in_quotes(site.written), to_string(other),
                    other.is_time() ? "Write a time as '2024-03-01 06:00:00'." : "CAST the other side to STRING."));
  }
}

}  // namespace

Typed arithmetic(Site site) {
  const char symbol = site.name.front();
  if (is_interval(site[0].type) || is_interval(site[1].type)) {
    const bool scales = symbol == '*' || symbol == '/';
    for (Typed& side : site.arguments) {
      if (side.type.kind == SqlKind::null) side = site.null(scales ? sql_int : SqlType{SqlKind::timestamp, 3});
    }
    return interval_arithmetic(site, symbol);
  }
  if (site.is_pipeline() && symbol != '%') return pipeline_arithmetic(site, op_of(symbol));
  if (site[0].type.kind == SqlKind::null && site[1].type.kind == SqlKind::null) return site.null(sql_int);
  type_nulls(site);
  const SqlType a = site[0].type;
  const SqlType b = site[1].type;
  if (!a.is_number() || !b.is_number()) refuse_operands(site, "calculate with");
  if (a.is_float() || b.is_float()) return float_arithmetic(site, symbol);
  return a.is_integer() && b.is_integer() ? integer_arithmetic(site, symbol) : decimal_arithmetic(site, symbol);
}

Typed comparison(Site site) {
  const Op op = site.name == "="           ? Op::equal
                : site.name == "!="        ? Op::not_equal
                : site.name.ends_with('=') ? Op::less_equal
                                           : Op::less;
  const bool is_mirrored = site.name.starts_with('>');
  if (site[0].type.kind == SqlKind::row || site[1].type.kind == SqlKind::row) return row_comparison(site, op);
  if (site.is_pipeline()) return pipeline_comparison(site, op, is_mirrored);
  if (site[0].type.kind == SqlKind::null || site[1].type.kind == SqlKind::null) return site.null(sql_boolean);
  for (std::size_t side = 0; side < 2; ++side) read_compared_text(site, side, op == Op::equal || op == Op::not_equal);
  const SqlType a = site[0].type;
  const SqlType b = site[1].type;
  if (a.kind != b.kind && !(a.is_number() && b.is_number()) && !(a.is_time() && b.is_time()))
    refuse_operands(site, "compare");
  for (Typed& side : site.arguments) {
    if (a.is_float() || b.is_float()) side = cast_value(site, side, sql_double);
    if (a.kind == SqlKind::timestamp_ltz || b.kind == SqlKind::timestamp_ltz) {
      side = cast_value(site, side, {SqlKind::timestamp_ltz, side.type.precision});
    }
  }
  return site.apply(op, sql_boolean, {site[is_mirrored ? 1 : 0].node, site[is_mirrored ? 0 : 1].node});
}

Typed negative(const Site& site, const Typed& value) {
  const SqlType type = value.type;
  if (type.is_integer()) return arithmetic(site.step("-", {site.word(0, type), value}));
  if (type.is_float()) return site.apply(Op::multiply, type, {value.node, site.graph().constant(-1.0)});
  return site.apply(Op::subtract, type, {site.word(0).node, value.node}, is_interval(type));
}

}  // namespace weir
