#pragma once

#include "operators/context.hpp"
#include "operators/join/joined_rows.hpp"
#include "operators/operator.hpp"
#include "operators/window/row_windows.hpp"
#include "plan/physical/physical_plan.hpp"

namespace weir {

/// Makes a joined frame of a lone stream's rows where they lie, and stores none.
class Scan final : public Operator {
 public:
  Scan(const ScanPlan& plan, const OperatorContext& context) : windows_(context.timeline, plan.finds_windows) {}

  void push(const Batch& batch) override {
    const PackedBatch packed = batch.packed();
    for (std::size_t row = 0; row < packed.size(); ++row) rows_.set(row, 0, packed.cells(row).data(), packed.word(row));
    Batch out{rows_.frame(packed.size(), 0), first_rows(packed.size())};
    windows_.find(rows_.times(0), rows_.times(0), out);
    if (!out.rows.empty()) emit(out);
  }

 private:
  JoinedRows rows_{1};
  RowWindows windows_;
};

}  // namespace weir
