#pragma once

#include <cstdint>
#include <optional>

#include "functions/sql_type.hpp"
#include "types/decimal.hpp"

// SQL's decimals, which have a precision and are rounded to fit it.

namespace weir {

enum class Rounding : std::uint8_t { half_away, toward_zero, down, up };

/// `units` ÷ 10^`scale`. The scale may be of any size and sign.
struct Exact {
  Int128 units = 0;
  std::int64_t scale = 0;
};

/// `units` ÷ 10^`places`, which is not negative.
[[nodiscard]] Int128 without_digits(Int128 units, std::int64_t places, Rounding rounding) noexcept;

/// The units of a DECIMAL. Empty if it has too few digits before the point.
[[nodiscard]] std::optional<Int128> as_decimal(Exact number, SqlType type) noexcept;
/// The same for the result of `+`, `-`, `*`, `/` or `%`. A divisor is not zero.
[[nodiscard]] std::optional<Int128> decimal_result(char symbol, Exact left, Exact right, SqlType type);

/// The DECIMAL that holds an integer type. A DECIMAL stays as it is.
[[nodiscard]] SqlType as_decimal_type(SqlType type) noexcept;
/// Flink's type for that result, before any digits are given up to stay within 38.
[[nodiscard]] SqlType full_result_type(char symbol, SqlType left, SqlType right) noexcept;
[[nodiscard]] SqlType within_38_digits(SqlType type) noexcept;

/// The shortest decimal that reads back as this finite float.
[[nodiscard]] Exact shortest_decimal(double number, bool has_32_bits = false) noexcept;
[[nodiscard]] double nearest_float(Exact number) noexcept;

}  // namespace weir
