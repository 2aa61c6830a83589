#include "connectors/kafka/message_format.hpp"

#include <weir/error.hpp>

#include "formats/csv_parser.hpp"
#include "formats/encoding.hpp"
#include "formats/json_parser.hpp"
#include "value/text.hpp"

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
  std::string names;
  for (const Field& field : rows.fields) names += field.name + layout.separator;
  names.pop_back();
  return equal_in_any_case(message, names);
}

}  // namespace weir::kafka
