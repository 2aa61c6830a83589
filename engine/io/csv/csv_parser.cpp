#include "io/csv/csv_parser.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "io/csv/csv_escapes.hpp"
#include "io/text/lines.hpp"
#include "plan/input_rules.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

constexpr std::size_t segment_bytes = std::size_t{16} * 1024;
/// A segment that a long line stretches beyond this is split row by row, which needs no bound for each byte.
constexpr std::size_t most_scanned_bytes = 4 * segment_bytes;

std::string count_of_cells(std::size_t cells) { return std::to_string(cells) + (cells == 1 ? " cell" : " cells"); }

bool has_part(std::string_view text, auto part) noexcept { return text.find(part) != std::string_view::npos; }

std::string_view without_line_end(std::string_view lines) noexcept {
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  if (lines.ends_with('\r')) lines.remove_suffix(1);
  return lines;
}

/// With as many marks as the lines should have, all rows are of the right width if each one's last mark is an LF.
/// False if one is not, or is empty.
[[gnu::noinline]] bool find_rows(const CellTable table, std::size_t longest_empty_row, char separator,
                                 std::uint32_t* starts) noexcept {
  const std::uint32_t* last_mark = table.bounds;
  const auto longest = static_cast<std::uint32_t>(longest_empty_row + table.return_bytes);
  std::uint32_t start = *last_mark + 1;
#pragma GCC unroll 4
  for (std::uint32_t& row_start : std::span(starts, table.rows)) {
    last_mark += table.stride;
    const std::uint32_t end = *last_mark;
    if (table.text[end] != '\n') return false;
    if (end - start <= longest &&
        is_empty_row({table.text.data() + start, end - table.return_bytes - start}, separator)) [[unlikely]]
      return false;
    row_start = std::exchange(start, end + 1);
  }
  return true;
}

}  // namespace

CsvParser::CsvParser(const InputPlan& input, const CsvLayout& layout, const ValueParser& values, CsvScanner scanner)
    : input_(input),
      layout_(layout),
      values_(values),
      scanner_(scanner),
      syntax_(layout.separator, input),
      keeps_empty_rows_(keeps_empty_rows(input)),
      header_(input, layout, values),
      cell_ends_(layout.cells) {
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    if (is_parsed(input, field))
      columns_.emplace_back(input, field, layout.columns[field].value(), syntax_, values.of(field), scanner.vectors);
  }
}

std::optional<Progress> CsvParser::parse(Lines lines, std::size_t stop, BatchFiller& filler) {
  notes_.unescaped.clear();
  notes_.marks = {};
  doubt_.reset();
  starts_short_ = false;
  const std::size_t rejected_before = filler.rejected().size();
  Progress at;
  while (at.bytes < stop) {
    const std::size_t end = next_line(lines.text, std::min(at.bytes + segment_bytes, stop) - 1);
    if (!try_scan(lines.text, at, end, filler) && !split_rows(lines, at, end, filler)) return std::nullopt;
  }
  take_out_headers(filler, rejected_before);
  ends_in_backslash_ = !input_.file.escape && ends_in_escape(without_line_end(lines.text.substr(0, at.bytes)));
  return at;
}

bool CsvParser::try_scan(std::string_view text, Progress& at, std::size_t end, BatchFiller& filler) {
  const std::string_view segment = text.substr(at.bytes, end - at.bytes);
  if (segment.size() > most_scanned_bytes) return false;
  if (bounds_.size() < 1 + segment.size() + spare_marks) bounds_.resize(segment_bytes + segment.size() + spare_marks);
  const auto base = static_cast<std::uint32_t>(at.bytes);
  const char separator = layout_.separator;
  const std::size_t cells = layout_.cells;
  bounds_[0] = base - 1;
  const CsvScan scan = scanner_.scan(segment, separator, base, bounds_.data() + 1);
  if (!scan.is_regular || scan.marks != scan.lines * cells) return false;
  // The scanner knows only RFC 4180.
  const bool has_backslashes = scan.has_backslashes && may_hold_escapes(segment);
  if ((!syntax_.quotes && scan.has_quotes) || (syntax_.escapes && has_backslashes)) return false;
  if (input_.sql && has_unusual_signs(segment, scan)) return false;
  if (!input_.file.header && scan.has_non_ascii && has_part(segment, byte_order_mark)) return false;

  CellTable table{text, bounds_.data(), cells, scan.lines, cells, scan.has_crlf ? 1U : 0U};
  filler.reserve(scan.lines);
  if (!find_rows(table, scan.has_padding ? segment.size() : cells - 1, separator, filler.next_starts())) return false;
  std::iota(filler.next_lines(), filler.next_lines() + scan.lines, at.lines);
  table.is_utf8 = !scan.has_non_ascii || is_utf8(segment);
  table.has_backslashes = has_backslashes;
  table.has_tight_quotes = true;
  table.has_plain_quotes = !scan.has_doubled_quotes;
  table.has_quotes = scan.has_quotes;
  table.has_padding = scan.has_padding;
  convert(table, filler);
  at = {end, at.lines + static_cast<std::uint32_t>(scan.lines)};
  return true;
}

bool CsvParser::split_rows(Lines lines, Progress& at, std::size_t end, BatchFiller& filler) {
  const std::size_t stride = layout_.cells + 1;
  std::size_t rows = 0;
  std::size_t converted = at.bytes;
  const auto convert_rows = [&](std::size_t cells) {
    const std::string_view segment = lines.text.substr(converted, at.bytes - converted);
    CellTable table{lines.text,       bounds_.data(),           stride, std::exchange(rows, 0), cells, 0,
                    is_utf8(segment), may_hold_escapes(segment)};
    table.is_unusual = syntax_.is_unusual();
    convert(table, filler);
  };
  while (at.bytes < end) {
    const std::string_view before = lines.text.substr(0, at.bytes);
    if (!input_.file.header && lines.text.substr(at.bytes).starts_with(byte_order_mark))
      at.bytes += byte_order_mark.size();
    while (syntax_.has_comments && lines.text[at.bytes] == ' ') ++at.bytes;
    const CsvRow row = split_row({lines.text.substr(at.bytes), lines.more_follows}, syntax_, cell_ends_);
    if (row.fault == RowFault::incomplete) return false;
    const auto start = static_cast<std::uint32_t>(at.bytes);
    const std::uint32_t line = at.lines;
    at = {start + row.extent.bytes, line + row.extent.lines};
    if (is_no_row(row)) continue;
    if (row.extent.lines > 1 && row.fault == RowFault::none)
      doubt_quotes({lines.text.substr(start, row.extent.bytes)}, line);
    if (row.cells != layout_.cells && !takes_odd_width(row)) {
      if (row.cells > 0 && row.cells < layout_.cells) doubt_short_row(row, before, line);
      reject(row, line, filler);
      continue;
    }
    // A short row is a table of its own.
    if (row.cells < layout_.cells) {
      convert_rows(layout_.cells);
      converted = start;
    }
    if (bounds_.size() < (rows + 1) * stride) bounds_.resize(2 * (rows + 1) * stride);
    std::uint32_t* bounds = bounds_.data() + (rows * stride);
    *bounds++ = start - 1;
    for (const std::uint32_t cell_end : cell_ends_) *bounds++ = start + cell_end;
    filler.reserve(rows + 1);
    filler.next_lines()[rows] = line;
    filler.next_starts()[rows++] = start;
    if (row.cells < layout_.cells) convert_rows(row.cells);
  }
  convert_rows(layout_.cells);
  return true;
}

bool CsvParser::is_no_row(const CsvRow& row) const noexcept {
  if (row.fault != RowFault::none) return row.fault == RowFault::comment;
  if (!is_empty_row(row.text, layout_.separator) || is_lone_null(row.text)) return false;
  if (!keeps_empty_rows_ || (row.text.empty() && (syntax_.has_comments || input_.origin == Origin::kafka))) return true;
  return row.cells != layout_.cells && !takes_odd_width(row);
}

bool CsvParser::takes_odd_width(const CsvRow& row) const noexcept {
  if (!input_.sql || row.fault != RowFault::none) return false;
  if (row.cells < layout_.cells) return input_.sql->ignores_errors;
  return row.cells == layout_.cells + 1 && cell_ends_.back() + 1 == row.text.size();
}

bool CsvParser::has_unusual_signs(std::string_view segment, const CsvScan& scan) const noexcept {
  if (syntax_.quote != '"' && (scan.has_quotes || has_part(segment, syntax_.quote))) return true;
  if (syntax_.has_flink_escapes && has_part(segment, syntax_.escape)) return true;
  return syntax_.has_comments && (scan.has_padding || segment.starts_with('#') || has_part(segment, "\n#"));
}

bool CsvParser::is_lone_null(std::string_view row) const noexcept {
  return row.empty() && layout_.cells == 1 && input_.origin == Origin::file && input_.file.header &&
         input_.given_fields() == 1 && input_.fields.front().type.type == Type::string;
}

bool CsvParser::may_hold_escapes(std::string_view segment) const noexcept {
  return input_.file.escape.value_or(true) && has_part(segment, '\\');
}

void CsvParser::convert(const CellTable& table, BatchFiller& filler) {
  if (table.rows == 0) return;
  const auto reject_row = [&](std::size_t row, const char* reason) {
    filler.reject(filler.next_lines()[row], reason, table.row_text(row));
  };
  if (const std::optional<std::size_t> column = header_.watched_column(); column && table.cells == layout_.cells) {
    for (std::size_t row = 0; row < table.rows; ++row) {
      if (!header_.may_be_name(table.cell(row, *column))) continue;
      if (header_.match(table.row_text(row)) != RepeatedHeader::Match::none) reject_row(row, "the row is a header");
    }
  }
  if (layout_.trailing == CsvLayout::Trailing::rows) {
    for (std::size_t row = 0; row < table.rows; ++row) {
      if (trimmed(table.cell(row, table.cells - 1)).empty()) continue;
      reject_row(row, "the row has a cell after its last column: a cell that holds the separator needs quotes");
    }
  }
  for (CsvColumn& column : columns_) column.convert(table, filler, notes_);
  filler.commit(table.rows);
}

void CsvParser::reject(const CsvRow& row, std::uint32_t line, BatchFiller& filler) const {
  if (row.fault == RowFault::too_long) return filler.reject_too_long(line, row.text);
  std::string reason;
  if (row.fault == RowFault::unclosed_quote) {
    reason = "unclosed quote: a cell opens with a quote, and none closes it (in at most " + row_limit_text() + ")";
  } else if (row.fault == RowFault::text_after_quote) {
    reason = "text follows a closing quote: a quote inside a quoted cell must be doubled";
  } else if (row.fault == RowFault::endless) {
    reason = "the row does not end: each of its line ends is escaped (in at most " + row_limit_text() + ")";
  } else {
    const bool is_as_stated = layout_.trailing == CsvLayout::Trailing::neither;
    reason = "the row has " + count_of_cells(row.cells) + ", but " +
             (!is_as_stated        ? "the first rows have "
              : input_.file.header ? "the header has "
              : input_.sql         ? "the table has "
                                   : "fields lists ") +
             std::to_string(layout_.cells);
    if (row.cells > layout_.cells) reason += ": a cell that holds the separator needs quotes";
    if (layout_.cells == 1)
      reason += input_.sql ? ", or use 'format' = 'raw' for whole lines" : ", or set another separator";
  }
  if (!input_.file.escape && has_part(row.text, '\\')) {
    reason.append("; ").append(escape_advice);
  } else if (!input_.file.quote && (row.fault == RowFault::unclosed_quote || row.fault == RowFault::text_after_quote)) {
    reason += R"(; where quotes are text like any other, set quote = "")";
  }
  filler.reject(line, std::move(reason), row.text);
}

void CsvParser::take_out_headers(BatchFiller& filler, std::size_t first) {
  for (BadRow& bad : std::span(filler.rejected()).subspan(first)) {
    const RepeatedHeader::Match match = header_.match(bad.text);
    if (match == RepeatedHeader::Match::same_columns) bad.reason.clear();
    if (match != RepeatedHeader::Match::other_columns) continue;
    doubt(bad.line, quoted_excerpt(bad.text) +
                        " is a header with other columns than the first one, or in another order. Give path a folder "
                        "or a pattern in place of the joined files: each is then read by its own header.");
  }
}

void CsvParser::doubt(std::uint32_t line, std::string reason) {
  if (!doubt_ || line < doubt_->line) doubt_ = {line, std::move(reason)};
}

/// Much tab-separated text knows no quoting, and two of its cells may happen to start and end with a quote.
void CsvParser::doubt_quotes(Lines row, std::uint32_t line) {
  if (syntax_.separator != '\t' || input_.file.quote) return;
  CsvSyntax bare = syntax_;
  bare.quotes = false;
  std::vector<std::uint32_t> ends(layout_.cells);
  std::size_t rows = 0;
  while (!row.text.empty()) {
    const CsvRow part = split_row(row, bare, ends);
    row.text.remove_prefix(part.extent.bytes);
    if (is_empty_row(part.text, bare.separator)) continue;
    if (part.cells != layout_.cells || !fits_types(input_, layout_, values_, bare, part.text, ends)) return;
    ++rows;
  }
  if (rows < 2) return;
  doubt(line, "the quote that opens here is ambiguous: it joins " + std::to_string(rows) +
                  R"( lines that also read as rows of their own. Set quote = "" if quotes are text like any other, )"
                  R"(or quote = '"' if they enclose cells.)");
}

/// One part of a row with an escaped line end may be whole, and pass for a row.
void CsvParser::doubt_short_row(const CsvRow& row, std::string_view before, std::uint32_t line) {
  if (input_.file.escape || header_.match(row.text) != RepeatedHeader::Match::none) return;
  if (line == 0) starts_short_ = true;
  if (ends_in_escape(row.text) || ends_in_escape(without_line_end(before))) doubt(line, escaped_line_end_reason());
}

std::string CsvParser::escaped_line_end_reason() {
  return "the row has too few cells, and a backslash ends it or the line before: " + std::string(escape_advice) + ".";
}

std::string_view CsvParser::first_row(std::string_view text) { return split_row({text}, syntax_, cell_ends_).text; }

std::string_view CsvParser::spelling(std::string_view text, std::size_t field) {
  const std::string_view row = first_row(text);
  row_unescaped_.clear();
  return read_cell_text(cell_at(row, cell_ends_, layout_.columns[field].value()), row_unescaped_, syntax_).text;
}

void CsvParser::whole_row(std::string_view text, std::span<Value> values) {
  const CsvRow row = split_row({text}, syntax_, cell_ends_);
  row_unescaped_.clear();
  static_cast<void>(row_unescaped_.room(row.text.size()));
  row_wides_.resize(input_.fields.size());
  for (std::size_t field = 0; field < input_.fields.size(); ++field) {
    values[field] = Value();
    if (!layout_.columns[field] || *layout_.columns[field] >= row.cells) continue;
    const CsvCell cell =
        read_cell_text(cell_at(row.text, cell_ends_, *layout_.columns[field]), row_unescaped_, syntax_);
    const FieldType type = input_.fields[field].type;
    if (means_null(cell, type, values_.of(field))) continue;
    const Flaw flaw =
        values_.of(field).parse(cell.text, type, values[field], input_.own_unit(field), &row_wides_[field]);
    if (flaw != Flaw::none) values[field] = cell.text;
  }
}

}  // namespace weir
