#include "plan/relational/rewrites.hpp"

#include <algorithm>

#include "plan/relational/properties.hpp"
#include "types/numbers.hpp"

namespace weir {
namespace {

/// Takes out the terms that read only these columns. One that can fail stays, behind the terms that guard it.
std::vector<NodeId> take_terms(const Symbols& symbols, std::vector<NodeId>& terms, const SymbolSet& columns) {
  std::vector<NodeId> taken;
  std::erase_if(terms, [&](NodeId term) {
    if (symbols.graph.facts(term).can_overflow || !symbols.reads_only(term, columns)) return false;
    taken.push_back(term);
    return true;
  });
  return taken;
}

/// Returns whether the term only limits the places.
bool limit_places(const Graph& graph, NodeId term, relational::Rank& rank) {
  const Node& node = graph[term];
  if (node.op != Op::less && node.op != Op::less_equal && node.op != Op::equal) return false;
  const bool is_upper = node.arguments[0] == rank.place;
  const Node& bound = graph[node.arguments[is_upper ? 1 : 0]];
  if ((!is_upper && node.arguments[1] != rank.place) || bound.op != Op::constant || bound.is_null ||
      bound.type != int_type)
    return false;
  const std::int64_t place = std::clamp<std::int64_t>(bound.bits, 0, highest_int - 1) + (node.op != Op::less ? 0
                                                                                         : is_upper          ? -1
                                                                                                             : 1);
  const std::int64_t last = is_upper || node.op == Op::equal ? place : highest_int;
  const std::int64_t first = std::max(rank.first, is_upper && node.op != Op::equal ? 1 : place);
  if (last != highest_int) rank.last = std::max(rank.first, std::min(rank.last.value_or(last), last));
  // A range with no place in it is left to the filter.
  if (first > std::min(last, rank.last.value_or(last))) return false;
  rank.first = first;
  return true;
}

void filter_join(Symbols& symbols, Relation& relation, std::vector<NodeId>& terms) {
  relational::Join& join = *relation.as<relational::Join>();
  const auto push_to = [&](RelationPtr& input) {
    add_filter(symbols, input, take_terms(symbols, terms, properties_of(symbols, *input).columns));
  };
  if (join.kind == MatchKind::inner) {
    join.terms.insert(join.terms.end(), terms.begin(), terms.end());
    terms.clear();
    push_join_terms(symbols, relation);
  } else if (join.kind != MatchKind::full) {
    push_to(relation.inputs[join.kind == MatchKind::right ? 1 : 0]);
  }
}

/// Leaves the terms that have to be tested above it.
void push_terms(Symbols& symbols, Relation& relation, std::vector<NodeId>& terms) {
  const auto push_on = [&](const SymbolSet& columns) {
    add_filter(symbols, relation.inputs[0], take_terms(symbols, terms, columns));
  };
  if (const auto* project = relation.as<relational::Project>()) {
    // A store is asked once, and the terms read its answer.
    const auto looks_up = [&](const auto& column) { return symbols.graph[column.second].op == Op::lookup; };
    if (std::ranges::any_of(project->columns, looks_up))
      return push_on(properties_of(symbols, *relation.inputs[0]).columns);
    for (NodeId& term : terms) term = symbols.substituted(term, project->columns);
    add_filter(symbols, relation.inputs[0], std::exchange(terms, {}));
  } else if (auto* filter = relation.as<relational::Filter>()) {
    // Its own terms could go no further, and those that can fail stay behind them.
    std::vector<NodeId> safe = take_terms(symbols, terms, properties_of(symbols, relation).columns);
    push_terms(symbols, *relation.inputs[0], safe);
    filter->terms.insert(filter->terms.end(), safe.begin(), safe.end());
    filter->terms.insert(filter->terms.end(), terms.begin(), terms.end());
    terms.clear();
  } else if (relation.as<relational::Join>() != nullptr) {
    filter_join(symbols, relation, terms);
  } else if (const auto* windows = relation.as<relational::Windows>(); windows != nullptr && !windows->gap) {
    push_on(properties_of(symbols, *relation.inputs[0]).columns);
  } else if (auto* rank = relation.as<relational::Rank>()) {
    std::erase_if(terms, [&](NodeId term) { return limit_places(symbols.graph, term, *rank); });
    if (!rank->partition_by.empty()) push_on({rank->partition_by.begin(), rank->partition_by.end()});
  }
}

}  // namespace

void add_filter(Symbols& symbols, RelationPtr& relation, std::vector<NodeId> terms) {
  if (!terms.empty()) push_terms(symbols, *relation, terms);
  if (terms.empty()) return;
  const std::string_view written = relation->written;
  relation = make_relation(relational::Filter{std::move(terms)}, written, std::move(relation));
}

void add_columns(RelationPtr& relation, Definitions columns) {
  if (columns.empty()) return;
  const std::string_view written = relation->written;
  relation = make_relation(relational::Project{std::move(columns)}, written, std::move(relation));
}

void push_join_terms(Symbols& symbols, Relation& relation) {
  relational::Join& join = *relation.as<relational::Join>();
  // A row that an outer join keeps is written whatever the terms say, and an older version may not show through.
  const bool keeps_left_rows = pads_right(join.kind) || join.kind == MatchKind::anti;
  const bool keeps_right_rows = pads_left(join.kind) || join.as_of;
  for (std::size_t side = 0; side < 2; ++side) {
    if (side == 0 ? keeps_left_rows : keeps_right_rows) continue;
    RelationPtr& input = relation.inputs[side];
    add_filter(symbols, input, take_terms(symbols, join.terms, properties_of(symbols, *input).columns));
  }
}

bool define_at_source(Symbols& symbols, RelationPtr& relation, Symbol symbol, NodeId node) {
  const Relation* below = relation.get();
  while (passes_rows_on(*below)) below = below->inputs[0].get();
  if (const auto* scan = below->as<relational::Scan>()) {
    // What a row found when it came cannot be found again when it is taken back.
    if (scan->is_retraction) return false;
    add_columns(relation, {{symbol, node}});
    return true;
  }
  if (relation->as<relational::Aggregate>() != nullptr || relation->as<relational::Union>() != nullptr) return false;
  if (const auto* project = relation->as<relational::Project>()) node = symbols.substituted(node, project->columns);
  const auto* join = relation->as<relational::Join>();
  for (std::size_t side = 0; side < relation->inputs.size(); ++side) {
    RelationPtr& input = relation->inputs[side];
    if (!symbols.reads_only(node, properties_of(symbols, *input).columns)) continue;
    // Only a plain column is sure to be null where its row is padded.
    const bool is_padded = join != nullptr && (side == 0 ? pads_left(join->kind) : pads_right(join->kind));
    const auto is_plain = [&](NodeId argument) { return symbols.is_symbol(argument); };
    if (is_padded && std::ranges::none_of(symbols.graph[node].arguments, is_plain)) return false;
    return define_at_source(symbols, input, symbol, node);
  }
  return false;
}

std::optional<Versions> make_versions(Symbols& symbols, RelationPtr& relation, const std::vector<Symbol>& key) {
  if (const auto* scan = relation->as<relational::Scan>()) {
    if (!scan->event_time || key.empty()) return std::nullopt;
    const Versions versions{key, *scan->event_time};
    if (scan->is_replaced)
      add_filter(symbols, relation, {symbols.graph.add(Op::negation, bool_type, {*scan->is_replaced})});
    return versions;
  }
  if (relation->as<relational::Project>() != nullptr) return make_versions(symbols, relation->inputs[0], key);
  if (const auto* filter = relation->as<relational::Filter>()) {
    const std::vector<NodeId> terms = filter->terms;
    relation = std::move(relation->inputs[0]);
    std::optional<Versions> versions = make_versions(symbols, relation, key);
    if (versions) versions->terms.insert(versions->terms.end(), terms.begin(), terms.end());
    return versions;
  }
  const auto* rank = relation->as<relational::Rank>();
  if (rank == nullptr || rank->last != 1) return std::nullopt;
  const relational::Rank latest = *rank;
  relation->kind = relational::Project{{{latest.place, symbols.graph.constant(1)}}};
  if (latest.keeps_last) return make_versions(symbols, relation, key);
  const Properties rows = properties_of(symbols, *relation);
  if (latest.order.size() != 1 || !latest.order[0].descending || !rows.times.contains(latest.order[0].column))
    return std::nullopt;
  return Versions{latest.partition_by, latest.order[0].column};
}

}  // namespace weir
