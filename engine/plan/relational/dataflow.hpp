#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"
#include "plan/relational/relation.hpp"

namespace weir {

/// A relation that is written to an output.
struct Result {
  /// In `Plan::outputs`.
  std::size_t output = 0;
  RelationPtr rows{};
  /// One for each column but `op`.
  std::vector<NodeId> values{};
  /// Among them. If rows can change, the sink gets each key's changes in order, with `-` before `+`.
  std::vector<std::size_t> key{};
};

struct DataflowRules {
  /// In ticks: how long an operator with no window keeps a key that has no rows.
  std::optional<std::int64_t> ttl{};
  /// Throws the `Error` for what cannot be done.
  std::function<void(std::string_view written, const std::string& message)> refuse;
};

/// Which operators of a tree wait for a watermark. Each is what a message about the first of them points to.
struct TimeUses {
  std::optional<std::string_view> event_time;
  std::optional<std::string_view> clock;
};

/// Adds them to `uses`, and marks the scans that feed those of event time.
void find_time_uses(const Symbols& symbols, Relation& relation, TimeUses& uses);

/// Chooses the operators, and makes them the plan's `dataflow`. It adds to its nodes, and lays out the rows of the
/// streams that are scanned. The plan has its inputs and the results' outputs.
void plan_dataflow(Symbols& symbols, std::span<const Result> results, const DataflowRules& rules, Plan& plan);

}  // namespace weir
