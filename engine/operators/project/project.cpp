#include <vector>

#include "operators/make_operator.hpp"

namespace weir {
namespace {

class Project final : public Operator {
 public:
  Project(const ProjectPlan& plan, const OperatorContext& context) : plan_(plan), evaluator_(context.expressions) {}

  void push(const Batch& batch) override {
    evaluator_.begin(batch.columns, batch.rows);
    evaluator_.keep(plan_.condition);
    if (evaluator_.selection().size != 0) emit({evaluator_.evaluate(plan_.values), evaluator_.selection(), batch.sign});
  }

 private:
  const ProjectPlan& plan_;
  Evaluator evaluator_;
};

}  // namespace

std::unique_ptr<Operator> make_operator(const ProjectPlan& plan, const OperatorContext& context) {
  return std::make_unique<Project>(plan, context);
}

}  // namespace weir
