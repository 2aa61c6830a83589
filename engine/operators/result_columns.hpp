#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "vector/column.hpp"

namespace weir {

/// Puts a first column before an output's values: `op` with grace, or else one that is given.
class ResultColumns {
 public:
  explicit ResultColumns(bool has_op) : has_op_(has_op) {
    plus_.fill(batch_rows, "+");
    minus_.fill(batch_rows, "-");
  }

  [[nodiscard]] Columns of(Columns values, int sign, const Column* first = nullptr) {
    if (!has_op_ && first == nullptr) return values;
    columns_.assign(1, has_op_ ? (sign > 0 ? plus_ : minus_).view() : *first);
    columns_.insert(columns_.end(), values.begin(), values.end());
    return columns_;
  }

 private:
  bool has_op_;
  ColumnBuffer plus_{{Type::string}};
  ColumnBuffer minus_{{Type::string}};
  std::vector<Column> columns_;
};

}  // namespace weir
