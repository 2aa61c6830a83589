#pragma once

#include <algorithm>
#include <variant>

#include "plan/physical/physical_plan.hpp"

namespace weir {

/// Whether the plan has a dataflow in which rows meet.
[[nodiscard]] inline bool keeps_state_in_stages(const Plan& plan) noexcept {
  return plan.dataflow && std::ranges::any_of(plan.dataflow->operators, [](const OperatorPlan& each) {
           return std::holds_alternative<FinalAggregatePlan>(each.kind) ||
                  std::holds_alternative<RankPlan>(each.kind) || std::holds_alternative<KeyedJoinPlan>(each.kind) ||
                  std::holds_alternative<SortPlan>(each.kind) || std::holds_alternative<OverPlan>(each.kind) ||
                  std::holds_alternative<SessionPlan>(each.kind);
         });
}

}  // namespace weir
