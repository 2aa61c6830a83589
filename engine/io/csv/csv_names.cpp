#include "io/csv/csv_names.hpp"

#include <algorithm>
#include <weir/error.hpp>

#include "io/csv/csv_layout.hpp"
#include "io/csv/csv_row.hpp"
#include "io/text/line_stream.hpp"
#include "types/limits.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

using Cells = std::vector<std::string>;

std::vector<Cells> first_rows(Lines lines, CsvSyntax syntax) {
  std::vector<Cells> rows;
  std::vector<std::uint32_t> cell_ends(limits::fields);
  Bytes unescaped;
  while (!lines.text.empty() && rows.size() < searched_csv_rows) {
    const CsvRow row = split_row(lines, syntax, cell_ends);
    lines.text.remove_prefix(row.extent.bytes);
    if (row.cells == 0 || row.cells > limits::fields || is_empty_row(row.text, syntax.separator)) continue;
    Cells& cells = rows.emplace_back();
    for (std::size_t cell = 0; cell < row.cells; ++cell) {
      cells.emplace_back(trimmed(read_cell_text(cell_at(row.text, cell_ends, cell), unescaped, syntax).text));
    }
  }
  return rows;
}

}  // namespace

std::vector<std::string> read_csv_header(const FileSpec& spec) {
  InputFile file(spec.path);
  if (file.is_live()) throw Error(ErrorKind::usage, file.place() + ": a pipe cannot be read twice. Name its fields.");
  LineStream stream(file, spec.encoding);
  static_cast<void>(stream.fill(limits::row_bytes));
  static_cast<void>(stream.fill(1));
  Lines lines = stream.lines();
  const std::string separators = take_separators(spec, lines.text);

  // The table is the largest group of rows of one width, and titles above it have at most one cell that is not empty.
  Cells header;
  std::ptrdiff_t most_votes = 0;
  for (const char separator : separators) {
    const std::vector<Cells> rows = first_rows(lines, {separator, spec});
    if (header.empty() && !rows.empty()) header = rows.front();
    for (const Cells& row : rows) {
      const bool is_title = std::ssize(row) - std::ranges::count(row, std::string()) <= 1;
      if (is_title) continue;
      Cells names = row;
      const auto fits = [&](const Cells& other) {
        return other.size() == names.size() || (other.size() == names.size() + 1 && other.back().empty());
      };
      const auto count_votes = [&] { return std::ranges::count_if(rows, fits); };
      // A last column with no name and no value is a trailing separator.
      const auto ends_empty = [&](const Cells& other) { return other.size() != row.size() || other.back().empty(); };
      if (std::ranges::all_of(rows, ends_empty)) names.pop_back();
      if (count_votes() <= most_votes) continue;
      most_votes = count_votes();
      header = names;
    }
  }
  return header;
}

}  // namespace weir
