#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/csv_row.hpp"
#include "io/file/input_file.hpp"
#include "io/text/text_format.hpp"
#include "plan/plan.hpp"
#include "types/parse.hpp"

namespace weir {

/// How a CSV input's rows are laid out.
struct CsvLayout {
  char separator = ',';
  /// In each row.
  std::size_t cells = 1;
  /// By field. An unused field may have no column.
  std::vector<std::optional<std::size_t>> columns;
  /// What stands before the first row: a `sep=` line, titles and the header.
  Progress preamble;
  /// The header's.
  std::vector<std::string> names{};
  /// Which ends in a separator that parts no cells, going by the first rows. That of the rows counts among `cells`.
  enum class Trailing : std::uint8_t { neither, header, rows } trailing = Trailing::neither;
};

/// How far down the header may stand, and how many rows vote on the separator where there is none.
inline constexpr std::size_t searched_csv_rows = 100;

/// The layout of rows whose cells are the fields in their order.
[[nodiscard]] CsvLayout layout_by_position(const InputPlan& input, char separator);

/// Whether a row of empty cells is a row. It is one where Flink can read it.
[[nodiscard]] bool keeps_empty_rows(const InputPlan& input) noexcept;

/// Whether the used cells of a split row are of their types. An empty cell is of any.
[[nodiscard]] bool fits_types(const InputPlan& input, const CsvLayout& layout, const ValueParser& values,
                              CsvSyntax syntax, std::string_view row, std::span<const std::uint32_t> cell_ends);

/// Finds the separator and the header in an input's first lines, also if it declares no fields. Empty if it takes more
/// lines. Throws `Error`.
[[nodiscard]] std::optional<CsvLayout> find_csv_layout(const InputPlan& input, const InputFile& file,
                                                       const ValueParser& values, Lines head);

}  // namespace weir
