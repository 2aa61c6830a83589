#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "io/binary/weir_layout.hpp"
#include "vector/column.hpp"

namespace weir::binary {

/// What a column's values are, once they are read.
enum class Content : std::uint8_t {
  stored,
  /// Of the stored type, but some may be bytes that are not UTF-8, or floats that are not finite.
  doubtful,
  /// Texts that were nothing but numbers, given in the type that was wished for.
  wished,
};

/// Decodes one column of a block. Throws `Damage`.
class ColumnReader {
 public:
  /// Gives `out` the type of the content. Long text points into `bytes`, which has the padding of `Bytes` behind it, or
  /// into this reader until its next call. `wish` is an exact type that a text of plain digits may be given as, or the
  /// null type.
  [[nodiscard]] Content read(std::string_view bytes, FieldType stored, FieldType wish, std::size_t rows,
                             ColumnBuffer& out);

 private:
  [[nodiscard]] Content read_dictionary(Cursor& cursor, std::span<Text> texts);
  [[nodiscard]] Content read_numbered(Cursor& cursor, FieldType wish, std::size_t rows, std::size_t count,
                                      ColumnBuffer& out);

  std::vector<Text> entries_;
  std::vector<std::int64_t> numbers_;
  Bytes text_;
};

}  // namespace weir::binary
