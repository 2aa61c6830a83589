#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/expression/syntax.hpp"
#include "functions/expression_binder.hpp"
#include "plan/logical/query.hpp"
#include "plan/place.hpp"

namespace weir {

/// What an expression may name where it stands.
struct Scope {
  /// The inputs whose joins are done.
  std::size_t joined = 0;
  /// The inputs whose fields it may read: in `on`, one more.
  std::size_t visible = 0;
  /// Why it cannot read the window bounds. Empty if it can.
  std::string_view without_bounds{};
  /// The output that takes its aggregates, and already has its `group_by`. Null if it may have none.
  OutputPlan* aggregating = nullptr;
  /// Output columns, which hide fields of their names outside aggregates.
  const std::map<std::string, NodeId>* columns = nullptr;
};

/// Turns syntax into typed nodes of the query. Every call refuses a mistake at the binder's place.
class Binder {
 public:
  Binder(Query& query, const Scope& scope, const Place& place);

  NodeId value(const Syntax& syntax);
  /// The same, but a literal is read as the type that it meets, such as ISO text as a timestamp.
  NodeId value(const Syntax& syntax, FieldType meets, std::string_view written);
  NodeId condition(const Syntax& syntax);

 private:
  Typed bind(const Syntax& syntax);
  std::optional<Typed> resolve(const Syntax& syntax);
  NodeId name(const Syntax& syntax);
  NodeId arrival(const Syntax& syntax);
  Typed aggregate(const Syntax& syntax);
  NodeId add_aggregate(AggregatePlan plan);
  /// What `first_value` and its like go by.
  std::vector<NodeId> row_order();

  Query& query_;
  Scope scope_;
  Place place_;
  ExpressionBinder expressions_;
};

/// Refuses the two sides of `equality` as a key, unless their values can match.
void check_key_types(const Syntax& equality, FieldType left, FieldType right, const Place& place);

}  // namespace weir
