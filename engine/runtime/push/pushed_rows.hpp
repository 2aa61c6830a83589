#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/reader.hpp"

namespace weir {

/// Checks the values that a program pushes against the declared fields, and lays them out as a batch.
class PushedRows final : public RowOrigin {
 public:
  /// `values` holds whole rows, and stays in place while the batch is used.
  void lay_out(const InputPlan& input, std::span<const Value> values, RowBatch& batch);
  /// The same for the keys of a table's `erase`. The other fields are null.
  void lay_out_keys(const TablePlan& table, std::span<const Value> values, RowBatch& batch);

  void whole_row(const RowBatch& batch, std::size_t row, std::span<Value> values) override;
  [[nodiscard]] std::string text_of(const RowBatch& batch, std::size_t row) override {
    return text_of(batch.lines[row]);
  }

  /// Empties a batch, and sizes it for `rows` rows.
  static void make_room(const InputPlan& input, std::size_t rows, RowBatch& batch);

 private:
  template <typename FieldOf>
  void fill(RowBatch& batch, FieldOf field_of);
  [[nodiscard]] std::string text_of(std::size_t index) const;

  const InputPlan* input_ = nullptr;
  std::span<const Value> values_;
  std::size_t width_ = 1;
  /// By field, for `whole_row`.
  std::vector<Int128> wides_;
};

}  // namespace weir
