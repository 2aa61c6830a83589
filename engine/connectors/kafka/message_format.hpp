#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>
#include <weir/spec.hpp>

#include "formats/csv_layout.hpp"
#include "formats/text_format.hpp"
#include "plan/plan.hpp"
#include "value/parse.hpp"

namespace weir::kafka {

/// Between the cells of a message. Empty if messages are JSON.
[[nodiscard]] inline std::optional<char> separator_of(Format format) noexcept {
  if (format == Format::csv) return ',';
  return format == Format::tsv ? std::optional('\t') : std::nullopt;
}

/// How one input's messages are spelled. Any thread may use it.
struct MessageFormat {
  /// `table` is null for a source. Throws `Error`.
  MessageFormat(const InputPlan& input, const TablePlan* table);

  [[nodiscard]] std::unique_ptr<RowParser> make_row_parser() const;
  /// A file's header line, which comes along when a file is copied into a topic. Throws `Error` for one that has the
  /// fields in another order.
  [[nodiscard]] bool is_header(std::string_view message) const;

  InputPlan rows;
  /// For tombstones: only the key fields are used.
  InputPlan keys;
  std::vector<std::size_t> key_fields;
  bool is_json;
  bool may_have_header;
  CsvLayout layout;
  ValueParser values;
};

}  // namespace weir::kafka
