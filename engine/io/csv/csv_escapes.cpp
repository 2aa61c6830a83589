#include "io/csv/csv_escapes.hpp"

#include <algorithm>
#include <utility>

#include "types/text.hpp"

namespace weir {
namespace {

/// Whether a drive such as `C:` ends before `at`.
bool follows_drive(std::string_view text, std::size_t at) noexcept {
  return at >= 2 && text[at - 1] == ':' && is_letter(text[at - 2]) && (at == 2 || !is_letter(text[at - 3]));
}

/// Such as `\\nas\temp`, `..\new` or `data\today.csv`.
bool is_like_path(std::string_view text) noexcept {
  if (text.starts_with(R"(\\)") || text.starts_with(R"(.\)") || text.starts_with(R"(..\)")) return true;
  const std::size_t dot = text.find_last_of(".\\");
  const std::string_view extension = text.substr(dot + 1);
  return text[dot] == '.' && text.find(' ') == std::string_view::npos && !extension.empty() && extension.size() <= 4 &&
         is_letter(extension.front());
}

bool is_like_json(std::string_view text) noexcept {
  return text.starts_with("{\"") || text.starts_with("[{") || text.starts_with("[\"");
}

}  // namespace

bool looks_escaped(CsvCell cell, char separator) noexcept {
  const std::string_view text = cell.text;
  if (text == R"(\N)") return !cell.is_quoted;
  bool has_pair = false;
  bool has_doubled_path = text.starts_with(R"(\\\\)") && text.size() > 4 && is_letter(text[4]);
  bool has_control = false;
  std::size_t line_ends = 0;
  for (std::size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const char next = at + 1 < text.size() ? text[at + 1] : ' ';
    if (next == '\\') {
      has_pair = true;
      has_doubled_path |= at == 2 && follows_drive(text, at);
    } else if (next == '\n') {
      ++line_ends;
    } else if (std::string_view("tnr0").find(next) != std::string_view::npos && !follows_drive(text, at)) {
      has_control = true;
    } else {
      return false;
    }
  }
  if (line_ends > 0) return std::cmp_equal(line_ends, std::ranges::count(text, '\n'));
  // Dumps have tabs unless they are told otherwise, and other CSV is mostly RFC 4180, which has no escapes.
  if (separator != '\t') return has_doubled_path && !has_control;
  return has_control ? !is_like_path(text) && (has_pair || !is_like_json(text)) : has_pair;
}

bool ends_in_escape(std::string_view line) noexcept {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

}  // namespace weir
