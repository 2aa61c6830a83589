#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

// Small helpers for ASCII text. None depends on the locale.

namespace weir {

[[nodiscard]] constexpr bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }

[[nodiscard]] constexpr char lower_case(char c) noexcept {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

[[nodiscard]] constexpr bool is_letter(char c) noexcept { return lower_case(c) >= 'a' && lower_case(c) <= 'z'; }

[[nodiscard]] constexpr bool equal_in_any_case(std::string_view a, std::string_view b) noexcept {
  return std::ranges::equal(a, b, [](char x, char y) { return lower_case(x) == lower_case(y); });
}

[[nodiscard]] constexpr bool is_blank(char c) noexcept { return c == ' ' || c == '\t'; }

/// Without the spaces and tabs around it.
[[nodiscard]] constexpr std::string_view trimmed(std::string_view text) noexcept {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// At most `size` bytes of it, cut between two UTF-8 characters.
[[nodiscard]] constexpr std::string_view start_of_text(std::string_view text, std::size_t size) noexcept {
  if (text.size() <= size) return text;
  while (size > 0 && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U) --size;
  return text.substr(0, size);
}

/// Of a dotted name such as `buyer.id`: what follows its last dot.
[[nodiscard]] constexpr std::string_view last_part(std::string_view name) noexcept {
  return name.substr(name.rfind('.') + 1);
}

/// Removes the prefix, if the text starts with it.
constexpr bool take(std::string_view& text, char prefix) noexcept {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(1);
  return true;
}

constexpr bool take(std::string_view& text, std::string_view prefix) noexcept {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Removes and returns the digits that the text starts with.
constexpr std::string_view take_digits(std::string_view& text) noexcept {
  std::size_t size = 0;
  while (size < text.size() && is_digit(text[size])) ++size;
  const std::string_view found(text.data(), size);
  text.remove_prefix(size);
  return found;
}

}  // namespace weir
