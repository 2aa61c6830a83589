#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "plan/plan.hpp"
#include "vector/batch.hpp"

namespace weir {

/// Lays out result columns as an encoder takes them: the selected rows only, behind a first column if one is given.
class DenseColumns {
 public:
  explicit DenseColumns(const Plan& plan) : has_op_(plan.grace.has_value()) {
    for (const OutputPlan& output : plan.outputs) copies_.resize(std::max(copies_.size(), output.values.size()));
    columns_.reserve(copies_.size() + 1);
  }

  /// With grace the first column is `op`, after `sign`.
  [[nodiscard]] Columns gather(Columns values, const Selection& selection, int sign, const Value* first = nullptr) {
    columns_.clear();
    if (has_op_) {
      std::fill_n(ops_.begin(), selection.size, Value(sign > 0 ? "+" : "-"));
      first = ops_.data();
    }
    if (first != nullptr) columns_.push_back(first);
    const bool is_dense = selection.size == 0 || selection.rows[selection.size - 1] == selection.size - 1;
    for (std::size_t column = 0; column < values.size(); ++column) {
      for (std::size_t i = 0; !is_dense && i < selection.size; ++i)
        copies_[column][i] = values[column][selection.rows[i]];
      columns_.push_back(is_dense ? values[column] : copies_[column].data());
    }
    return columns_;
  }

 private:
  bool has_op_;
  Column ops_;
  std::vector<Column> copies_;
  std::vector<const Value*> columns_;
};

}  // namespace weir
