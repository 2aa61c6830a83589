#include "io/json/json_compact.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "io/json/json_encoder.hpp"
#include "types/parse_number.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

void append_as_java_does(double number, Bytes& out) {
  const bool is_plain = number == 0 || (std::abs(number) >= 1e-3 && std::abs(number) < 1e7);
  std::array<char, 32> room{};
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::string_view text(room.data(), std::to_chars(room.data(), room.data() + room.size(), number, format).ptr);
  const std::string_view digits = text.substr(0, text.find('e'));
  out.append(digits);
  if (digits.find('.') == std::string_view::npos) out.append(".0");
  if (is_plain) return;
  out.append(text[digits.size() + 1] == '-' ? "E-" : "E");
  text.remove_prefix(digits.size() + 2);
  take(text, '0');
  out.append(text);
}

}  // namespace

void append_compact_json(std::string_view json, JsonOutlines& outlines, Bytes& out) {
  Bytes escaped;
  for (const char *at = json.data(), *end = at + json.size(); at != end;) {
    if (is_blank(*at) || std::string_view("{}[]:,").find(*at) != std::string_view::npos) {
      if (!is_blank(*at)) out.append_plain(*at);
      ++at;
      continue;
    }
    JsonToken token;
    std::string_view written(at, scan_json_scalar(at, token));
    at += written.size();
    if (const auto plain = token.kind == JsonKind::escaped_string ? outlines.unescape(token) : std::nullopt) {
      // Apart from `out`, whose earlier texts have to stay in place.
      escaped.clear();
      append_json_string(escaped, *plain);
      written = escaped.view();
    }
    const bool is_fraction = token.kind == JsonKind::number && written.find_first_of(".eE") != std::string_view::npos;
    const Parsed number = is_fraction ? parse_float(written, {}) : Parsed(Flaw::malformed);
    number.ok() ? append_as_java_does(std::bit_cast<double>(number.bits), out) : out.append(written);
  }
}

}  // namespace weir
