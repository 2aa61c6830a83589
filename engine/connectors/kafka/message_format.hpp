#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>
#include <weir/spec.hpp>

#include "io/csv/csv_layout.hpp"
#include "io/text/text_format.hpp"
#include "plan/logical/message_fields.hpp"
#include "plan/plan.hpp"
#include "types/parse.hpp"

namespace weir::kafka {

/// Between the cells of a message. Empty if messages are JSON.
[[nodiscard]] inline std::optional<char> separator_of(Format format) noexcept {
  if (format == Format::csv) return ',';
  return format == Format::tsv ? std::optional('\t') : std::nullopt;
}

/// How one input's messages are spelled. Any thread may use it.
struct MessageFormat {
  /// `table` is null for a source. Throws `Error`.
  MessageFormat(const InputPlan& input, const MessageFields& outside, const TablePlan* table);

  [[nodiscard]] std::unique_ptr<RowParser> make_row_parser() const;

  /// A tombstone then follows the event of its deletion.
  [[nodiscard]] bool has_change_events() const noexcept { return rows.file.format == Format::debezium_json; }

  // The input, with only the fields in use that come from a payload, from its key, and from a tombstone's key.
  InputPlan rows;
  InputPlan keys;
  InputPlan tombstones;
  /// With those in use whose reading can depend on earlier rows.
  InputPlan ordered;
  /// The fields that a key holds, in order: `key_fields`, or else a table's `key`.
  std::vector<std::size_t> key_parts;
  /// There are `key_fields`.
  bool rows_use_keys;
  std::optional<std::size_t> timestamp_field;
  /// The fields that tell of the message itself, such as that one.
  std::vector<std::size_t> metadata;
  /// Tombstones are rows, which take a key's last row back.
  bool is_upsert_source = false;
  /// It takes the whole payload, which is read as if it were the one member of a JSON object.
  std::optional<std::size_t> raw_field;
  bool is_json;
  CsvLayout layout;
  /// The same with the names of a header, which comes along when a file is copied into a topic, if there may be one.
  CsvLayout header;
  ValueParser values;
};

}  // namespace weir::kafka
