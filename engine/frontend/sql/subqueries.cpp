#include "frontend/sql/subqueries.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "plan/relational/rewrites.hpp"

namespace weir {
namespace {

constexpr SqlType truth_type{SqlType::Kind::boolean};

AggregatePlan count_of(NodeId argument) { return {Function::count, argument, int_type, "COUNT(*)"}; }

}  // namespace

std::vector<Symbol> key_of_correlation(QueryBinder& binder, BoundRows& rows, std::vector<NodeId>& terms,
                                       std::string_view written) {
  Symbols& symbols = binder.symbols;
  const SymbolSet own = binder.properties(rows).columns;
  Definitions defined;
  std::vector<Symbol> key;
  for (NodeId& term : terms) {
    Node node = symbols.graph[term];
    const auto reads_own = [&](NodeId side) { return symbols.reads_only(side, own) && !symbols.reads_only(side, {}); };
    if (node.op == Op::equal && (!symbols.reads_only(node.arguments[0], own) || reads_own(node.arguments[1])))
      std::swap(node.arguments[0], node.arguments[1]);
    SymbolSet other;
    if (node.op == Op::equal) symbols.collect(node.arguments[1], other);
    const auto is_own = [&](Symbol symbol) { return own.contains(symbol); };
    if (node.op != Op::equal || !symbols.reads_only(node.arguments[0], own) || std::ranges::any_of(other, is_own)) {
      binder.refuse(written,
                    "this subquery can only compare its rows with the outer query's by =. Write it as a join, "
                    "or as EXISTS or IN on a term of WHERE of its own.");
    }
    node.arguments[0] = symbols.define(node.arguments[0], "key", defined);
    if (std::ranges::count(key, node.arguments[0]) == 0) key.push_back(node.arguments[0]);
    term = symbols.graph.add(std::move(node));
  }
  add_columns(rows.relation, std::move(defined));
  return key;
}

Subqueries::Pending Subqueries::open(const Syntax& subquery, MatchKind kind) {
  Correlation correlation{outer_};
  BoundRows rows = binder_.bind(*subquery.query, &correlation);
  of_no_rows_ = correlation.of_no_rows;
  if (of_no_rows_ && !correlation.terms.empty() && subquery.value != "scalar") {
    binder_.refuse(subquery.written, "this aggregate has exactly one row. Compare with it by =, or add a GROUP BY.");
  }
  return {std::move(rows), {kind, std::move(correlation.terms)}, subquery.written};
}

std::vector<NodeId> Subqueries::equalities(const Typed& wanted, const Pending& subquery) {
  const std::vector<Typed> parts = wanted.members.empty() ? std::vector{wanted} : wanted.members;
  const std::vector<BoundRows::Column>& columns = subquery.rows.columns;
  if (parts.size() != columns.size()) {
    binder_.refuse(subquery.written, fmt::format("the subquery has {} columns, and IN looks for {}. Select as many.",
                                                 columns.size(), parts.size()));
  }
  std::vector<NodeId> terms;
  for (std::size_t i = 0; i < parts.size(); ++i)
    terms.push_back(binder_.expressions.operate("=", parts[i], columns[i].value, subquery.written).node);
  return terms;
}

bool Subqueries::bind_term(const Syntax& term, const ExpressionBinder::Resolver& resolver) {
  const Syntax* test = &term;
  bool is_negated = false;
  for (; test->is_operation("not"); test = &test->arguments.front()) is_negated = !is_negated;
  if (test->kind != Syntax::Kind::subquery || test->value == "scalar") return false;
  std::optional<Typed> wanted;
  if (test->value == "in") wanted = binder_.expressions.bind(test->arguments.front(), resolver);
  if (wanted && is_negated) {
    exclude(*test, *wanted);
    return true;
  }
  Pending subquery = open(*test, is_negated ? MatchKind::anti : MatchKind::semi);
  if (wanted) std::ranges::copy(equalities(*wanted, subquery), std::back_inserter(subquery.join.terms));
  pending_.push_back(std::move(subquery));
  return true;
}

/// NOT IN is true only if no row is equal, and none might be but for a null.
void Subqueries::exclude(const Syntax& subquery, const Typed& wanted) {
  Graph& graph = binder_.symbols.graph;
  Pending equal = open(subquery, MatchKind::anti);
  const NodeId is_equal = *graph.all_of(equalities(wanted, equal));
  const bool has_key = equal.join.terms.empty() && wanted.members.empty();
  equal.join.terms.push_back(has_key ? is_equal : graph.add(Op::coalesce, bool_type, {is_equal, graph.constant(true)}));
  pending_.push_back(std::move(equal));
  if (!has_key) return;

  // The nulls are left to a second join, with at most two rows.
  Pending nulls = open(subquery, MatchKind::anti);
  Definitions defined;
  Typed& column = nulls.rows.columns.front().value;
  column = binder_.define({graph.add(Op::is_null, bool_type, {column.node}), truth_type, "is null"}, defined);
  add_columns(nulls.rows.relation, std::move(defined));
  binder_.make_distinct(nulls.rows, subquery.written);
  nulls.join.terms = {
      graph.add(Op::either, bool_type, {column.node, graph.add(Op::is_null, bool_type, {wanted.node})})};
  pending_.push_back(std::move(nulls));
}

std::vector<NodeId> Subqueries::summarize(Pending subquery, const std::vector<AggregatePlan>& aggregates) {
  Graph& graph = binder_.symbols.graph;
  BoundRows& rows = subquery.rows;
  relational::Aggregate summary{key_of_correlation(binder_, rows, subquery.join.terms, subquery.written)};
  subquery.join.kind = summary.group_by.empty() ? MatchKind::inner : MatchKind::left;
  std::vector<NodeId> results;
  for (const AggregatePlan& aggregate : aggregates) {
    const Symbol result = binder_.symbols.add(aggregate.result, aggregate.text);
    summary.results[result] = aggregate;
    const bool counts = aggregate.function == Function::count;
    results.push_back(counts ? graph.add(Op::coalesce, int_type, {result, graph.constant(0)}) : result);
  }
  rows.relation = make_relation(std::move(summary), subquery.written, std::move(rows.relation));
  pending_.push_back(std::move(subquery));
  return results;
}

Typed Subqueries::scalar(const Syntax& subquery) {
  Graph& graph = binder_.symbols.graph;
  Pending one = open(subquery, MatchKind::inner);
  if (one.rows.columns.size() != 1 || !one.rows.columns.front().value.members.empty())
    binder_.refuse(subquery.written, "a subquery that stands for a value has one plain column. Select only that.");
  Typed value = one.rows.columns.front().value;
  if (!of_no_rows_) {
    const AggregatePlan single{Function::single_value, value.node, graph.type(value.node),
                               std::string(subquery.written)};
    return {summarize(std::move(one), {single}).front(), value.type};
  }
  if (!one.join.terms.empty()) {
    one.join.kind = MatchKind::left;
    const NodeId key = graph[one.join.terms.front()].arguments.front();
    value.node = graph.choose(graph.is_not_null(key), value.node, *of_no_rows_);
  }
  pending_.push_back(std::move(one));
  return {value.node, value.type};
}

Typed Subqueries::bind_value(const Syntax& subquery, const ExpressionBinder::Resolver& resolver) {
  if (subquery.value == "scalar") return scalar(subquery);
  Graph& graph = binder_.symbols.graph;
  const NodeId zero = graph.constant(0);
  const AggregatePlan count = count_of(graph.constant(1));
  const auto is_below = [&](NodeId left, NodeId right) { return graph.add(Op::less, bool_type, {left, right}); };
  if (subquery.value == "exists") return {is_below(zero, summarize(open(subquery, {}), {count}).front()), truth_type};

  const Typed wanted = binder_.expressions.bind(subquery.arguments.front(), resolver);
  if (!wanted.members.empty())
    binder_.refuse(subquery.written, "IN with several columns has to be a term of WHERE of its own.");
  Pending equal = open(subquery, {});
  equal.join.terms.push_back(equalities(wanted, equal).front());
  const NodeId hits = summarize(std::move(equal), {count}).front();
  Pending all = open(subquery, {});
  const AggregatePlan known = count_of(all.rows.columns.front().value.node);
  const std::vector<NodeId> counts = summarize(std::move(all), {count, known});
  const NodeId has_null = graph.add(Op::either, bool_type,
                                    {graph.add(Op::is_null, bool_type, {wanted.node}), is_below(counts[1], counts[0])});
  const NodeId is_unknown = graph.add(Op::both, bool_type, {is_below(zero, counts[0]), has_null});
  return {graph.choose(is_below(zero, hits), graph.constant(true),
                       graph.choose(is_unknown, graph.null(bool_type), graph.constant(false))),
          truth_type};
}

void Subqueries::add_to(BoundRows& rows, const std::function<NodeId(NodeId, std::string_view)>& adapt) {
  for (Pending& subquery : std::exchange(pending_, {})) {
    for (NodeId& term : subquery.join.terms) term = adapt ? adapt(term, subquery.written) : term;
    subquery.rows.columns.clear();
    binder_.join(rows, std::move(subquery.rows), std::move(subquery.join), subquery.written);
  }
}

}  // namespace weir
