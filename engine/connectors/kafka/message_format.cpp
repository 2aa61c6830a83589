#include "connectors/kafka/message_format.hpp"

#include <algorithm>

#include "io/csv/csv_parser.hpp"
#include "io/json/json_parser.hpp"
#include "io/text/encoding.hpp"
#include "plan/input_rules.hpp"

namespace weir::kafka {

MessageFormat::MessageFormat(const InputPlan& input, const MessageFields& outside, const TablePlan* table)
    : rows(input),
      keys(input),
      ordered(input),
      key_parts(outside.key),
      rows_use_keys(!outside.key.empty()),
      timestamp_field(outside.timestamp),
      is_json(!separator_of(input.file.format)) {
  rows.file.header = false;
  keys.file.format = Format::jsonl;
  if (input.sql) {
    SqlRules rules = *input.sql;
    rules.needs_all_members = false;
    keys.sql = std::make_shared<const SqlRules>(std::move(rules));
  }
  std::vector<std::size_t> payload_fields;
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    const bool is_in_key = std::ranges::count(key_parts, field) > 0;
    const bool is_in_payload = !is_in_key && field != timestamp_field && is_in_row(input, field);
    keys.used[field] = input.used[field] && is_in_key;
    rows.used[field] = input.used[field] && is_in_payload;
    ordered.used[field] = rows.used[field] || (keys.used[field] && input.fields[field].type.type == Type::timestamp);
    layout.columns.push_back(is_in_payload ? std::optional(payload_fields.size()) : std::nullopt);
    if (is_in_payload) payload_fields.push_back(field);
    if (field == timestamp_field || (input.used[field] && source_of(input, field) >= FieldSource::message_time))
      metadata.push_back(field);
  }
  tombstones = keys;
  tombstones.used.assign(input.fields.size(), false);
  if (table != nullptr) {
    for (const std::size_t field : table->key_fields) tombstones.used[field] = true;
    if (key_parts.empty()) key_parts = table->key_fields;
  } else if (input.sql && !input.sql->upsert_key.empty()) {
    key_parts = input.sql->upsert_key;
    for (const std::size_t field : key_parts) tombstones.used[field] = input.used[field];
    is_upsert_source = true;
  }
  if (input.file.format == Format::raw) raw_field = payload_fields.front();

  layout.separator = input.file.separator.value_or(separator_of(input.file.format).value_or(','));
  layout.cells = payload_fields.size();
  header = layout;
  for (const std::size_t field : payload_fields) {
    if (!is_json && (input.file.header || input.sql)) header.names.push_back(input.fields[field].name);
  }
  values = value_parser_of(input, input.file);
  if (!is_json && layout.separator != ',') values.allow_decimal_commas(false);
  // An unknown encoding is refused before any message is read.
  if (!names_utf8(input.file.encoding)) const Transcoder trial(input.file.encoding, input.name);
}

std::unique_ptr<RowParser> MessageFormat::make_row_parser() const {
  if (is_json) return make_json_parser(rows, values);
  return std::make_unique<CsvParser>(rows, layout, values, best_csv_scanner());
}

}  // namespace weir::kafka
