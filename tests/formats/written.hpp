#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "io/open.hpp"

namespace weir::test {

using ValueRows = std::vector<std::vector<Value>>;

/// Hands rows to a sink as the engine does: through its encoder.
inline void write_rows(Sink& sink, const ValueRows& rows) {
  if (rows.empty()) return;
  ColumnSet columns;
  for (std::size_t i = 0; i < rows.front().size(); ++i) {
    const auto& typed = *std::ranges::max_element(rows, {}, [i](const auto& row) { return !row[i].is_null(); });
    columns.add({typed[i].type(), typed[i].scale()}, 1);
  }
  Bytes bytes;
  for (const std::vector<Value>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) columns[i].set(0, row[i]);
    sink.encoder().encode(columns.view(), first_rows(1), bytes);
  }
  sink.write(bytes.view(), rows.size());
}

inline void write_file(const OutputSpec& output, const std::vector<Field>& fields, const ValueRows& rows) {
  const auto sink = open_sink(output, fields);
  write_rows(*sink, rows);
  sink->close();
}

/// A column of each type.
inline std::vector<Field> fields_of_every_type() {
  return {{"s", {Type::string}},     {"i", {Type::integer}}, {"f", {Type::floating}},
          {"d", {Type::decimal, 2}}, {"b", {Type::boolean}}, {"t", {Type::timestamp, 3}}};
}

}  // namespace weir::test
