#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "io/csv/csv_layout.hpp"
#include "io/csv/csv_row.hpp"

namespace weir {

/// A row that may be the header, matched against the declared fields.
class CsvHeader {
 public:
  /// `above` is what stands before the row.
  CsvHeader(const InputPlan& input, const CsvRow& row, std::span<const std::uint32_t> cell_ends, char separator,
            Progress above);

  [[nodiscard]] bool names_used_fields() const noexcept { return missing_ == 0 && found_ > 0; }
  /// It is too like the declared fields to be a title.
  [[nodiscard]] bool is_surely_the_header() const noexcept;
  [[nodiscard]] bool fits_better_than(const CsvHeader& other) const noexcept;

  /// With no fields to look for, the header is the row that has as many cells as most of the rows `below` it.
  void weigh_by_width(Lines below, std::span<std::uint32_t> cell_ends);

  /// Throws `Error` if a used field has no column, or two.
  [[nodiscard]] CsvLayout layout(const std::string& place) const;

 private:
  void match(bool in_any_case);
  [[nodiscard]] std::string describe_missing(const std::string& name) const;

  const InputPlan* input_;
  std::uint32_t line_;
  std::vector<std::string> names_;
  CsvLayout layout_;
  /// Decides between rows that name as many fields.
  std::size_t weight_;
  std::size_t found_ = 0;
  /// Of the used fields.
  std::size_t missing_ = 0;
  /// A used field that two columns name.
  std::optional<std::size_t> doubled_;
};

}  // namespace weir
