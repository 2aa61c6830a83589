#pragma once

#include <string_view>
#include <weir/value.hpp>

#include "expr/graph.hpp"
#include "plan/place.hpp"

namespace weir {

/// The type rules: makes the nodes for one written operation, with the conversions that it needs, or refuses it.
class Typing {
 public:
  Typing(Graph& graph, const Place& place, std::string_view written) noexcept
      : graph_(graph), place_(place), written_(written) {}

  NodeId number(std::string_view digits);
  /// `op` is add, subtract, multiply or divide.
  NodeId arithmetic(Op op, NodeId left, NodeId right);
  /// `mirrored` makes > of <, and >= of <=.
  NodeId comparison(Op op, NodeId left, NodeId right, bool mirrored = false);
  NodeId coalesce(NodeId left, NodeId right);
  /// The node as a bool.
  NodeId condition(NodeId id);
  /// Gives a bare `null` the type `wanted`.
  NodeId or_typed(NodeId id, FieldType wanted);
  /// Reads a literal as the type it meets: a null as any, a number as a float, ISO text or an int as a timestamp.
  NodeId adapted(NodeId id, FieldType wanted);

 private:
  void adapt_both(NodeId& left, NodeId& right);
  [[nodiscard]] FieldType sum_type(Op op, FieldType left, FieldType right) const;
  [[nodiscard]] FieldType product_type(FieldType left, FieldType right) const;
  NodeId as_float(NodeId id);
  NodeId as_exact(NodeId id, FieldType wanted);
  [[noreturn]] void refuse_types(std::string_view verb, FieldType left, FieldType right) const;

  Graph& graph_;
  const Place& place_;
  std::string_view written_;
};

}  // namespace weir
