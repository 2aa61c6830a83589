#pragma once

#include <span>
#include <string>

#include "operators/row_encoder.hpp"

namespace weir {

/// RFC 4180 rows that end in a line feed. Null is an empty cell, and an empty string is `""`.
class CsvEncoder final : public RowEncoder {
 public:
  /// `fields` outlives it.
  CsvEncoder(std::span<const Field> fields, char separator, bool iso_times) noexcept
      : fields_(fields), separator_(separator), iso_times_(iso_times) {}

  [[nodiscard]] std::string header() const;
  void encode(std::span<const Value* const> columns, std::size_t rows, Bytes& out) const override;

 private:
  std::span<const Field> fields_;
  char separator_;
  bool iso_times_;
};

}  // namespace weir
