#include "types/utf8.hpp"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <clocale>
#include <cwctype>

#include "types/code_point.hpp"
#include "types/text.hpp"

namespace weir {

bool is_utf8(std::string_view text) noexcept { return text.empty() || simdjson::validate_utf8(text); }

std::u32string fold_case(std::string_view text) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const bool decodes = unicode != nullptr && is_utf8(text);
  std::u32string folded;
  for (CodePoint point; !text.empty(); text.remove_prefix(point.size)) {
    point = decodes ? first_code_point(text) : CodePoint{};
    folded += point.size == 1 ? static_cast<unsigned char>(lower_case(text.front()))
                              : towlower_l(towupper_l(point.value, unicode), unicode);
  }
  return folded;
}

std::string quoted_excerpt(std::string_view text) {
  constexpr std::size_t most_bytes = 60;
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string shown = "\"";
  while (!text.empty() && shown.size() <= most_bytes) {
    const auto byte = static_cast<unsigned char>(text.front());
    std::string_view character = text.substr(0, std::max(std::countl_one(byte), 1));
    if (byte >= ' ' && byte != 0x7F && is_utf8(character)) {
      shown += character;
    } else {
      character = text.substr(0, 1);
      shown += byte == '\n' ? "\\n" : byte == '\t' ? "\\t" : std::string{'\\', 'x', hex[byte >> 4U], hex[byte & 15U]};
    }
    text.remove_prefix(character.size());
  }
  return shown + (text.empty() ? "\"" : "...\"");
}

}  // namespace weir
