#include "connectors/kafka/splitting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "plan/logical/message_fields.hpp"
#include "plan/physical/stages.hpp"
#include "plan/place.hpp"

namespace weir::kafka {
namespace {

/// Joined topics are partitioned by the join key, unless they say otherwise.
bool is_split_by_join_key(const Plan& plan) {
  const auto names_no_key = [](const SourceSpec& source) { return source.kafka->key_fields.empty(); };
  return plan.streams.size() > 1 && std::ranges::all_of(plan.spec.sources, names_no_key);
}

/// Which part of the partitioning key a cell of the stream's rows is, if any.
std::optional<std::size_t> key_part_in(const Plan& plan, std::size_t stream, std::size_t cell) {
  if (is_split_by_join_key(plan)) return cell < plan.key_cells ? std::optional(cell) : std::nullopt;
  const StreamPlan& rows = plan.streams[stream];
  const Node& node = plan.nodes[rows.cells[cell]];
  if (node.op != Op::column) return std::nullopt;
  const std::vector<std::size_t> parts = message_fields_of(plan, rows.input).key;
  const auto found = std::ranges::find(parts, node.index);
  return found == parts.end() ? std::nullopt : std::optional<std::size_t>(found - parts.begin());
}

std::size_t key_parts_of(const Plan& plan, std::size_t stream) {
  if (is_split_by_join_key(plan)) return plan.key_cells;
  return plan.spec.sources[plan.streams[stream].source].kafka->key_fields.size();
}

bool joins_by_message_key(const Plan& plan) {
  std::vector<bool> is_joined(key_parts_of(plan, 0));
  for (std::size_t cell = 0; cell < plan.key_cells; ++cell) {
    const std::optional<std::size_t> part = key_part_in(plan, 0, cell);
    std::size_t alike = 1;
    while (alike < plan.streams.size() && key_parts_of(plan, alike) == is_joined.size() &&
           key_part_in(plan, alike, cell) == part) {
      ++alike;
    }
    if (part && alike == plan.streams.size()) is_joined[*part] = true;
  }
  return !is_joined.empty() && std::ranges::count(is_joined, false) == 0;
}

/// A padded stream's key is null, in every partition.
bool may_be_padded(const Plan& plan, std::size_t stream) {
  const JoinKind own = stream == 0 ? JoinKind::inner : plan.streams[stream].kind;
  return keeps_left(own) ||
         std::ranges::any_of(std::span(plan.streams).subspan(stream + 1), keeps_right, &StreamPlan::kind);
}

/// Whether joined rows that agree in these values have the same message key.
bool hold_message_key(const Plan& plan, std::span<const NodeId> values) {
  std::vector<bool> is_held(key_parts_of(plan, 0));
  for (const NodeId value : values) {
    const Node& node = plan.nodes[value];
    if (node.op != Op::cell || plan.nodes[node.arguments.front()].op != Op::column) continue;
    const std::size_t stream = plan.nodes[node.arguments.front()].index;
    const std::optional<std::size_t> part = key_part_in(plan, stream, node.index);
    if (part && !may_be_padded(plan, stream)) is_held[*part] = true;
  }
  return !is_held.empty() && std::ranges::count(is_held, false) == 0;
}

/// The values by which an output brings rows together. Empty if it takes each row alone.
std::optional<std::vector<NodeId>> meeting_key_of(const Plan& plan, std::size_t index) {
  const OutputPlan& output = plan.outputs[index];
  if (output.shape == Shape::grouped) return output.group_by;
  const std::optional<DatabaseSpec>& database = plan.spec.outputs[index].database;
  if (!database) return std::nullopt;
  std::vector<NodeId> key;
  const std::span<const Field> columns = std::span(output.columns).subspan(output.has_changes ? 1 : 0);
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (std::ranges::count(database->key, columns[column].name) > 0) key.push_back(output.values[column]);
  }
  return key;
}

}  // namespace

Splitting splitting_of(const Plan& plan) {
  if (plan.window && plan.window->uses_counts()) return {"the windows count the rows of all partitions"};
  if (plan.has_several_keys()) return {"the streams are joined on different keys"};
  if (keeps_state_in_stages(plan)) return {"the job's stages bring rows of different partitions together"};
  const auto reads_stream = [](const Dataflow::Entry& entry) { return entry.stream.has_value(); };
  if (plan.dataflow && std::ranges::all_of(plan.dataflow->entries, reads_stream) &&
      std::ranges::all_of(plan.outputs, &OutputPlan::is_in_dataflow)) {
    return {};
  }
  Splitting splitting{.relies_on_keys = plan.streams.size() > 1};
  if (splitting.relies_on_keys && !joins_by_message_key(plan)) {
    return {"the sources are not joined on their kafka.key_fields"};
  }
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    const OutputPlan& output = plan.outputs[index];
    if (output.is_in_dataflow) continue;
    if (output.top) return {fmt::format("output {} ranks the rows of all partitions", in_quotes(output.name))};
    const std::optional<std::vector<NodeId>> key = meeting_key_of(plan, index);
    if (key && !hold_message_key(plan, *key)) {
      return {fmt::format("output {} is not {} by {}", in_quotes(output.name),
                          output.shape == Shape::grouped ? "grouped" : "keyed",
                          is_split_by_join_key(plan) ? "the join key" : "a source's kafka.key_fields")};
    }
    splitting.relies_on_keys = splitting.relies_on_keys || key;
  }
  // Such messages may be placed by their producer, and have no key.
  if (is_split_by_join_key(plan)) splitting.relies_on_keys = false;
  return splitting;
}

}  // namespace weir::kafka
