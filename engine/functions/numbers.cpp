#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "functions/casts.hpp"
#include "functions/decimals.hpp"
#include "functions/operators.hpp"
#include "functions/table.hpp"

namespace weir {
namespace {

/// Of one or two DOUBLEs. A result that is not finite stops a pipeline, as it has no such floats.
Typed float_function(const Site& site, double (*function)(double, double)) {
  const bool must_be_finite = site.is_pipeline();
  return site.by_column(sql_double, {.identity = {}, .can_fail = must_be_finite}, [=](const Call& call) {
    for (const std::size_t row : call.rows) {
      const double result =
          function(value_at<double>(call.arguments.front(), row), value_at<double>(call.arguments.back(), row));
      if (must_be_finite && !std::isfinite(result)) {
        call.fail("the result is not a finite number. Guard it with `case`, or drop such rows with `where`.");
      }
      // One NaN, so that all are one key.
      set_value(call.out, row, std::isnan(result) ? std::numeric_limits<double>::quiet_NaN() : result);
    }
  });
}

template <double (*function)(double)>
Typed bind_float(Site& site) {
  return float_function(site, [](double x, double) { return function(x); });
}

template <double (*function)(double, double)>
Typed bind_floats(Site& site) {
  return float_function(site, function);
}

double cotangent(double x) { return 1 / std::tan(x); }
double in_degrees(double x) { return x * (180 / std::numbers::pi); }
double in_radians(double x) { return x * (std::numbers::pi / 180); }
double binary_logarithm(double x) { return std::log(x) / std::numbers::ln2; }
double logarithm_to_base(double base, double x) { return std::log(x) / std::log(base); }

Typed bind_log(Site& site) {
  return site.arguments.size() == 1 ? bind_float<::log>(site) : float_function(site, logarithm_to_base);
}

Typed bind_abs(Site& site) {
  const SqlType type = site[0].type;
  if (type.is_float()) return site.by_row(type, {}, [](const Call&, double x) { return std::abs(x); });
  if (!type.is_integer()) return site.by_row(type, {}, [](const Call&, Int128 x) { return x < 0 ? -x : x; });
  return site.by_row(type, may_fail,
                     [=](const Call& call, Int128 x) { return checked_integer(call, x < 0 ? -x : x, type); });
}

Typed bind_sign(Site& site) {
  SqlType type = site[0].type;
  if (type.is_float())
    return site.by_row(type, {}, [](const Call&, double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : x; });
  if (!type.is_integer()) type = within_38_digits({type.kind, std::max(type.precision, type.scale + 1), type.scale});
  return site.by_row(type, {}, [=](const Call&, Int128 x) {
    return wide_powers_of_ten[type.scale] * (x > 0 ? 1 : x < 0 ? -1 : 0);
  });
}

/// Far past the digits of any number.
std::int64_t bounded_places(std::int64_t places) { return std::clamp<std::int64_t>(places, -1000, 1000); }

Exact rounded_to(Exact number, std::int64_t places, Rounding rounding) {
  return places >= number.scale ? number : Exact{without_digits(number.units, number.scale - places, rounding), places};
}

/// It rounds the digits that the float is written with, so that 1.005 gives 1.01.
double rounded_float(double number, std::int64_t places, Rounding rounding) {
  if (!std::isfinite(number)) return number;
  if (places >= 0 && places <= word_digits) {
    const auto unit = static_cast<double>(powers_of_ten[places]);
    const double scaled = number * unit;
    const double whole = std::trunc(scaled);
    const double rest = std::abs(scaled - whole);
    const bool rounds = rounding == Rounding::half_away;
    // Away from the turning point, the product's own rounding decides nothing.
    if (std::abs(scaled) < 1e12 && (rounds ? std::abs(rest - 0.5) : std::min(rest, 1 - rest)) > 1e-3) {
      return ((rounds && rest > 0.5 ? whole + std::copysign(1.0, scaled) : whole) / unit) + 0.0;
    }
  }
  return nearest_float(rounded_to(shortest_decimal(number), places, rounding));
}

Typed bind_round(Site& site) {
  site.fill_in(1, site.word(0));
  const Rounding rounding = site.name == "round" ? Rounding::half_away : Rounding::toward_zero;
  const SqlType own = site[0].type;
  if (own.is_float()) {
    const auto round = [=](const Call&, double x, std::int64_t places) {
      return rounded_float(x, bounded_places(places), rounding);
    };
    return cast_value(site, site.by_row(sql_double, {}, round), own);
  }
  SqlType type = own.is_integer() ? SqlType{SqlKind::decimal, Value::max_scale} : own;
  if (const std::int64_t places = site.constant_word(1).value_or(own.scale); places < own.scale && !own.is_integer()) {
    const auto scale = static_cast<int>(std::max<std::int64_t>(places, 0));
    type = {SqlKind::decimal, std::min(1 + own.precision - own.scale + scale, Value::max_scale), scale};
  }
  const bool must_fit = site.is_pipeline();
  const Typed result =
      site.by_row(type, {.identity = {}, .can_fail = must_fit}, [=](const Call& call, Int128 x, std::int64_t places) {
        return checked_decimal(call, as_decimal(rounded_to({x, own.scale}, bounded_places(places), rounding), type),
                               type, must_fit);
      });
  return own.is_integer() ? cast_value(site, result, own) : result;
}

Typed bind_floor(Site& site) {
  const bool is_floor = site.name == "floor";
  if (site.arguments.size() == 2) return bind_scalar(site.step(is_floor ? "floor_to" : "ceil_to", site.arguments));
  const SqlType type = site[0].type;
  if (type.kind == SqlKind::null) return site.null(sql_int);
  if (!type.is_number()) {
    site.refuse(fmt::format("{} needs a number. For a time, name the unit, as in FLOOR(time TO DAY).",
                            in_quotes(site.written)));
  }
  if (type.is_float())
    return site.by_row(type, {}, [=](const Call&, double x) { return is_floor ? std::floor(x) : std::ceil(x); });
  if (type.scale == 0) return site[0];
  return site.by_row({SqlKind::decimal, type.precision}, {}, [=](const Call&, Int128 x) {
    return without_digits(x, type.scale, is_floor ? Rounding::down : Rounding::up);
  });
}

template <const double& number>
Typed bind_constant(Site& site) {
  return {site.graph().constant(number), sql_double};
}

}  // namespace

ScalarFunctions number_functions() {
  static constexpr auto table = std::to_array<ScalarFunction>({
      {"abs", "ABS(x)", "`x` without its sign.", "n", bind_abs},
      {"sign", "SIGN(x)", "-1, 0 or 1.", "n", bind_sign},
      {"mod", "MOD(x, y)", "`x % y`: what is left of the division, with the sign of `x`.", "nn",
       [](Site& site) { return arithmetic(site.step("%", site.arguments)); }},
      {"round", "ROUND(x[, places])", "`x` rounded, halves away from zero. `places` may be negative.", "n|i",
       bind_round},
      {"truncate", "TRUNCATE(x[, places])", "`x` cut toward zero.", "n|i", bind_round},
      {"floor", "FLOOR(x)", "The nearest whole number at or below `x`.", "a|s", bind_floor},
      {"ceil ceiling", "CEIL(x)", "The nearest at or above it. Also `CEILING`.", "a|s", bind_floor},
      {"power pow", "POWER(x, y)", "`x` to the power `y`. This and all below give a `DOUBLE`.", "ff",
       bind_floats<::pow>},
      {"sqrt", "SQRT(x)", "The square root.", "f", bind_float<::sqrt>},
      {"exp", "EXP(x)", "e to the power `x`.", "f", bind_float<::exp>},
      {"ln", "LN(x)", "The natural logarithm.", "f", bind_float<::log>},
      {"log", "LOG([base, ]x)", "The logarithm, natural if there is no base.", "f|f", bind_log},
      {"log2", "LOG2(x)", "The logarithm to base 2.", "f", bind_float<binary_logarithm>},
      {"log10", "LOG10(x)", "The logarithm to base 10.", "f", bind_float<::log10>},
      {"sin", "SIN(x)", "The sine of an angle in radians.", "f", bind_float<::sin>},
      {"cos", "COS(x)", "The cosine.", "f", bind_float<::cos>},
      {"tan", "TAN(x)", "The tangent.", "f", bind_float<::tan>},
      {"cot", "COT(x)", "The cotangent.", "f", bind_float<cotangent>},
      {"asin", "ASIN(x)", "The arc sine.", "f", bind_float<::asin>},
      {"acos", "ACOS(x)", "The arc cosine.", "f", bind_float<::acos>},
      {"atan", "ATAN(x)", "The arc tangent.", "f", bind_float<::atan>},
      {"atan2", "ATAN2(y, x)", "The angle of the point (`x`, `y`).", "ff", bind_floats<::atan2>},
      {"sinh", "SINH(x)", "The hyperbolic sine.", "f", bind_float<::sinh>},
      {"cosh", "COSH(x)", "The hyperbolic cosine.", "f", bind_float<::cosh>},
      {"tanh", "TANH(x)", "The hyperbolic tangent.", "f", bind_float<::tanh>},
      {"degrees", "DEGREES(x)", "Radians as degrees.", "f", bind_float<in_degrees>},
      {"radians", "RADIANS(x)", "Degrees as radians.", "f", bind_float<in_radians>},
      {"pi", "PI()", "3.141592653589793", "", bind_constant<std::numbers::pi>},
      {"e", "E()", "2.718281828459045", "", bind_constant<std::numbers::e>},
  });
  return table;
}

}  // namespace weir
