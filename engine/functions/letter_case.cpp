#include "functions/letter_case.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "types/code_point.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

void append_character(std::string& result, utf8proc_int32_t character) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  result.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(character, bytes.data()));
}

void append_upper(std::string& result, utf8proc_int32_t character) {
  std::array<utf8proc_int32_t, 4> folded{};
  const bool is_lower = utf8proc_category(character) == UTF8PROC_CATEGORY_LL;
  const utf8proc_ssize_t count =
      is_lower ? utf8proc_decompose_char(character, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr) : 0;
  if (count < 2) return append_character(result, utf8proc_toupper(character));
  for (utf8proc_ssize_t i = 0; i < count; ++i) append_character(result, utf8proc_toupper(folded[i]));
}

}  // namespace

void append_in_case(std::string& result, std::string_view text, bool wants_upper) {
  const auto ascii_in_case = [=](char letter) {
    return is_letter(letter) ? static_cast<char>(wants_upper ? letter & ~0x20 : letter | 0x20) : letter;
  };
  if (std::ranges::none_of(text, [](char byte) { return (byte & 0x80) != 0; })) {
    const std::size_t start = result.size();
    result.resize(start + text.size());
    std::ranges::transform(text, result.data() + start, ascii_in_case);
    return;
  }
  for (bool follows_letter = false; !text.empty();) {
    const CodePoint point = first_code_point(text);
    const auto character = static_cast<utf8proc_int32_t>(point.value);
    const std::string_view rest = text.substr(point.size);
    if (point.size == 1) {
      result += ascii_in_case(text.front());
    } else if (wants_upper) {
      append_upper(result, character);
    } else if (point.value == U'İ') {
      result += "i\u0307";
    } else {
      const bool ends_word = follows_letter && (rest.empty() || !is_any_letter(first_code_point(rest).value));
      append_character(result, point.value == U'Σ' && ends_word ? utf8proc_int32_t{U'ς'} : utf8proc_tolower(character));
    }
    follows_letter = is_any_letter(point.value);
    text = rest;
  }
}

bool is_any_letter(char32_t character) noexcept {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
}

bool is_any_digit(char32_t character) noexcept {
  return utf8proc_category(static_cast<utf8proc_int32_t>(character)) == UTF8PROC_CATEGORY_ND;
}

}  // namespace weir
