#include "plan/relational/relation.hpp"

#include <algorithm>

namespace weir {

Symbol Symbols::add(FieldType type, std::string name) {
  names_.push_back(std::move(name));
  return graph.column(names_.size() - 1, type);
}

Symbol Symbols::define(NodeId node, std::string name, Definitions& columns) {
  if (is_symbol(node)) return node;
  const auto defined = std::ranges::find(columns, node, &Definitions::value_type::second);
  if (defined != columns.end()) return defined->first;
  return columns.emplace(add(graph.type(node), std::move(name)), node).first->first;
}

void Symbols::collect(NodeId node, SymbolSet& to) const {
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending{node}; !pending.empty();) {
    const NodeId next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    if (is_symbol(next)) to.insert(next);
    pending.insert(pending.end(), graph[next].arguments.begin(), graph[next].arguments.end());
  }
}

bool Symbols::reads_only(NodeId node, const SymbolSet& symbols) const {
  SymbolSet read;
  collect(node, read);
  return std::ranges::all_of(read, [&](Symbol symbol) { return symbols.contains(symbol); });
}

NodeId Symbols::substituted(NodeId node, const std::map<NodeId, NodeId>& replacements) {
  std::map<NodeId, NodeId> copies = replacements;
  return copy_node(graph, node, graph, copies);
}

NodeId copy_node(const Graph& from, NodeId node, Graph& to, std::map<NodeId, NodeId>& copies) {
  if (const auto done = copies.find(node); done != copies.end()) return done->second;
  Node copy = from[node];
  for (NodeId& argument : copy.arguments) argument = copy_node(from, argument, to, copies);
  return copies[node] = to.add(std::move(copy));
}

}  // namespace weir
