#include "expr/graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir {
namespace {

/// Leaves out the text that is only there for messages.
std::string identity_of(const Node& node) {
  std::string identity = fmt::format("{} {} {} {} {} {}", static_cast<int>(node.op), static_cast<int>(node.type.type),
                                     node.type.scale, node.index, node.is_null, node.bits);
  for (const NodeId argument : node.arguments) identity += fmt::format(" {}", argument);
  return node.op == Op::constant ? identity + ":" + node.text : identity;
}

}  // namespace

NodeId Graph::add(Node node) {
  if (const std::optional<NodeId> simpler = simplified(node)) return *simpler;
  const Facts facts = facts_of(node);
  return intern(std::move(node), facts);
}

NodeId Graph::add(Op op, FieldType type, std::vector<NodeId> arguments) {
  return add({.op = op, .type = type, .arguments = std::move(arguments)});
}

NodeId Graph::column(std::size_t index, FieldType type, const Facts& facts) {
  return intern({.op = Op::column, .type = type, .index = index}, facts);
}

NodeId Graph::cell(NodeId row, std::size_t index, FieldType type) {
  return add({.op = Op::cell, .type = type, .arguments = {row}, .index = index});
}

NodeId Graph::constant(const Value& value) {
  const FieldType type{value.type(), value.scale()};
  if (type == string_type || value.is_wide()) return add({.type = type, .text = std::string(value.raw_text())});
  return add({.type = type, .is_null = value.is_null(), .bits = value.raw_bits()});
}

NodeId Graph::null(FieldType type) { return add({.type = type, .is_null = true}); }

NodeId Graph::is_not_null(NodeId id) { return add(Op::negation, bool_type, {add(Op::is_null, bool_type, {id})}); }

NodeId Graph::choose(NodeId condition, NodeId chosen, NodeId otherwise) {
  return add(Op::choose, type(chosen), {condition, chosen, otherwise});
}

std::optional<NodeId> Graph::all_of(std::span<const NodeId> terms) {
  if (terms.empty()) return std::nullopt;
  if (terms.size() == 1) return terms.front();
  // Balanced, so that many terms stay shallow.
  const std::size_t half = terms.size() / 2;
  return add(Op::both, bool_type, {*all_of(terms.first(half)), *all_of(terms.subspan(half))});
}

NodeId Graph::canonical(NodeId id) {
  return type(id) == float_type ? add(Op::add, float_type, {id, constant(0.0)}) : id;
}

std::vector<NodeId> Graph::terms_of(NodeId condition) const {
  std::vector<NodeId> terms;
  std::vector<NodeId> pending{condition};
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (nodes_[id].op == Op::both) {
      pending.insert(pending.end(), nodes_[id].arguments.rbegin(), nodes_[id].arguments.rend());
    } else if (std::ranges::find(terms, id) == terms.end()) {
      terms.push_back(id);
    }
  }
  return terms;
}

std::optional<NodeId> Graph::simplified(const Node& node) {
  if (node.arguments.empty() || nodes_[node.arguments[0]].op != Op::constant) return std::nullopt;
  const bool is_null = nodes_[node.arguments[0]].is_null;
  const bool is_true = nodes_[node.arguments[0]].bits != 0;
  switch (node.op) {
    case Op::is_null: return constant(is_null);
    case Op::negation: return is_null ? null(bool_type) : constant(!is_true);
    case Op::coalesce: return node.arguments[is_null ? 1 : 0];
    case Op::choose: return node.arguments[is_true ? 1 : 2];
    default: return std::nullopt;
  }
}

Facts Graph::facts_of(const Node& node) const {
  Facts facts{.null_with = node.is_null ? ~StreamSet{0} : 0,
              .can_overflow = node.op != Op::constant && !node.text.empty()};
  for (const NodeId id : node.arguments) {
    const Facts& argument = facts_[id];
    facts.streams |= argument.streams;
    facts.null_with |= argument.null_with;
    facts.reads_bounds |= argument.reads_bounds;
    facts.needs_joined_row |= argument.needs_joined_row;
    facts.can_overflow |= argument.can_overflow;
    facts.depth = std::max(facts.depth, argument.depth + 1);
  }
  if (node.op == Op::is_null) facts.null_with = 0;
  if (node.op == Op::both || node.op == Op::either || node.op == Op::coalesce || node.op == Op::choose) {
    // One of the last two arguments can decide these alone.
    facts.null_with = facts_[node.arguments.end()[-2]].null_with & facts_[node.arguments.back()].null_with;
  }
  return facts;
}

NodeId Graph::intern(Node node, const Facts& facts) {
  const auto [entry, is_new] = ids_.try_emplace(identity_of(node), static_cast<NodeId>(nodes_.size()));
  if (is_new) {
    nodes_.push_back(std::move(node));
    facts_.push_back(facts);
  }
  return entry->second;
}

}  // namespace weir
