#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <weir/error.hpp>

#include "formats/csv_row.hpp"
#include "formats/format.hpp"
#include "formats/line_stream.hpp"
#include "formats/read_fields.hpp"
#include "value/limits.hpp"
#include "value/utf8.hpp"

namespace weir {
namespace {

using Cells = std::vector<std::string>;

/// The first rows that are not empty, as this separator splits them.
std::vector<Cells> first_rows(Lines lines, char separator) {
  constexpr std::size_t most_rows = 100;
  std::vector<std::uint32_t> cell_ends(limits::fields + 1);
  std::vector<Cells> rows;
  Bytes unescaped;
  while (!lines.text.empty() && rows.size() < most_rows) {
    const CsvRow row = split_row(lines, separator, cell_ends);
    if (row.fault != RowFault::none) break;
    lines.text.remove_prefix(row.extent.bytes);
    if (is_empty_row(row.text, separator) || (rows.empty() && row.text.starts_with("sep="))) continue;
    Cells& cells = rows.emplace_back();
    for (std::size_t i = 0; i < std::min(row.cells, cell_ends.size()); ++i) {
      cells.emplace_back(trimmed(read_cell_text(cell_at(row.text, cell_ends, i), unescaped).text));
    }
  }
  return rows;
}

struct Header {
  Cells names;
  /// The rows from it on that have as many cells.
  std::size_t fitting_rows = 0;
};

/// With no declared names to look for, a title is known by having only its first cell filled.
Header header_in(const std::vector<Cells>& rows) {
  const auto is_title = [](const Cells& cells) {
    return std::all_of(cells.begin() + 1, cells.end(), [](const std::string& cell) { return cell.empty(); });
  };
  const auto header = std::ranges::find_if_not(rows, is_title);
  if (header != rows.end()) {
    const auto fits = [&](const Cells& cells) { return cells.size() == header->size(); };
    const auto fitting = static_cast<std::size_t>(std::count_if(header, rows.end(), fits));
    if (header == rows.begin() || (fitting > 1 && fitting * 2 > static_cast<std::size_t>(rows.end() - header))) {
      return {*header, fitting};
    }
  }
  return {rows.empty() ? Cells() : rows.front()};
}

}  // namespace

std::vector<Field> read_csv_fields(InputFile& file, const FileSpec& spec) {
  const auto refuse = [&](const std::string& reason) { throw Error(ErrorKind::data, file.place() + ": " + reason); };
  if (!spec.header) throw Error(ErrorKind::usage, file.place() + ": with no header, the fields must be declared.");
  LineStream stream(file, spec.encoding);
  while (stream.lines().more_follows && stream.bytes_read() <= limits::row_bytes) std::ignore = stream.fill(1U << 20U);

  const bool is_tsv = format_of(spec.path, spec.format) == Format::tsv;
  const std::string separators = spec.separator ? std::string(1, *spec.separator) : is_tsv ? "\t,;|" : ",;\t|";
  Header best;
  for (const char separator : separators) {
    Header header = header_in(first_rows(stream.lines(), separator));
    if (best.names.empty() || header.fitting_rows > best.fitting_rows) best = std::move(header);
  }
  if (best.names.empty() && stream.lines().text.find_first_not_of(" \t\r\n,;|") != std::string_view::npos) {
    refuse("the header has a quote that is not closed, or is too long. Mend it.");
  }

  std::vector<Field> fields;
  for (const std::string& name : best.names) {
    if (name.empty())
      refuse(fmt::format("column {} has no name. Name it, or declare the fields to keep.", fields.size() + 1));
    if (!is_utf8(name)) refuse(quoted_excerpt(name) + " is not UTF-8. Name the file's encoding, such as windows-1252.");
    if (std::ranges::find(fields, name, &Field::name) != fields.end()) {
      refuse("two columns are named " + quoted_excerpt(name) + ". Rename one of them.");
    }
    fields.push_back({name, {Type::string}});
  }
  return fields;
}

}  // namespace weir
