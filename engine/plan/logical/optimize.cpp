#include <algorithm>

#include "plan/logical/steps.hpp"

namespace weir {
namespace {

bool holds(const std::vector<NodeId>& nodes, NodeId id) { return std::ranges::find(nodes, id) != nodes.end(); }

/// The streams feed every output, so only what all of them ask for can be tested early.
void push_where(Query& query) {
  const std::vector<NodeId> candidates = query.where.front();
  for (const NodeId term : candidates) {
    const bool is_common = std::ranges::all_of(query.where, [&](const auto& terms) { return holds(terms, term); });
    if (!is_common || !query.push_ahead(term, query.inputs.size())) continue;
    for (std::vector<NodeId>& terms : query.where) std::erase(terms, term);
  }
}

/// Rows that a `dedup` takes for the same must meet on one shard.
void key_by_dedup(Query& query) {
  std::optional<std::vector<NodeId>> common;
  for (const OutputPlan& output : query.plan.outputs) {
    if (output.dedup.empty()) continue;
    if (!common) common = output.dedup;
    std::erase_if(*common, [&](NodeId id) { return !holds(output.dedup, id); });
  }
  if (!common) return;
  for (const NodeId id : *common) {
    const Facts& facts = query.graph.facts(id);
    if (!facts.sole_stream() || facts.can_overflow) continue;
    // A float is wrapped to be canonical.
    const FieldRef* field = query.field_of(query.graph[id].op == Op::add ? query.graph[id].arguments[0] : id);
    std::string name = "(expression)";
    if (field != nullptr)
      name = field->position == 0 ? query.input_at(0).fields[field->field].name : query.full_name(*field);
    query.streams.front().key.push_back({id, name});
  }
  query.plan.key_cells = query.streams.front().key.size();
}

}  // namespace

void optimize(Query& query) {
  push_where(query);
  if (query.streams.size() == 1) key_by_dedup(query);
}

}  // namespace weir
