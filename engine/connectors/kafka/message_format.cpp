#include "connectors/kafka/message_format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weir/error.hpp>

#include "formats/csv_parser.hpp"
#include "formats/csv_row.hpp"
#include "formats/encoding.hpp"
#include "formats/json_parser.hpp"
#include "value/text.hpp"
#include "value/utf8.hpp"

namespace weir::kafka {

MessageFormat::MessageFormat(const InputPlan& input, const TablePlan* table)
    : rows(input),
      keys(input),
      key_fields(table != nullptr ? table->key_fields : std::vector<std::size_t>()),
      is_json(!separator_of(input.file.format)),
      may_have_header(!is_json && input.file.header) {
  rows.file.header = false;
  keys.used.assign(keys.used.size(), false);
  for (const std::size_t field : key_fields) keys.used[field] = true;

  layout.separator = input.file.separator.value_or(separator_of(input.file.format).value_or(','));
  layout.cells = input.fields.size();
  for (std::size_t field = 0; field < layout.cells; ++field) layout.columns.emplace_back(field);
  try {
    values = ValueParser(input.file);
  } catch (const Error& error) {
    throw Error(error.kind(), input.name + ": " + error.what());
  }
  if (!is_json && layout.separator != ',') values.allow_decimal_commas(false);
  // An unknown encoding is refused before any message is read.
  if (!names_utf8(input.file.encoding)) const Transcoder trial(input.file.encoding, input.name);
}

std::unique_ptr<RowParser> MessageFormat::make_row_parser() const {
  if (is_json) return std::make_unique<JsonParser>(rows, values);
  return std::make_unique<CsvParser>(rows, layout, values, best_csv_scanner());
}

bool MessageFormat::is_header(std::string_view message) const {
  if (!may_have_header) return false;
  const std::string line = std::string(message) + '\n';
  std::vector<std::uint32_t> cell_ends(layout.cells);
  const CsvRow row = split_row({line}, layout.separator, cell_ends);
  if (row.fault != RowFault::none || row.cells != layout.cells) return false;
  bool is_in_order = true;
  std::vector<bool> is_named(layout.cells);
  for (std::size_t cell = 0; cell < layout.cells; ++cell) {
    Bytes unescaped;
    const std::string_view name = read_cell_text(cell_at(row.text, cell_ends, cell), unescaped).text;
    const auto has_name = [&](const Field& field) { return equal_in_any_case(field.name, name); };
    const std::size_t field =
        has_name(rows.fields[cell]) ? cell : std::ranges::find_if(rows.fields, has_name) - rows.fields.begin();
    if (field == layout.cells || is_named[field]) return false;
    is_named[field] = true;
    is_in_order = is_in_order && field == cell;
  }
  if (is_in_order) return true;
  // Not a row to reject: the rows after it would be read into the wrong fields.
  throw Error(ErrorKind::data, fmt::format("{}: the topic starts with the header {}, but a message's cells are read in "
                                           "the order of fields. List the fields in the header's order.",
                                           rows.name, quoted_excerpt(message)));
}

}  // namespace weir::kafka
