#include "operators/aggregate/folds.hpp"

namespace weir {
namespace {

Fold::Kind kind_of(Function function, FieldType argument) noexcept {
  switch (function) {
    case Function::count: return Fold::Kind::count;
    case Function::count_distinct: return Fold::Kind::distinct;
    case Function::min:
    case Function::max: return Fold::Kind::extreme;
    default: break;
  }
  return argument.type == Type::floating ? Fold::Kind::float_sum : Fold::Kind::exact_sum;
}

}  // namespace

Folds::Folds(const GroupingPlan& plan, std::span<const Node> nodes) : slides(plan.slides), retracts(plan.retracts) {
  for (const AggregatePlan& aggregate : plan.aggregates) {
    const FieldType argument = nodes[aggregate.argument].type;
    const Fold::Kind kind = kind_of(aggregate.function, argument);
    const bool cannot_subtract = kind == Fold::Kind::float_sum || kind == Fold::Kind::extreme;
    const bool by_value =
        kind == Fold::Kind::distinct || (cannot_subtract && (retracts || argument.type == Type::string));
    each.push_back({kind, &aggregate, argument, Ranker(argument.type, aggregate.function == Function::max), by_value,
                    cannot_subtract && (by_value || slides)});
  }
}

void Folds::merge(Total* into, const Total* from) const noexcept {
  into[0].count += from[0].count;
  for (const Fold& fold : each) {
    ++into;
    ++from;
    if (fold.kind == Fold::Kind::exact_sum) into->add_exact(from->exact());
    if (fold.kind == Fold::Kind::float_sum) into->add_real(from->real());
    if (fold.kind == Fold::Kind::extreme && from->count != 0) into->add_rank(from->exact());
    into->count += from->count;
  }
}

}  // namespace weir
