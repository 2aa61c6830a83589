#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "expr/walk.hpp"
#include "plan/plan.hpp"

namespace weir {

/// Whether the value depends on what a table holds.
[[nodiscard]] inline bool needs_table(const Plan& plan, NodeId id) {
  return any_node_of(plan.nodes, id, [](const Node& node) { return node.op == Op::lookup; });
}

[[nodiscard]] inline const JoinSpec& join_of_table(const Plan& plan, std::size_t table) {
  return *std::ranges::find(plan.spec.joins, plan.spec.tables[table].name, &JoinSpec::with);
}

/// Whether a table goes on changing while the streams run, where its input is not a complete file. Empty if the
/// pipeline does not say: a pipe that pauses looks the same whether it is still loading or has only updates left to
/// send.
[[nodiscard]] inline std::optional<bool> is_live_table(const Plan& plan, std::size_t table, bool has_live_stream) {
  const TableSpec& spec = plan.spec.tables[table];
  const auto reads_it = [&](const LookupTally& tally) { return plan.nodes[tally.lookup].index == table; };
  if (std::ranges::any_of(plan.lookups, reads_it)) return false;
  if (spec.live) return spec.live;
  if (spec.kafka) return !spec.kafka->until_end;
  if (spec.file.follow || spec.file.path.empty()) return true;
  // Rows that wait for the table lose nothing by starting early.
  const std::optional<Duration> wait = join_of_table(plan, table).wait;
  if (wait && (*wait > Duration::zero() || !spec.time.empty())) return true;
  if (!has_live_stream) return false;
  if (!spec.time.empty() && plan.spec.time.idle) return true;
  return std::nullopt;
}

}  // namespace weir
