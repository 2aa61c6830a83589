#include "io/json/json_token.hpp"

#include <algorithm>

#include "types/text.hpp"

namespace weir {
namespace {

/// 0 if the text behind a backslash is no escape.
std::size_t escape_size(const char* at) noexcept {
  if (*at != 'u') return std::string_view("\"\\/bfnrt").find(*at) == std::string_view::npos ? 0 : 1;
  const auto is_hex = [](char c) { return is_digit(c) || (lower_case(c) >= 'a' && lower_case(c) <= 'f'); };
  return std::all_of(at + 1, at + 5, is_hex) ? 5 : 0;
}

}  // namespace

const char* scan_json_non_number(const char* at, JsonToken& token) noexcept {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (std::string_view(at, word.size()) != word) continue;
    token = {at, static_cast<std::uint32_t>(word.size()), JsonKind::null};
    return at + word.size();
  }
  return nullptr;
}

const char* scan_rare_json_string(const char* at, JsonToken& token) noexcept {
  for (; *at != '"'; at = skip_plain_text(at)) {
    const std::size_t size = *at == '\\' ? escape_size(at + 1) : 0;
    if (size == 0) return nullptr;
    at += 1 + size;
  }
  token.kind = JsonKind::escaped_string;
  token.size = static_cast<std::uint32_t>(at - token.begin);
  return at + 1;
}

}  // namespace weir
