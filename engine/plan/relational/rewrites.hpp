#pragma once

#include <optional>
#include <vector>

#include "plan/relational/relation.hpp"

namespace weir {

/// Keeps the rows for which all terms are true. Each is tested as early as gives the same answer: a join takes those
/// that compare its inputs, and a rank those that limit its places.
void add_filter(Symbols& symbols, RelationPtr& relation, std::vector<NodeId> terms);

void add_columns(RelationPtr& relation, Definitions columns);

/// Moves the terms of a new join that read one input into that input.
void push_join_terms(Symbols& symbols, Relation& join);

/// Defines `symbol` where a stream's rows are read, if the node can be computed there. Returns whether it has.
bool define_at_source(Symbols& symbols, RelationPtr& relation, Symbol symbol, NodeId node);

/// What a table's rows are versions of.
struct Versions {
  std::vector<Symbol> key;
  Symbol time = 0;
  /// A version for which one of these is not true matches nothing.
  std::vector<NodeId> terms{};
};

/// Turns the latest row of each key into all its versions. `key` is the primary key of a table, if it reads one.
/// Empty, and the relation is spoilt, if it is neither such a table nor keeps the last row of each key by event time.
std::optional<Versions> make_versions(Symbols& symbols, RelationPtr& relation, const std::vector<Symbol>& key);

}  // namespace weir
