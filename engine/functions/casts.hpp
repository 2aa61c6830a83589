#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "functions/site.hpp"

namespace weir {

/// CAST, or TRY_CAST, which gives null where that fails.
[[nodiscard]] Typed cast_value(const Site& site, const Typed& value, SqlType to, bool tries = false);
/// To the type of `like`, and a ROW to those of its members.
[[nodiscard]] Typed cast_like(const Site& site, const Typed& value, const Typed& like);
/// Casts them to the type that they have in common, or refuses them.
void unify(const Site& site, std::span<Typed> values);

/// A TIMESTAMP_LTZ as the TIMESTAMP that the zone's clocks show. Any other stays as it is.
[[nodiscard]] Typed wall_clock(const Site& site, const Typed& time);

[[nodiscard]] constexpr bool fits_integer(Int128 number, SqlType type) noexcept {
  const Int128 bound = Int128{1} << ((8 << (static_cast<int>(type.kind) - static_cast<int>(SqlKind::tinyint))) - 1);
  return number >= -bound && number < bound;
}

[[noreturn]] void fail_to_fit(const Call& call, SqlType type);

[[nodiscard]] inline std::int64_t checked_integer(const Call& call, Int128 number, SqlType type) {
  if (!fits_integer(number, type)) fail_to_fit(call, type);
  return static_cast<std::int64_t>(number);
}

/// Fails for ticks past 64 bits.
[[nodiscard]] std::int64_t checked_time(const Call& call, Int128 ticks);

/// A decimal that does not fit is null in Flink, and an error in a pipeline.
[[nodiscard]] inline std::optional<Int128> checked_decimal(const Call& call, std::optional<Int128> units, SqlType type,
                                                           bool must_fit) {
  if (!units && must_fit) fail_to_fit(call, type);
  return units;
}

}  // namespace weir
