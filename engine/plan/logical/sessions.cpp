#include <algorithm>
#include <map>
#include <utility>
#include <weir/pipeline.hpp>

#include "plan/logical/steps.hpp"
#include "plan/relational/dataflow.hpp"

namespace weir {
namespace {

/// Says as a relation what one lowered output asks of the joined rows, when its windows are sessions.
class SessionOutput {
 public:
  SessionOutput(Plan& plan, Symbols& symbols, std::size_t index)
      : plan_(plan), symbols_(symbols), index_(index), output_(plan.outputs[index]) {}

  Result plan() && {
    rows_ = make_relation(relational::Joined{}, output_.name);
    joined_ = rows_->as<relational::Joined>();
    add_time();
    relational::Windows sessions = windows();
    std::vector<NodeId> early;
    std::vector<NodeId> late;
    if (output_.where) split_terms(*output_.where, early, late);
    if (!early.empty()) then(relational::Filter{early});

    std::vector<Symbol> groups{window_.start, window_.end};
    for (const NodeId key : output_.group_by) groups.push_back(symbol_for(key));
    if (!plan_.spec.outputs[index_].aggregate.empty())
      sessions.partition_by = unique({groups.begin() + 2, groups.end()});
    then(std::move(sessions));
    if (!late.empty()) then(relational::Filter{late});
    if (!output_.dedup.empty()) add_dedup();

    Result result{index_};
    if (output_.shape == Shape::grouped) {
      result.values = add_groups(groups);
    } else {
      for (const NodeId value : output_.values) result.values.push_back(over_rows(value));
    }
    if (output_.top) add_top(result.values[output_.top->column]);
    result.rows = std::move(rows_);
    return result;
  }

 private:
  template <typename Kind>
  void then(Kind kind) {
    rows_ = make_relation(std::move(kind), output_.name, std::move(rows_));
  }

  static std::vector<Symbol> unique(const std::vector<Symbol>& symbols) {
    std::vector<Symbol> kept;
    for (const Symbol symbol : symbols) {
      if (std::ranges::find(kept, symbol) == kept.end()) kept.push_back(symbol);
    }
    return kept;
  }

  // From the plan's nodes to symbols.

  NodeId add_node(Node node) {
    plan_.nodes.push_back(std::move(node));
    return static_cast<NodeId>(plan_.nodes.size() - 1);
  }
  NodeId time_of(std::size_t stream) {
    return add_node({.op = Op::column, .type = plan_.bound_type(), .index = plan_.streams.size() + 2 + stream});
  }

  [[nodiscard]] std::string name_of(NodeId id) const {
    const Node& node = plan_.nodes[id];
    if (node.op != Op::cell || plan_.nodes[node.arguments[0]].op != Op::column) return "(expression)";
    return plan_.streams[plan_.nodes[node.arguments[0]].index].cell_names[node.index];
  }

  /// For a node over the joined frame.
  Symbol symbol_for(NodeId id, const std::string& name = {}) {
    const auto known = std::ranges::find(joined_->columns, id, &Definitions::value_type::second);
    if (known != joined_->columns.end()) return known->first;
    const Symbol symbol = symbols_.add(plan_.nodes[id].type, name.empty() ? name_of(id) : name);
    joined_->columns[symbol] = id;
    return symbol;
  }

  bool reads_bounds(NodeId id) {
    if (const auto known = reads_bounds_.find(id); known != reads_bounds_.end()) return known->second;
    const Node& node = plan_.nodes[id];
    const bool is_bound = node.op == Op::column && node.index - plan_.streams.size() < 2;
    const bool reads =
        is_bound || std::ranges::any_of(node.arguments, [this](NodeId part) { return reads_bounds(part); });
    return reads_bounds_[id] = reads;
  }

  /// Its largest parts that read no bound are computed before the rows are held.
  NodeId over_rows(NodeId id) {
    if (const auto known = over_rows_.find(id); known != over_rows_.end()) return known->second;
    Node node = plan_.nodes[id];
    if (node.op != Op::constant && !reads_bounds(id)) return symbol_for(id);
    if (node.op == Op::column) return node.index == plan_.streams.size() ? window_.start : window_.end;
    for (NodeId& argument : node.arguments) argument = over_rows(argument);
    return over_rows_[id] = symbols_.graph.add(std::move(node));
  }

  NodeId over_groups(NodeId id, const std::vector<Symbol>& frame) {
    if (const auto known = over_groups_.find(id); known != over_groups_.end()) return known->second;
    Node node = plan_.nodes[id];
    if (node.op == Op::column) return frame[node.index];
    for (NodeId& argument : node.arguments) argument = over_groups(argument, frame);
    return over_groups_[id] = symbols_.graph.add(std::move(node));
  }

  /// A row that `where` drops is in no session, unless it takes the session's bounds to tell.
  void split_terms(NodeId id, std::vector<NodeId>& early, std::vector<NodeId>& late) {
    if (plan_.nodes[id].op != Op::both || !reads_bounds(id))
      return (reads_bounds(id) ? late : early).push_back(over_rows(id));
    for (const NodeId term : plan_.nodes[id].arguments) split_terms(term, early, late);
  }

  // The stages.

  /// An interval join's results go by the first stream's time, or the second's where that is missing.
  void add_time() {
    NodeId time = time_of(0);
    if (plan_.within) {
      const bool pads_first = keeps_right(plan_.streams[1].kind);
      if (pads_first) time = add_node({Op::coalesce, plan_.bound_type(), {time, time_of(1)}});
      joined_->delay = std::max({std::int64_t{0}, plan_.within->upper, pads_first ? -plan_.within->lower : 0});
    }
    joined_->event_time = symbol_for(time, "time");
  }

  relational::Windows windows() {
    const FieldType type = plan_.bound_type();
    const Duration gap = *plan_.spec.window->gap;
    window_ = {symbols_.add(type, "windowStart"), symbols_.add(type, "windowEnd"), symbols_.add(type, "window time")};
    relational::Windows sessions{.time = *joined_->event_time,
                                 .gap = to_ticks(gap, plan_.spec.time.resolution, Place(plan_.spec)),
                                 .first = symbols_.add(type, "start"),
                                 .last = symbols_.add(type, "end"),
                                 .columns = window_,
                                 .description = "sessions with a gap of " + format_duration(gap)};
    const NodeId last_instant = symbols_.graph.add(Op::subtract, type, {sessions.last, symbols_.graph.constant(1)});
    sessions.bounds = {{window_.start, sessions.first}, {window_.end, sessions.last}, {window_.time, last_instant}};
    return sessions;
  }

  void add_dedup() {
    relational::Rank earliest{
        .partition_by = {window_.start, window_.end}, .place = symbols_.add(int_type, "place"), .last = 1};
    for (const NodeId key : output_.dedup) earliest.partition_by.push_back(symbol_for(key));
    for (std::size_t stream = 0; stream < plan_.streams.size(); ++stream) {
      const NodeId row = add_node({.op = Op::column, .type = string_type, .index = stream});
      const NodeId arrival = add_node({Op::cell, int_type, {row}, plan_.streams[stream].cells.size() - 1});
      earliest.order.push_back({symbol_for(time_of(stream), "time")});
      earliest.order.push_back({symbol_for(arrival)});
    }
    then(std::move(earliest));
  }

  /// Takes the start of the group frame, and returns the output's values.
  std::vector<NodeId> add_groups(std::vector<Symbol> frame) {
    relational::Aggregate aggregate{unique(frame)};
    for (AggregatePlan each : output_.aggregates) {
      each.argument = over_rows(each.argument);
      for (NodeId& part : each.order) part = over_rows(part);
      frame.push_back(symbols_.add(each.result, each.text));
      aggregate.results[frame.back()] = std::move(each);
    }
    if (!output_.repeats_groups) then(std::move(aggregate));
    if (output_.having) then(relational::Filter{{over_groups(*output_.having, frame)}});
    std::vector<NodeId> values;
    for (const NodeId value : output_.values) values.push_back(over_groups(value, frame));
    return values;
  }

  void add_top(NodeId ranked) {
    relational::Project project;
    const Symbol column = symbols_.define(ranked, plan_.spec.outputs[index_].top->by, project.columns);
    then(std::move(project));
    then(relational::Rank{.partition_by = {window_.start, window_.end},
                          .order = {{column, !output_.top->ascending, false}},
                          .numbering = RankPlan::Numbering::rank,
                          .place = symbols_.add(int_type, "place"),
                          .last = output_.top->n});
  }

  Plan& plan_;
  Symbols& symbols_;
  std::size_t index_;
  const OutputPlan& output_;
  RelationPtr rows_;
  /// The leaf of `rows_`.
  relational::Joined* joined_ = nullptr;
  WindowColumns window_;
  std::map<NodeId, bool> reads_bounds_;
  std::map<NodeId, NodeId> over_rows_;
  std::map<NodeId, NodeId> over_groups_;
};

}  // namespace

void plan_sessions(Plan& plan) {
  if (!plan.spec.window || !plan.spec.window->gap) return;
  Symbols symbols;
  std::vector<Result> results;
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    OutputPlan& output = plan.outputs[index];
    if (output.shape == Shape::at_once) continue;
    results.push_back(SessionOutput(plan, symbols, index).plan());
    output.is_in_dataflow = true;
    // The join hands it each row as that is found.
    output.shape = Shape::at_once;
  }
  const auto refuse = [&](std::string_view /*written*/, const std::string& message) {
    Place(plan.spec).at("window").refuse(message);
  };
  if (!results.empty()) plan_dataflow(symbols, results, {.refuse = refuse}, plan);
}

}  // namespace weir
