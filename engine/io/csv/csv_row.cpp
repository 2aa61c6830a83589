#include "io/csv/csv_row.hpp"

#include <algorithm>
#include <array>

#include "io/text/lines.hpp"
#include "types/text.hpp"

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

std::size_t find_closing_quote(std::string_view text, std::size_t opening, CsvSyntax syntax) noexcept {
  const std::string_view reach = text.substr(0, limits::row_bytes);
  const std::array signs{syntax.quote, syntax.escape};
  const auto find = [&](std::size_t from) {
    return syntax.escapes ? reach.find_first_of(signs.data(), from, signs.size()) : reach.find(syntax.quote, from);
  };
  std::size_t at = find(opening + 1);
  while (at != nowhere && (text[at] != syntax.quote || text[at + 1] == syntax.quote)) at = find(at + 2);
  return at;
}

/// `nowhere` if only escaped line ends follow, as far as a row may reach.
std::size_t find_escaped_cell_end(std::string_view text, std::size_t at, CsvSyntax syntax) noexcept {
  while (at < text.size() && at <= limits::row_bytes) {
    if (text[at] == syntax.separator || is_line_end(text[at])) return at;
    if (text[at++] == syntax.escape) at = is_line_end(text[at]) ? next_line(text, at) : at + 1;
  }
  return nowhere;
}

CsvRow endless_row(Lines lines) noexcept {
  const std::string_view text = lines.text;
  const std::size_t last = whole_lines_size(text.substr(0, limits::row_bytes));
  const std::size_t size = next_line(text, std::max<std::size_t>(last, 1) - 1);
  const bool may_end = lines.more_follows && text.size() <= limits::row_bytes;
  return {may_end ? RowFault::incomplete : RowFault::endless,
          text.substr(0, find_line_end(text, 0)),
          {size, count_lines(text.substr(0, size))}};
}

/// What MySQL and PostgreSQL mean by a backslash and this character. Flink knows four of them.
char unescape(char letter, CsvSyntax syntax) noexcept {
  if (syntax.has_flink_escapes && std::string_view("0nrt").find(letter) == nowhere) return letter;
  switch (letter) {
    case '0': return '\0';
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'v': return '\v';
    case 'Z': return '\x1A';
    default: return letter;
  }
}

}  // namespace

CsvSyntax::CsvSyntax(char between_cells, const InputPlan& input) noexcept
    : separator(between_cells), quotes(input.file.quote.value_or(true)), escapes(input.file.escape.value_or(false)) {
  if (!input.sql) return;
  quote = input.sql->quote;
  escape = input.sql->escape.value_or(escape);
  has_flink_escapes = input.sql->escape.has_value();
  escapes = escapes || has_flink_escapes;
  keeps_blanks = true;
  has_comments = input.sql->allows_comments;
}

CsvRow split_row(Lines lines, CsvSyntax syntax, std::span<std::uint32_t> cell_ends) noexcept {
  const char separator = syntax.separator;
  const std::string_view text = lines.text;
  const std::size_t line_end = find_line_end(text, 0);
  const auto faulty = [&](RowFault fault) {
    return CsvRow{fault, text.substr(0, line_end), {next_line(text, line_end), 1}};
  };
  if (line_end > limits::row_bytes) return faulty(RowFault::too_long);
  if (syntax.has_comments && text[skip_blanks(text, 0, separator)] == '#') return faulty(RowFault::comment);

  const auto ends_cell = [&](std::size_t at) { return text[at] == separator || is_line_end(text[at]); };
  for (std::size_t at = 0, cells = 0;; ++at) {
    if (!syntax.keeps_blanks) at = skip_blanks(text, at, separator);
    if (text[at] == syntax.quote && syntax.quotes) {
      at = find_closing_quote(text, at, syntax);
      if (at == nowhere) {
        const bool may_close = lines.more_follows && text.size() < limits::row_bytes;
        return faulty(may_close ? RowFault::incomplete : RowFault::unclosed_quote);
      }
      at = skip_blanks(text, at + 1, separator);
      if (!ends_cell(at)) return faulty(at > line_end ? RowFault::unclosed_quote : RowFault::text_after_quote);
    }
    if (syntax.escapes) at = find_escaped_cell_end(text, at, syntax);
    if (at == nowhere) return endless_row(lines);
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

CsvCell read_cell_text(std::string_view cell, Bytes& unescaped, CsvSyntax syntax) {
  std::string_view text = trimmed(cell);
  const bool is_quoted = syntax.quotes && (syntax.keeps_blanks ? cell : text).starts_with(syntax.quote);
  if (syntax.keeps_blanks && !is_quoted) text = cell;
  if (is_quoted) text = text.substr(1, text.size() - 2);
  const bool has_escapes = syntax.escapes && text.find(syntax.escape) != nowhere;
  if (!has_escapes && !(is_quoted && text.find(syntax.quote) != nowhere)) return {text, is_quoted};
  if (has_escapes && !syntax.has_flink_escapes && text == "\\N") return {text, is_quoted, true};

  char* const begin = unescaped.room(text.size());
  char* to = begin;
  for (const char *from = text.data(), *end = from + text.size(); from < end; ++from) {
    if (has_escapes && *from == syntax.escape) {
      // This may be a blank that `trimmed` took for padding.
      *to++ = unescape(*++from, syntax);
    } else {
      *to++ = *from;
      if (is_quoted && *from == syntax.quote) ++from;
    }
  }
  unescaped.commit(to);
  return {{begin, to}, is_quoted};
}

}  // namespace weir
