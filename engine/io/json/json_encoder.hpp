#pragma once

#include <span>
#include <string_view>

#include "io/text/text_rows.hpp"
#include "operators/row_encoder.hpp"

namespace weir {

/// A string in quotes. Each byte that is not UTF-8 becomes U+FFFD.
void append_json_string(Bytes& out, std::string_view text);
/// Times are epoch numbers. JSON has no number for infinity and NaN, so those are strings.
void append_json_value(Bytes& out, const Value& value);
/// `before` is the object's opening brace, or a comma.
void append_json_member(Bytes& out, char before, std::string_view name, const Value& value);

/// One object to a line, with a member for every column.
class JsonEncoder final : public RowEncoder {
 public:
  JsonEncoder(std::span<const Field> fields, bool iso_times);

  void encode(Columns columns, RowNumbers rows, Bytes& out) const override;

 private:
  bool iso_times_;
  TextRows lines_;
};

}  // namespace weir
