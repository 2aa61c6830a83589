#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "frontend/expression/syntax.hpp"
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
  Binder(Query& query, const Scope& scope, Place place) : query_(query), scope_(scope), place_(std::move(place)) {}

  NodeId value(const Syntax& syntax);
  NodeId condition(const Syntax& syntax);

 private:
  NodeId bind(const Syntax& syntax);
  NodeId name(const Syntax& syntax);
  NodeId operation(const Syntax& syntax);
  NodeId call(const Syntax& syntax);
  NodeId coalesce(const Syntax& syntax);
  NodeId aggregate(const Syntax& syntax);
  NodeId aggregate_argument(const Syntax& call, Function function);
  [[nodiscard]] Function function_of(const Syntax& call) const;

  Query& query_;
  Scope scope_;
  Place place_;
};

/// Refuses the two sides of `equality` as a key, unless their values can match.
void check_key_types(const Syntax& equality, FieldType left, FieldType right, const Place& place);

}  // namespace weir
