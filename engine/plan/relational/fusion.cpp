#include "plan/relational/fusion.hpp"

#include <algorithm>
#include <array>

#include "plan/logical/query.hpp"
#include "plan/relational/properties.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

/// The columns, filters and windows above another relation, over the symbols of that one and the windows' bounds.
struct Chain {
  const Relation* bottom = nullptr;
  Definitions columns{};
  std::vector<NodeId> terms{};
  std::vector<const relational::Windows*> windows{};
};

Chain chain_of(Symbols& symbols, const Relation& relation) {
  const auto* project = relation.as<relational::Project>();
  const auto* filter = relation.as<relational::Filter>();
  const auto* windows = relation.as<relational::Windows>();
  if (project == nullptr && filter == nullptr && windows == nullptr) return {&relation};
  Chain chain = chain_of(symbols, *relation.inputs[0]);
  if (filter != nullptr) {
    for (const NodeId term : filter->terms) chain.terms.push_back(symbols.substituted(term, chain.columns));
    return chain;
  }
  if (windows != nullptr) chain.windows.push_back(windows);
  for (const auto& [symbol, node] : project != nullptr ? project->columns : windows->bounds)
    chain.columns[symbol] = symbols.substituted(node, chain.columns);
  return chain;
}

/// Where a node is evaluated, as far as that decides how it reads the bounds of its window.
enum class Stage : std::uint8_t { rows, rows_of_window, groups };

/// Each step notes if it cannot be done, and goes on.
class Fusion {
 public:
  Fusion(Symbols& symbols, const Result& result, const Plan& plan)
      : symbols_(symbols), result_(result), plan_(plan), output_(plan.outputs[result.output]) {}

  bool run(Plan& plan) && {
    const Chain top = chain_of(symbols_, *result_.rows);
    aggregate_ = top.bottom->as<relational::Aggregate>();
    const Relation& rows = aggregate_ != nullptr ? *top.bottom->inputs[0] : *result_.rows;
    joined_ = chain_of(symbols_, rows);
    const auto* join = joined_.bottom->as<relational::Join>();
    if (join == nullptr) {
      if (aggregate_ == nullptr || !add_side(rows)) return false;
      joined_ = {};
    } else if (!joined_.windows.empty() || !add_join(*join)) {
      return false;
    }
    if (sides_.size() != plan_.streams.size() || (aggregate_ != nullptr && !top.windows.empty())) return false;
    if (aggregate_ != nullptr && (!window_ || properties_of(symbols_, *top.bottom).windows.empty())) return false;

    output_.is_in_dataflow = false;
    output_.shape = aggregate_ != nullptr ? Shape::grouped : window_ ? Shape::per_window : Shape::at_once;
    const Stage stage = output_.shape == Shape::per_window ? Stage::rows_of_window : Stage::rows;
    output_.where = all_of(joined_.terms, [&](NodeId term) { return joined(term, stage); });
    if (aggregate_ != nullptr) {
      add_groups(top);
    } else {
      for (const NodeId value : result_.values) output_.values.push_back(joined(value, stage));
    }
    if (is_possible_) std::move(*this).write_to(plan);
    return is_possible_;
  }

 private:
  struct Side {
    Chain chain;
    StreamPlan stream;
    /// For its scan's symbols: nodes over the input frame.
    std::map<NodeId, NodeId> copies{};
    SymbolSet columns{};
    SymbolSet bounds{};
    bool is_padded = false;
  };

  template <typename Lower>
  std::optional<NodeId> all_of(std::vector<NodeId> terms, Lower lower) {
    for (NodeId& term : terms) term = lower(term);
    return graph_.all_of(terms);
  }

  bool add_side(const Relation& relation) {
    Side side{chain_of(symbols_, relation), {}};
    const auto* scan = side.chain.bottom->as<relational::Scan>();
    if (scan == nullptr || scan->is_retraction || side.chain.windows.size() > 1) return false;
    side.stream = plan_.streams[scan->stream];
    if (!side.stream.input.time_field || (!sides_.empty() && sides_[0].stream.source == side.stream.source))
      return false;
    for (const relational::Windows* windows : side.chain.windows) {
      const WindowsPlan& grid = windows->grid;
      if (windows->gap || !grid.zone.empty() || grid.until != windows->time || windows->time != scan->event_time)
        return false;
      const WindowPlan& first = window_ ? *window_ : window_.emplace(grid.grid);
      if (first.length.size != grid.grid.length.size || first.slide.size != grid.grid.slide.size ||
          first.offset != grid.grid.offset)
        return false;
      side.bounds = {windows->first, windows->last};
    }
    side.columns = properties_of(symbols_, relation).columns;
    for (std::size_t field = 0; field < scan->fields.size(); ++field)
      side.copies[scan->fields[field]] = graph_.column(field, symbols_.graph.type(scan->fields[field]));
    side.copies[scan->arrival] = graph_.column(scan->fields.size(), int_type);
    side.copies[scan->clock] = copy_node(symbols_.graph, scan->now, graph_, side.copies);
    Side& added = sides_.emplace_back(std::move(side));
    added.stream.filter = all_of(added.chain.terms, [&](NodeId term) { return at_source(added, term); });
    return true;
  }

  bool add_join(const relational::Join& join) {
    const std::vector<RelationPtr>& inputs = joined_.bottom->inputs;
    const JoinShape shape =
        shape_of(symbols_, join, properties_of(symbols_, *inputs[0]), properties_of(symbols_, *inputs[1]));
    if (!writes_right(join.kind) || !join.alike.empty() || !add_side(*inputs[0]) || !add_side(*inputs[1])) return false;
    const auto is_event_time = [this](std::size_t side, Symbol time) {
      return sides_[side].chain.bottom->as<relational::Scan>()->event_time == time;
    };
    if (shape.bound == JoinBound::interval && !window_ && is_event_time(0, shape.left_time) &&
        is_event_time(1, shape.right_time)) {
      within_ = shape.within;
    } else if (shape.bound != JoinBound::window) {
      return false;
    }
    sides_[0].is_padded = pads_left(join.kind);
    sides_[1].is_padded = pads_right(join.kind);
    for (const auto& [left, right] : shape.key) add_key(left, right);
    key_cells_ = sides_[0].stream.cells.size();
    StreamPlan& second = sides_[1].stream;
    second.kind = static_cast<JoinKind>(join.kind);
    second.key_partners = {0};
    second.condition = all_of(shape.rest, [&](NodeId term) { return joined(term, Stage::rows); });
    return key_cells_ > 0;
  }

  void add_key(NodeId left, NodeId right) {
    if (window_) {
      const WindowColumns& one = sides_[0].chain.windows.front()->columns;
      const WindowColumns& other = sides_[1].chain.windows.front()->columns;
      if ((left == one.start && right == other.start) || (left == one.end && right == other.end)) return;
    }
    const bool splits = symbols_.graph.type(left) != symbols_.graph.type(right);
    for (std::size_t side = 0; side < 2; ++side) {
      const NodeId part = side == 0 ? left : right;
      StreamPlan& stream = sides_[side].stream;
      append_key_cells(graph_, at_source(sides_[side], part), splits, stream.cells);
      stream.cell_names.resize(stream.cells.size(), symbols_.is_symbol(part) ? symbols_.name(part) : "(expression)");
    }
  }

  /// Over the side's input frame.
  NodeId at_source(Side& side, NodeId node) {
    node = symbols_.substituted(node, side.chain.columns);
    SymbolSet read;
    symbols_.collect(node, read);
    const std::vector<Symbol>& fields = side.chain.bottom->as<relational::Scan>()->fields;
    for (const Symbol symbol : read) {
      const auto field = std::ranges::find(fields, symbol);
      if (field != fields.end()) side.stream.input.used[field - fields.begin()] = true;
      reads_arrival_ = reads_arrival_ || symbol == side.chain.bottom->as<relational::Scan>()->arrival;
      is_possible_ = is_possible_ && !side.bounds.contains(symbol);
    }
    return copy_node(symbols_.graph, node, graph_, side.copies);
  }

  /// The side of a symbol that only its window decides, or null.
  const Side* bound_by(Symbol symbol) {
    for (const Side& side : sides_) {
      const auto defined = side.chain.columns.find(symbol);
      if (defined == side.chain.columns.end() || symbols_.reads_only(defined->second, {})) continue;
      if (symbols_.reads_only(defined->second, side.bounds)) return &side;
    }
    return nullptr;
  }

  NodeId of_bounds(const Side& side, Symbol symbol, Stage stage) {
    is_possible_ = is_possible_ && stage != Stage::rows && (stage != Stage::groups || !side.is_padded);
    const relational::Windows& windows = *side.chain.windows.front();
    const std::size_t first = stage == Stage::groups ? 0 : sides_.size();
    const FieldType type = symbols_.graph.type(windows.first);
    std::map<NodeId, NodeId> bounds{{windows.first, graph_.column(first, type)},
                                    {windows.last, graph_.column(first + 1, type)}};
    const NodeId value = copy_node(symbols_.graph, side.chain.columns.at(symbol), graph_, bounds);
    if (!side.is_padded) return value;
    const NodeId row = graph_.column(&side - sides_.data(), string_type);
    return graph_.choose(graph_.is_not_null(row), value, graph_.null(graph_.type(value)));
  }

  NodeId stored(Symbol symbol) {
    const std::size_t index = sides_[0].columns.contains(symbol) ? 0 : 1;
    StreamPlan& stream = sides_[index].stream;
    const NodeId value = at_source(sides_[index], symbol);
    const std::size_t cell = std::ranges::find(stream.cells, value) - stream.cells.begin();
    if (cell == stream.cells.size()) {
      stream.cells.push_back(value);
      stream.cell_names.push_back(symbols_.name(symbol));
    }
    return graph_.cell(graph_.column(index, string_type), cell, graph_.type(value));
  }

  /// Over the joined frame.
  NodeId joined(NodeId node, Stage stage) {
    node = symbols_.substituted(node, joined_.columns);
    SymbolSet read;
    symbols_.collect(node, read);
    std::map<NodeId, NodeId> copies;
    for (const Symbol symbol : read) {
      const Side* side = bound_by(symbol);
      copies[symbol] = side != nullptr ? of_bounds(*side, symbol, stage) : stored(symbol);
    }
    return copy_node(symbols_.graph, node, graph_, copies);
  }

  void add_groups(const Chain& top) {
    std::map<NodeId, NodeId> copies;
    std::size_t column = 2;
    for (const Symbol symbol : aggregate_->group_by) {
      if (const Side* side = bound_by(symbol)) {
        copies[symbol] = of_bounds(*side, symbol, Stage::groups);
        continue;
      }
      output_.group_by.push_back(graph_.canonical(joined(symbol, Stage::rows)));
      copies[symbol] = graph_.column(column++, symbols_.graph.type(symbol));
    }
    for (const Side& side : sides_) {
      const Symbol time = side.chain.windows.front()->columns.time;
      if (!side.is_padded) copies[time] = of_bounds(side, time, Stage::groups);
    }
    for (auto [symbol, aggregate] : aggregate_->results) {
      aggregate.argument = joined(aggregate.argument, Stage::rows);
      for (NodeId& part : aggregate.order) part = joined(part, Stage::rows);
      copies[symbol] = graph_.column(column++, aggregate.result);
      output_.aggregates.push_back(std::move(aggregate));
    }
    const auto of_group = [&](NodeId node) {
      return copy_node(symbols_.graph, symbols_.substituted(node, top.columns), graph_, copies);
    };
    output_.having = all_of(top.terms, of_group);
    for (const NodeId value : result_.values) output_.values.push_back(of_group(value));
  }

  void write_to(Plan& plan) && {
    const auto duration = [&](std::int64_t ticks) { return duration_of(ticks, plan.spec.time.resolution); };
    // A caller may have put another window in its place, to see what that costs.
    if (window_ && !plan.spec.window) {
      plan.spec.window = {duration(window_->length.size), duration(window_->slide.size), Closed::left,
                          duration(window_->offset)};
    }
    plan.streams.clear();
    for (Side& side : sides_) plan.streams.push_back(std::move(side.stream));
    if (sides_.size() > 1) {
      JoinSpec& join =
          plan.spec.joins.emplace_back(JoinSpec{.with = plan.streams[1].input.name, .kind = plan.streams[1].kind});
      if (within_) join.within = Within{duration(within_->lower), duration(within_->upper)};
    }
    plan.within = within_;
    plan.key_cells = key_cells_;
    plan.reads_arrival = reads_arrival_;
    plan.outputs[result_.output] = std::move(output_);
    plan.nodes = std::move(graph_).take_nodes();
  }

  Symbols& symbols_;
  const Result& result_;
  const Plan& plan_;
  Graph graph_{plan_.nodes};
  OutputPlan output_;
  const relational::Aggregate* aggregate_ = nullptr;
  /// Above the join.
  Chain joined_;
  std::vector<Side> sides_;
  std::optional<WindowPlan> window_;
  std::optional<WithinPlan> within_;
  std::size_t key_cells_ = 0;
  bool reads_arrival_ = false;
  bool is_possible_ = true;
};

}  // namespace

bool fuse(Symbols& symbols, std::span<const Result> results, Plan& plan) {
  return results.size() == 1 && plan.tables.empty() && Fusion(symbols, results.front(), plan).run(plan);
}

}  // namespace weir
