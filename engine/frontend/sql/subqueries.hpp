#pragma once

#include <functional>
#include <vector>

#include "frontend/sql/query_binder.hpp"

namespace weir {

/// Turns the subqueries of expressions into joins, which wait until they are added to the rows that read them.
class Subqueries {
 public:
  Subqueries(QueryBinder& binder, const BoundRows& outer) noexcept : binder_(binder), outer_(outer) {}

  /// If the term is IN or EXISTS, with or without NOT: makes the join that keeps the rows for which it is true.
  bool bind_term(const Syntax& term, const ExpressionBinder::Resolver& resolver);
  /// Any subquery, as a value.
  Typed bind_value(const Syntax& subquery, const ExpressionBinder::Resolver& resolver);

  /// `adapt` is given each term of the joins.
  void add_to(BoundRows& rows, const std::function<NodeId(NodeId, std::string_view)>& adapt = {});

 private:
  struct Pending {
    BoundRows rows;
    relational::Join join;
    std::string_view written;
  };

  /// Its join has the terms that read the outer query.
  Pending open(const Syntax& subquery, MatchKind kind);
  /// The terms by which its rows are equal to what IN looks for.
  std::vector<NodeId> equalities(const Typed& wanted, const Pending& subquery);
  void exclude(const Syntax& subquery, const Typed& wanted);
  /// Joins aggregates of the rows that match, and returns those.
  std::vector<NodeId> summarize(Pending subquery, const std::vector<AggregatePlan>& aggregates);
  Typed scalar(const Syntax& subquery);

  QueryBinder& binder_;
  const BoundRows& outer_;
  std::vector<Pending> pending_;
  /// Of the subquery that was opened last.
  std::optional<NodeId> of_no_rows_;
};

/// Makes each of these terms compare a symbol of the rows, which it returns, with something of the outer query. Refuses
/// a term that is no such equality.
std::vector<Symbol> key_of_correlation(QueryBinder& binder, BoundRows& rows, std::vector<NodeId>& terms,
                                       std::string_view written);

}  // namespace weir
