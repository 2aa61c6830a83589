#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "io/text/text_rows.hpp"
#include "operators/row_encoder.hpp"

namespace weir {

enum class CsvUse : std::uint8_t {
  /// A row may not be empty, so a lone null is `""` too.
  messages,
  file,
  /// A file in which an apostrophe stands before text that would be run as a formula.
  spreadsheet,
};

/// RFC 4180 rows that end in a line feed. Null is an empty cell, and an empty string is `""`.
class CsvEncoder final : public RowEncoder {
 public:
  /// `fields` outlives it.
  CsvEncoder(std::span<const Field> fields, char separator, bool iso_times, CsvUse use = CsvUse::messages);

  [[nodiscard]] std::string header() const;
  void encode(Columns columns, RowNumbers rows, Bytes& out) const override;

 private:
  std::span<const Field> fields_;
  char separator_;
  bool iso_times_;
  CsvUse use_;
  TextRows lines_{2, "\n"};
};

}  // namespace weir
