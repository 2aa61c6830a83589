#pragma once

#include <string>
#include <string_view>

#include "vector/text.hpp"

namespace weir {

/// By Unicode's rules, which are the same in all languages: ß gives SS.
void append_in_case(std::string& result, std::string_view text, bool wants_upper);

/// Whether the text is short and has only ASCII.
[[nodiscard]] inline bool is_short_ascii(const Text& text) noexcept {
  return !text.is_long() && ((text.bytes.head | text.bytes.tail) & 0x8080'8080'8080'8080U) == 0;
}

/// For such a text. Its size is no letter.
[[nodiscard]] inline Text short_ascii_in_case(const Text& text, bool wants_upper) noexcept {
  constexpr std::uint64_t ones = 0x0101'0101'0101'0101U;
  const std::uint64_t first = wants_upper ? std::uint64_t{'a'} : std::uint64_t{'A'};
  const auto changed = [=](std::uint64_t bytes) {
    const std::uint64_t letters = (bytes + ((0x80 - first) * ones)) & ~(bytes + ((0x80 - first - 26) * ones));
    return bytes ^ ((letters & (0x80 * ones)) >> 2U);
  };
  return {{changed(text.bytes.head), changed(text.bytes.tail)}};
}

// In any script.
[[nodiscard]] bool is_any_letter(char32_t character) noexcept;
[[nodiscard]] bool is_any_digit(char32_t character) noexcept;

}  // namespace weir
