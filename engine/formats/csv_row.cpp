#include "formats/csv_row.hpp"

#include <algorithm>

#include "formats/lines.hpp"
#include "value/text.hpp"

namespace weir {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
/// A row of several lines with this many cells too many is taken for an unclosed quote. Without such a bound, each
/// line could send the search for its end through all the lines after it.
constexpr std::size_t most_surplus_cells = 16;

std::size_t skip_blanks(std::string_view text, std::size_t at, char separator) noexcept {
  while (is_blank(text[at]) && text[at] != separator) ++at;
  return at;
}

std::size_t find_closing_quote(std::string_view text, std::size_t opening) noexcept {
  const std::string_view reach = text.substr(0, limits::row_bytes);
  std::size_t at = reach.find('"', opening + 1);
  while (at != nowhere && text[at + 1] == '"') at = reach.find('"', at + 2);
  return at;
}

}  // namespace

CsvRow split_row(Lines lines, char separator, std::span<std::uint32_t> cell_ends) noexcept {
  const std::string_view text = lines.text;
  const std::size_t line_end = find_line_end(text, 0);
  const auto faulty = [&](RowFault fault) {
    return CsvRow{fault, text.substr(0, line_end), {next_line(text, line_end), 1}};
  };
  if (line_end > limits::row_bytes) return faulty(RowFault::too_long);

  const auto ends_cell = [&](std::size_t at) { return text[at] == separator || is_line_end(text[at]); };
  for (std::size_t at = 0, cells = 0;; ++at) {
    at = skip_blanks(text, at, separator);
    if (text[at] == '"') {
      at = find_closing_quote(text, at);
      if (at == nowhere) {
        const bool may_close = lines.more_follows && text.size() < limits::row_bytes;
        return faulty(may_close ? RowFault::incomplete : RowFault::unclosed_quote);
      }
      at = skip_blanks(text, at + 1, separator);
      if (!ends_cell(at)) return faulty(at > line_end ? RowFault::unclosed_quote : RowFault::text_after_quote);
    }
    while (!ends_cell(at)) ++at;
    if (cells < cell_ends.size()) cell_ends[cells] = static_cast<std::uint32_t>(at);
    ++cells;
    if (at > line_end && (at > limits::row_bytes || cells > cell_ends.size() + most_surplus_cells)) {
      return faulty(RowFault::unclosed_quote);
    }
    if (text[at] == separator) continue;
    const std::size_t size = next_line(text, at);
    return {RowFault::none, text.substr(0, at), {size, at == line_end ? 1 : count_lines(text.substr(0, size))}, cells};
  }
}

bool is_empty_row(std::string_view row, char separator) noexcept {
  return std::ranges::all_of(row, [&](char c) { return c == separator || is_blank(c); });
}

CsvCell read_cell_text(std::string_view cell, Bytes& unescaped) {
  cell = trimmed(cell);
  if (!cell.starts_with('"')) return {cell, false};
  cell = cell.substr(1, cell.size() - 2);
  if (cell.find('"') == nowhere) return {cell, true};
  char* const begin = unescaped.room(cell.size());
  char* to = begin;
  for (std::size_t at = 0; at < cell.size(); at += cell[at] == '"' ? 2 : 1) *to++ = cell[at];
  unescaped.commit(to);
  return {{begin, to}, true};
}

}  // namespace weir
