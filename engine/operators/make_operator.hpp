#pragma once

#include <memory>

#include "operators/context.hpp"
#include "operators/operator.hpp"
#include "plan/physical/row_operators.hpp"

// The operators of a dataflow. Each is defined in its own folder, and its plan outlives it.

namespace weir {

std::unique_ptr<Operator> make_operator(const UnpackPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const ProjectPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const UnionPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const ShufflePlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const AssignWindowsPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const ExpandWindowsPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const KeyedJoinPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const RankPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const ConsolidatePlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const SortPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const OverPlan& plan, const OperatorContext& context);
std::unique_ptr<Operator> make_operator(const SessionPlan& plan, const OperatorContext& context);

}  // namespace weir
