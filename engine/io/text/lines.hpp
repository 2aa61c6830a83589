#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "types/limits.hpp"

// A line ends in LF, CRLF or a lone CR.

namespace weir {

[[nodiscard]] constexpr bool is_line_end(char c) noexcept { return c == '\n' || c == '\r'; }

/// Where the line that holds `from` ends, or the size of the text.
[[nodiscard]] inline std::size_t find_line_end(std::string_view text, std::size_t from) noexcept {
  while (from < text.size() && !is_line_end(text[from])) ++from;
  return from;
}

/// Where the line after the one that holds `from` starts, or the size of the text.
[[nodiscard]] inline std::size_t next_line(std::string_view text, std::size_t from) noexcept {
  const std::size_t end = find_line_end(text, from);
  if (end >= text.size()) return text.size();
  return end + (text[end] == '\r' && end + 1 < text.size() && text[end + 1] == '\n' ? 2 : 1);
}

/// The size of the text up to and with its last line end.
[[nodiscard]] inline std::size_t whole_lines_size(std::string_view text) noexcept {
  std::size_t size = text.size();
  while (size > 0 && !is_line_end(text[size - 1])) --size;
  return size;
}

[[nodiscard]] inline std::uint32_t count_lines(std::string_view text) noexcept {
  std::uint32_t lines = 0;
  for (std::size_t at = 0; at < text.size(); at = next_line(text, at)) ++lines;
  return lines;
}

[[nodiscard]] inline std::string row_limit_text() { return std::to_string(limits::row_bytes >> 20U) + " MiB"; }

}  // namespace weir
