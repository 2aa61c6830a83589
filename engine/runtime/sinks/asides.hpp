#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <weir/row.hpp>

#include "operators/messages.hpp"
#include "runtime/sources/feed.hpp"

// Late and rejected rows travel to the merger as records, so that all callbacks come from one thread, in order.

namespace weir {

inline void add_late_record(Bytes& to, std::size_t stream, std::int64_t arrival, std::string_view file,
                            std::int64_t watermark, std::span<const Value> values) {
  add_record(to, {RecordKind::late, static_cast<std::uint32_t>(stream), arrival}, [&] {
    append_cell(to, watermark);
    append_cell(to, file);
    for (const Value& value : values) {
      to.append_plain(FieldType{value.type(), value.scale()});
      append_cell(to, value);
    }
  });
}

/// `values` has room for the input's fields.
[[nodiscard]] inline LateRow read_late_record(const Record& record, const char* content, const InputPlan& input,
                                              std::span<Value> values) noexcept {
  values = values.first(input.given_fields());
  const char* at = skip_cells(content, 2);
  for (Value& value : values) {
    value = read_cell(at + sizeof(FieldType), load<FieldType>(at));
    at = skip_cell(at + sizeof(FieldType));
  }
  return {input.name,
          Feed::line_of(record.number),
          {cell_number(content), input.resolution},
          {std::span(input.fields).first(values.size()), values},
          Feed::partition_of(record.number),
          cell_text(skip_cell(content))};
}

inline void add_rejected_record(Bytes& to, const RejectedRow& row) {
  add_record(to, {RecordKind::rejected, static_cast<std::uint32_t>(row.partition), static_cast<std::int64_t>(row.line)},
             [&] {
               for (const std::string_view text : {row.source, row.reason, row.text, row.file}) append_cell(to, text);
             });
}

[[nodiscard]] inline RejectedRow read_rejected_record(const Record& record, const char* content) noexcept {
  return {cell_text(content),
          static_cast<std::uint64_t>(record.number),
          cell_text(skip_cell(content)),
          cell_text(skip_cells(content, 2)),
          record.index,
          cell_text(skip_cells(content, 3))};
}

}  // namespace weir
