#pragma once

#include <span>
#include <unordered_set>
#include <vector>

#include "expr/node.hpp"

namespace weir {

/// Whether the test holds for this node or one that it reads. Each is tested once, however many share it.
template <typename Test>
[[nodiscard]] bool any_node_of(std::span<const Node> nodes, NodeId root, Test test) {
  std::unordered_set<NodeId> seen;
  for (std::vector<NodeId> pending{root}; !pending.empty();) {
    const Node& node = nodes[pending.back()];
    pending.pop_back();
    if (test(node)) return true;
    for (const NodeId argument : node.arguments) {
      if (seen.insert(argument).second) pending.push_back(argument);
    }
  }
  return false;
}

}  // namespace weir
