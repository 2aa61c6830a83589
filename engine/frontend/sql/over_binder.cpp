#include "frontend/sql/over_binder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "functions/aggregates.hpp"
#include "plan/relational/rewrites.hpp"
#include "types/limits.hpp"

namespace weir {
namespace {

std::int64_t row_count(QueryBinder& binder, const Typed& count, std::string_view written) {
  const Node& node = binder.symbols.graph[count.node];
  if (count.type.is_integer() && node.op == Op::constant && !node.is_null && node.bits >= 0 &&
      node.bits <= limits::duration_ticks)
    return node.bits;
  binder.refuse(written, "this has to be a number of rows, from 0 up.");
}

/// RANK or DENSE_RANK in the order of an event time. Only the first row of each time has a new place.
void add_rank_by_time(Symbols& symbols, BoundRows& rows, const relational::Rank& rank, std::string_view written) {
  Graph& graph = symbols.graph;
  const Symbol time = rank.order.front().column;
  const Symbol number = symbols.add(int_type, "ROW_NUMBER()");
  const Symbol before = symbols.add(graph.type(time), "the time before");
  relational::Over count{.partition_by = rank.partition_by, .time = time, .counts_rows = true};
  count.results[number] = {Function::count, graph.constant(1), int_type, "ROW_NUMBER()"};
  count.lags[before] = {time, 1, graph.null(graph.type(time))};
  const NodeId of_first = graph.choose(graph.add(Op::equal, bool_type, {before, time}), graph.null(int_type), number);
  relational::Over places{.partition_by = rank.partition_by, .time = time};
  const Function function = rank.numbering == RankPlan::Numbering::rank ? Function::max : Function::count;
  places.results[rank.place] = {function, of_first, int_type, std::string(written)};
  rows.relation =
      make_relation(std::move(places), written, make_relation(std::move(count), written, std::move(rows.relation)));
}

}  // namespace

Typed bind_aggregate_call(QueryBinder& binder, const Syntax& syntax, const OverBinder::Bind& bind,
                          std::vector<NodeId> order, std::map<Symbol, AggregatePlan>& results) {
  const bool is_filtered = syntax.kind == Syntax::Kind::filtered;
  AggregateCall call{.syntax = is_filtered ? syntax.arguments.front() : syntax, .order = std::move(order)};
  if (!is_aggregate_call(call.syntax)) {
    binder.refuse(call.syntax.written, fmt::format("{} is no aggregate. {}", in_quotes(call.syntax.value),
                                                   suggest(call.syntax.value, aggregate_names())));
  }
  for (const Syntax& argument : call.syntax.arguments) {
    if (argument.kind != Syntax::Kind::star) call.arguments.push_back(bind(argument));
  }
  if (is_filtered) {
    call.filter = binder.expressions.condition(syntax.arguments.back(), [&](const Syntax& all) { return bind(all); });
  }
  return bind_aggregate(binder.expressions, call, [&](AggregatePlan plan) {
    for (const auto& [symbol, known] : results) {
      if (known.is_same_as(plan)) return symbol;
    }
    const Symbol symbol = binder.symbols.add(plan.result, plan.text);
    results[symbol] = std::move(plan);
    return symbol;
  });
}

const OverSyntax& OverBinder::window_of(const Syntax& syntax) const {
  const Name& name = syntax.over->name;
  if (name.text.empty()) return *syntax.over;
  std::vector<std::string> names;
  for (const OverSyntax& window : named_) {
    if (window.name.text == name.text) return window;
    names.push_back(window.name.text);
  }
  binder_.refuse(name.written,
                 fmt::format("unknown window {}. {}", in_quotes(name.text),
                             names.empty() ? "Define it in a WINDOW clause." : suggest(name.text, names)));
}

std::vector<Symbol> OverBinder::partition_of(const OverSyntax& window) {
  std::vector<Symbol> key;
  for (const Syntax& part : window.partition_by) append_leaves(binder_.define(bind_(part), columns_), key);
  return key;
}

relational::Over& OverBinder::over_of(const OverSyntax& window) {
  if (window.order_by.size() != 1 || window.order_by.front().descending)
    binder_.refuse(window.written,
                   "the rows of a stream follow its time. Write ORDER BY that column alone, ascending.");
  relational::Over over{partition_of(window), bind_(window.order_by.front().expression).node, {}, window.counts_rows};
  if (const std::optional<Syntax>& preceding = window.preceding) {
    const Typed amount = bind_(*preceding);
    const bool is_number = window.counts_rows || preceding->value == "0";
    over.preceding = is_number && amount.type.kind != SqlType::Kind::interval
                         ? row_count(binder_, amount, preceding->written)
                         : binder_.ticks_of_interval(amount, preceding->written);
    if (*over.preceding < 0 || (window.counts_rows && !amount.type.is_integer()))
      binder_.refuse(preceding->written, "ROWS takes a number and RANGE an interval, from 0 up.");
  }
  for (Pending& known : overs_) {
    const relational::Over& other = known.over;
    if (other.partition_by == over.partition_by && other.time == over.time && other.counts_rows == over.counts_rows &&
        other.preceding == over.preceding)
      return known.over;
  }
  return overs_.emplace_back(Pending{std::move(over), window.order_by.front().expression.written}).over;
}

Typed OverBinder::bind_rank(const Syntax& call, const OverSyntax& window) {
  if (!call.arguments.empty()) binder_.refuse(call.written, "this function takes no arguments.");
  if (window.order_by.empty()) binder_.refuse(window.written, "places need an order. Add ORDER BY.");
  using Numbering = RankPlan::Numbering;
  relational::Rank rank{.partition_by = partition_of(window), .place = binder_.symbols.add(int_type, "place")};
  rank.numbering = call.value == "rank"         ? Numbering::rank
                   : call.value == "dense_rank" ? Numbering::dense_rank
                                                : Numbering::row_number;
  for (const OrderSyntax& entry : window.order_by) {
    const Typed value = binder_.define(bind_(entry.expression), columns_);
    if (!value.members.empty()) binder_.refuse(entry.expression.written, "a ROW has no order. List its members.");
    rank.order.push_back({value.node, entry.descending, entry.nulls_first.value_or(!entry.descending)});
  }
  for (const auto& [known, written] : ranks_) {
    if (known.partition_by == rank.partition_by && known.order == rank.order && known.numbering == rank.numbering)
      return {known.place, {SqlType::Kind::bigint}};
  }
  return {ranks_.emplace_back(std::move(rank), call.written).first.place, {SqlType::Kind::bigint}};
}

Typed OverBinder::bind_lag(const Syntax& call, const OverSyntax& window) {
  const std::vector<Syntax>& arguments = call.arguments;
  if (arguments.empty() || arguments.size() > 3)
    binder_.refuse(call.written, "LAG takes a value, and may take a number of rows and a default.");
  const Typed value = bind_(arguments[0]);
  if (!value.members.empty()) binder_.refuse(arguments[0].written, "LAG takes no ROW. Call it for each member.");
  Graph& graph = binder_.symbols.graph;
  OverPlan::Lag lag{value.node, 1, graph.null(graph.type(value.node))};
  if (arguments.size() > 1) lag.rows = row_count(binder_, bind_(arguments[1]), arguments[1].written);
  if (arguments.size() > 2)
    lag.otherwise = binder_.expressions.cast(bind_(arguments[2]), value.type, arguments[2].written).node;
  if (lag.rows == 0) return value;
  const Symbol result = binder_.symbols.add(graph.type(value.node), std::string(call.written));
  over_of(window).lags[result] = lag;
  return {result, value.type};
}

Typed OverBinder::bind(const Syntax& syntax) {
  const Syntax& call = syntax.arguments.front();
  const OverSyntax& window = window_of(syntax);
  if (call.value == "row_number" || call.value == "rank" || call.value == "dense_rank") return bind_rank(call, window);
  if (call.value == "lag") return bind_lag(call, window);
  if (call.value == "lead") binder_.refuse(call.written, "a stream cannot look ahead. Use LAG in the later row.");
  relational::Over& over = over_of(window);
  // `add_over` adds the arrival number.
  return bind_aggregate_call(binder_, call, bind_, {*over.time}, over.results);
}

void OverBinder::add_over(BoundRows& rows, Pending& pending) {
  relational::Over& over = pending.over;
  const Properties known = binder_.properties(rows);
  if (known.has_changes) {
    binder_.refuse(pending.written,
                   "OVER needs rows that are only added. Use it before any GROUP BY without a window, "
                   "outer join or top-N.");
  }
  if (!known.times.contains(*over.time)) {
    binder_.refuse(pending.written,
                   "OVER goes by an event time or a PROCTIME() column. Declare a WATERMARK for this, "
                   "and pass it on unchanged. After a window, use window_time.");
  }
  if (rows.arrival && known.columns.contains(*rows.arrival)) over.tie_breaks = {*rows.arrival};
  for (auto& [symbol, aggregate] : over.results) {
    if (aggregate.function != Function::count_distinct && !aggregate.order.empty() && !over.tie_breaks.empty())
      aggregate.order.push_back(*rows.arrival);
  }
  // Rows that are counted as they come need not wait for the clock.
  if (known.clocks.contains(*over.time) && (over.counts_rows || !over.preceding)) {
    over.time.reset();
    over.tie_breaks.clear();
  }
  rows.relation = make_relation(std::move(over), pending.written, std::move(rows.relation));
}

void OverBinder::add_rank(BoundRows& rows, relational::Rank rank, std::string_view written) const {
  const Properties known = binder_.properties(rows);
  const relational::Order first = rank.order.front();
  if (rank.numbering != RankPlan::Numbering::row_number && rank.order.size() == 1 && !first.descending &&
      known.times.contains(first.column) && known.window_in(rank.partition_by) == nullptr)
    return add_rank_by_time(binder_.symbols, rows, rank, written);
  const bool has_arrival = rows.arrival && known.columns.contains(*rows.arrival);
  const bool has_one_order = rank.order.size() == 1 && rank.numbering == RankPlan::Numbering::row_number;
  bool goes_by_clock = has_one_order && known.clocks.contains(first.column);
  const bool goes_by_time = has_one_order && (known.times.contains(first.column) || first.column == rows.event_time ||
                                              binder_.is_clock(first.column));
  // Of rows with equal times, the one that came last is the latest.
  if (has_arrival) rank.tie_breaks.push_back({*rows.arrival, goes_by_time && first.descending});
  if (has_one_order && binder_.is_late_clock(first.column)) {
    // The clock shows the same for many results of a stage, and something else when one is taken back.
    const std::vector<Symbol> natural = binder_.order_of(rows);
    goes_by_clock = !known.has_changes && (natural.empty() || (has_arrival && !first.descending));
    if (!natural.empty()) rank.order.front().column = natural.back();
    if (natural.empty() && known.has_changes) rank.order.clear();
  }
  if (goes_by_clock && known.window_in(rank.partition_by) == nullptr) {
    if (!first.descending) rank.order.clear();
    rank.keeps_last = first.descending;
  }
  rows.relation = make_relation(std::move(rank), written, std::move(rows.relation));
}

void OverBinder::add_to(BoundRows& rows) {
  add_columns(rows.relation, std::move(columns_));
  for (Pending& pending : overs_) add_over(rows, pending);
  for (auto& [rank, written] : ranks_) add_rank(rows, std::move(rank), written);
}

}  // namespace weir
