#include "plan/relational/dataflow.hpp"
#include "plan/relational/properties.hpp"

namespace weir {
namespace {

/// The column of its first input by which the relation waits for the watermark, if it does.
std::optional<Symbol> awaited_time(const Symbols& symbols, const Relation& relation, const Properties& input) {
  if (const auto* windows = relation.as<relational::Windows>(); windows != nullptr && windows->gap)
    return windows->time;
  if (const auto* over = relation.as<relational::Over>()) return over->time;
  const WindowColumns* window = nullptr;
  if (const auto* aggregate = relation.as<relational::Aggregate>()) window = input.window_in(aggregate->group_by);
  if (const auto* rank = relation.as<relational::Rank>()) {
    const std::optional<RankPlan::When> when = when_of(*rank, input);
    if (when == RankPlan::When::window) return closing_time(*rank, input);
    if ((!when || when == RankPlan::When::earliest) && !rank->order.empty()) return rank->order.front().column;
  }
  if (const auto* join = relation.as<relational::Join>()) {
    const JoinShape shape = shape_of(symbols, *join, input, properties_of(symbols, *relation.inputs[1]));
    if (shape.bound != JoinBound::none) return shape.left_time;
  }
  return window != nullptr ? std::optional(window->time) : std::nullopt;
}

void mark_scans(Relation& relation) {
  if (auto* scan = relation.as<relational::Scan>()) scan->is_timed = scan->event_time.has_value();
  for (const RelationPtr& input : relation.inputs) mark_scans(*input);
}

}  // namespace

void find_time_uses(const Symbols& symbols, Relation& relation, TimeUses& uses) {
  for (const RelationPtr& input : relation.inputs) find_time_uses(symbols, *input, uses);
  if (relation.inputs.empty() || relation.as<relational::Project>() != nullptr) return;
  const Properties input = properties_of(symbols, *relation.inputs[0]);
  const std::optional<Symbol> time = awaited_time(symbols, relation, input);
  if (!time) return;
  std::optional<std::string_view>& first = input.clocks.contains(*time) ? uses.clock : uses.event_time;
  if (!first) first = relation.written;
  // Changes that meet versions are never late.
  if (!input.clocks.contains(*time)) mark_scans(input.has_changes ? *relation.inputs.back() : relation);
}

}  // namespace weir
