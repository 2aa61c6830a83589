#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "io/text/cell_spans.hpp"
#include "io/text/times_of_day.hpp"
#include "io/text/vector_cells.hpp"
#include "types/parse.hpp"
#include "vector/column.hpp"

namespace weir {

/// Reads one field's values in their commonest spellings, from padded text. What it declines goes to the
/// `ValueParser` that it was made from, which would give the same value for all that it accepts. Owned by one decoder.
class QuickReader {
 public:
  QuickReader(const ValueParser& parser, FieldType type, std::optional<TimeUnit> unit, const VectorCells* vectors);

  [[nodiscard]] FieldType type() const noexcept { return type_; }
  [[nodiscard]] char decimal_mark() const noexcept { return style_.decimal_mark; }
  [[nodiscard]] std::optional<TimeUnit> unit() const noexcept { return unit_; }

  /// Writes the cells to the rows from `first` on, and returns the numbers of those that it declines, which the caller
  /// has to `set`. An empty cell is null. A string is taken as it stands, and is not checked.
  [[nodiscard]] std::span<const std::uint32_t> read(const CellSpans& cells, ColumnBuffer& out, std::size_t first);
  /// One value that is not null. It declines strings.
  [[nodiscard]] bool try_read(std::string_view text, Value& value) const;

 private:
  // Each returns whether a cell was empty, and leaves the rows that need a closer look in `declined_`.
  [[nodiscard]] bool read_texts(const CellSpans& cells, Text* texts);
  [[nodiscard]] bool read_words(const CellSpans& cells, std::int64_t* words);
  [[nodiscard]] bool read_numbers(const CellSpans& cells, std::int64_t* words);

  [[nodiscard]] bool try_word(std::string_view text, std::int64_t& word) const;
  void read_spelled_nulls(const CellSpans& cells, ColumnBuffer& out, std::size_t first);

  const ValueParser* parser_;
  FieldType type_;
  NumberStyle style_;
  std::optional<TimeUnit> unit_;
  /// The power of ten by which plain digits become a value. Empty where it takes more than that.
  std::optional<unsigned> places_;
  /// A bit for the size of each spelling of null.
  std::uint64_t null_sizes_ = 0;
  /// Null where it is of no use.
  const VectorCells* vectors_;
  NumberForm form_;
  TimesOfDay day_;
  std::vector<std::uint32_t> odd_numbers_;
  std::vector<std::uint32_t> declined_;
};

}  // namespace weir
