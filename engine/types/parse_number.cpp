#include "types/parse_number.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>

#include "types/decimal.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

/// Takes a leading sign, and says whether it was a minus. Some locales write U+2212 for that.
bool take_sign(std::string_view& text) noexcept {
  return !take(text, '+') && (take(text, '-') || take(text, "\u2212"));
}

bool take_thousands_mark(std::string_view& text, char mark) noexcept {
  // Spreadsheets group with the no-break space or its narrow form.
  return take(text, mark) || (mark == ' ' && (take(text, "\u00A0") || take(text, "\u202F")));
}

/// Room for a number respelled with a decimal point and no thousands marks.
using Respelled = std::array<char, 128>;

Flaw respell(std::string_view& text, NumberStyle style, Respelled& room) noexcept {
  char mark = style.decimal_mark;
  if (style.doubts_comma && could_be_thousands(text, ',')) return Flaw::ambiguous_mark;
  if (style.allows_comma && text.find(',') != std::string_view::npos) mark = ',';
  if (mark == '.' && style.thousands_mark == 0) return Flaw::none;
  if (text.size() > room.size()) return Flaw::malformed;

  char* to = room.data();
  if (take_sign(text)) *to++ = '-';
  if (text.starts_with('-') || text.starts_with('+')) return Flaw::malformed;
  std::string_view group = take_digits(text);
  to = std::ranges::copy(group, to).out;
  bool grouped = false;
  while (style.thousands_mark != 0 && take_thousands_mark(text, style.thousands_mark)) {
    // Inner groups of two are the Indian style.
    if (group.size() < (grouped ? 2U : 1U) || group.size() > 3) return Flaw::malformed;
    if (!grouped && group.front() == '0') return Flaw::malformed;
    grouped = true;
    group = take_digits(text);
    to = std::ranges::copy(group, to).out;
  }
  if ((grouped && group.size() != 3) || (mark != '.' && text.starts_with('.'))) return Flaw::malformed;
  if (take(text, mark)) *to++ = '.';
  text = {room.data(), std::ranges::copy(text, to).out};
  return Flaw::none;
}

/// ±whole.fraction × 10^exponent
struct Numeral {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  std::int64_t exponent = 0;
};

std::optional<Numeral> split(std::string_view text) noexcept {
  constexpr std::int64_t beyond_any_text = 1'000'000'000;
  Numeral numeral;
  numeral.negative = take_sign(text);
  numeral.whole = take_digits(text);
  if (take(text, '.')) numeral.fraction = take_digits(text);
  if (numeral.whole.empty() && numeral.fraction.empty()) return std::nullopt;
  if (take(text, 'e') || take(text, 'E')) {
    const bool negative = take_sign(text);
    const std::string_view digits = take_digits(text);
    if (digits.empty()) return std::nullopt;
    for (const char digit : digits) {
      numeral.exponent = std::min((numeral.exponent * 10) + (digit - '0'), beyond_any_text);
    }
    if (negative) numeral.exponent = -numeral.exponent;
  }
  return text.empty() ? std::optional(numeral) : std::nullopt;
}

enum class Exact : std::uint8_t { integer, decimal, epoch, whole_part };

/// The numeral × 10^shift. An integer may lose no digits, nor may a decimal unless it `rounds`.
Flaw scale_up(const Numeral& numeral, int shift, Exact kind, bool rounds, Int128& number) noexcept {
  std::int64_t places = std::ssize(numeral.whole) + numeral.exponent + shift;
  Int128 magnitude = 0;
  const auto append = [&](int digit) {
    magnitude = magnitude < decimal_bound / 10 ? (magnitude * 10) + digit : decimal_bound;
  };
  bool inexact = false;
  for (const std::string_view digits : {numeral.whole, numeral.fraction}) {
    for (const char digit : digits) {
      if (places-- > 0) {
        append(digit - '0');
      } else {
        inexact |= digit != '0';
        if (rounds && places == -1 && digit >= '5') ++magnitude;
      }
    }
  }
  for (; places > 0 && magnitude != 0 && magnitude < decimal_bound; --places) append(0);
  if (inexact && kind <= Exact::decimal && !rounds) return Flaw::too_fine;
  number = numeral.negative ? -magnitude - (inexact && kind == Exact::epoch ? 1 : 0) : magnitude;
  return (kind == Exact::decimal ? fits_decimal(number) : fits_64_bits(number)) ? Flaw::none : Flaw::out_of_range;
}

Flaw parse_exact(std::string_view text, int shift, NumberStyle style, Exact kind, Int128& number) noexcept {
  Respelled room;
  if (const Flaw flaw = respell(text, style, room); flaw != Flaw::none) return flaw;
  const std::optional<Numeral> numeral = split(text);
  if (!numeral) return Flaw::malformed;
  const Flaw flaw = scale_up(*numeral, shift, kind, style.rounds && kind == Exact::decimal, number);
  const bool lacks_digits = kind != Exact::decimal && !style.is_literal && !numeral->fraction.empty() &&
                            numeral->exponent > std::ssize(numeral->fraction);
  return flaw == Flaw::none && lacks_digits ? Flaw::rounded : flaw;
}

Parsed parse_word(std::string_view text, int shift, NumberStyle style, Exact kind) noexcept {
  Int128 number = 0;
  const Flaw flaw = parse_exact(text, shift, style, kind, number);
  return flaw == Flaw::none ? Parsed(static_cast<std::int64_t>(number)) : Parsed(flaw);
}

}  // namespace

bool could_be_thousands(std::string_view text, char mark) noexcept {
  take_sign(text);
  const std::string_view group = take_digits(text);
  return !group.empty() && group.size() <= 3 && group.front() != '0' && take(text, mark) &&
         take_digits(text).size() == 3 && text.empty();
}

Parsed parse_int(std::string_view text, NumberStyle style) noexcept {
  // `5.0` is 5, but nobody who means 5 writes `5.000`.
  if (!style.is_literal && could_be_thousands(text, style.decimal_mark)) return Flaw::ambiguous_mark;
  return parse_word(text, 0, style, Exact::integer);
}

Parsed parse_whole_part(std::string_view text) noexcept {
  return parse_word(text, 0, {.is_literal = true}, Exact::whole_part);
}

Flaw parse_decimal(std::string_view text, unsigned scale, NumberStyle style, Int128& units) noexcept {
  return parse_exact(text, static_cast<int>(scale), style, Exact::decimal, units);
}

Parsed parse_epoch(std::string_view text, TimeUnit unit, TimeUnit resolution, NumberStyle style) noexcept {
  return parse_word(text, static_cast<int>(resolution) - static_cast<int>(unit), style, Exact::epoch);
}

Parsed parse_float(std::string_view text, NumberStyle style) noexcept {
  Respelled room;
  if (const Flaw flaw = respell(text, style, room); flaw != Flaw::none) return flaw;
  const bool negative = take_sign(text);
  if (text.starts_with('-')) return Flaw::malformed;
  double number = 0;
  const char* end = text.data() + text.size();
  const auto result = fast_float::from_chars(text.data(), end, number);
  if (result.ptr != end || result.ec == std::errc::invalid_argument) return Flaw::malformed;
  if (!std::isfinite(number)) return split(text) ? Flaw::out_of_range : Flaw::not_finite;
  return std::bit_cast<std::int64_t>(negative ? -number : number);
}

Parsed parse_bool(std::string_view text) noexcept {
  const auto is = [text](std::string_view spelling) { return equal_in_any_case(text, spelling); };
  if (text == "1" || is("true") || is("t") || is("yes")) return 1;
  if (text == "0" || is("false") || is("f") || is("no")) return 0;
  return Flaw::malformed;
}

}  // namespace weir
