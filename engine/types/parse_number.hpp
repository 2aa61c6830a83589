#pragma once

#include <string_view>
#include <weir/value.hpp>

#include "types/parsed.hpp"

namespace weir {

/// Which decimal marks some numbers have.
struct DecimalMarks {
  bool point = false;
  bool comma = false;

  [[nodiscard]] bool& operator[](char mark) noexcept { return mark == ',' ? comma : point; }
};

/// How an input spells its numbers.
struct NumberStyle {
  char decimal_mark = '.';
  /// 0: there is none.
  char thousands_mark = 0;
  /// A comma is a decimal mark too.
  bool allows_comma = false;
  /// The comma in a number like `1,234` may be a thousands mark.
  bool doubts_comma = false;
  /// The numbers are a format's own, as in JSON: no spreadsheet has grouped or rounded them.
  bool is_literal = false;
  /// A decimal with too many places is rounded, halves away from zero.
  bool rounds = false;
};

[[nodiscard]] Parsed parse_int(std::string_view text, NumberStyle style) noexcept;
/// Of a literal, cut toward zero.
[[nodiscard]] Parsed parse_whole_part(std::string_view text) noexcept;
/// Sets `units` unless there is a flaw.
[[nodiscard]] Flaw parse_decimal(std::string_view text, unsigned scale, NumberStyle style, Int128& units) noexcept;
[[nodiscard]] Parsed parse_float(std::string_view text, NumberStyle style) noexcept;
[[nodiscard]] Parsed parse_bool(std::string_view text) noexcept;
/// A number of `unit`s since 1970, in ticks of `resolution`. Rounds down.
[[nodiscard]] Parsed parse_epoch(std::string_view text, TimeUnit unit, TimeUnit resolution, NumberStyle style) noexcept;

/// Whether the text is like `1,234` or `-12.500`, with this mark.
[[nodiscard]] bool could_be_thousands(std::string_view text, char mark) noexcept;

}  // namespace weir
