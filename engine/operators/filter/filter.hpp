#pragma once

#include <functional>
#include <utility>

#include "operators/context.hpp"
#include "operators/operator.hpp"
#include "plan/physical/physical_plan.hpp"

namespace weir {

class Filter final : public Operator {
 public:
  /// Sees each batch, and which of its rows pass.
  using Observer = std::function<void(const Batch&, RowNumbers)>;

  Filter(const FilterPlan& plan, const OperatorContext& context, Observer observer)
      : plan_(plan), evaluator_(context.expressions), observer_(std::move(observer)) {}

  void push(const Batch& batch) override {
    if (batch.ends_keys || (!plan_.condition && !observer_)) return emit(batch);
    evaluator_.begin(batch.columns, batch.rows);
    evaluator_.keep(plan_.condition);
    Batch passed = batch;
    passed.rows = evaluator_.selection();
    if (observer_) observer_(batch, passed.rows);
    if (!passed.rows.empty()) emit(passed);
  }

 private:
  const FilterPlan& plan_;
  Evaluator evaluator_;
  Observer observer_;
};

}  // namespace weir
