#include "plan/relational/dataflow.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <weir/pipeline.hpp>

#include "plan/logical/outside.hpp"
#include "plan/logical/query.hpp"
#include "plan/relational/dataflow_builder.hpp"
#include "plan/relational/properties.hpp"
#include "types/limits.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

SymbolSet among(const SymbolSet& wanted, const SymbolSet& present) {
  SymbolSet both;
  std::ranges::set_intersection(wanted, present, std::inserter(both, both.end()));
  return both;
}

bool passes_rows_on(const Relation& relation) noexcept {
  return relation.as<relational::Project>() != nullptr || relation.as<relational::Filter>() != nullptr;
}

/// Chooses the operators for each relation. Each is told the symbols that are `needed` of it, and keeps no others.
class DataflowPlanner {
 public:
  DataflowPlanner(Symbols& symbols, const DataflowRules& rules, Plan& plan)
      : symbols_(symbols), rules_(rules), plan_(plan), builder_(symbols, rules, plan) {}

  void write(const Result& result) {
    const Properties rows = properties(*result.rows);
    SymbolSet needed;
    for (const NodeId value : result.values) symbols_.collect(value, needed);
    for (const WindowColumns& window : rows.windows) needed.insert(window.time);
    Frame frame = lower(*result.rows, needed);

    const bool has_changes = plan_.outputs[result.output].has_changes;
    const bool consolidates = has_changes && !result.key.empty();
    std::vector<NodeId> values;
    for (std::size_t i = 0; consolidates && i < result.key.size(); ++i)
      values.push_back(builder_.graph.canonical(builder_.value(frame, result.values[result.key[i]])));
    EncodePlan encode{.output = result.output, .has_op = has_changes};
    const auto column_of = [&](NodeId node) {
      values.push_back(builder_.value(frame, node));
      return builder_.graph.column(values.size() - 1, symbols_.graph.type(node));
    };
    for (const NodeId value : result.values) encode.values.push_back(column_of(value));
    for (const WindowColumns& window : rows.windows) {
      if (!encode.order && frame.ordered_by.contains(window.time)) encode.order = column_of(window.time);
    }
    std::size_t last = builder_.projected(frame, values);
    if (consolidates) {
      ConsolidatePlan consolidate{{.key_columns = result.key.size(), .has_changes = true}};
      for (const NodeId value : values) consolidate.rows.columns.push_back(builder_.graph.type(value));
      last = builder_.exchanged(builder_.then(last, "shuffle", ShufflePlan{result.key.size()}));
      last = builder_.then(last, "consolidate", consolidate, "put each key's changes in order");
    }
    builder_.dataflow.has_changes |= has_changes;
    builder_.then(last, "output", encode, "write " + plan_.outputs[result.output].name);
  }

  void finish() && { std::move(builder_).finish(); }

 private:
  [[nodiscard]] Properties properties(const Relation& relation) const { return properties_of(symbols_, relation); }

  Frame lower(const Relation& relation, const SymbolSet& needed) {
    return std::visit([&](const auto& kind) { return lower(kind, relation, needed); }, relation.kind);
  }

  // For people.

  template <typename List>
  [[nodiscard]] std::string names(const List& list) const {
    std::vector<std::string> words;
    for (const Symbol symbol : list) words.push_back(symbols_.name(symbol));
    return words.empty() ? "nothing" : fmt::to_string(fmt::join(words, ", "));
  }

  [[nodiscard]] std::string duration(std::int64_t ticks) const {
    return format_duration(duration_of(ticks, plan_.spec.time.resolution));
  }

  /// Notes that state depends on rows this much further back, and says so. Empty: on all rows.
  std::string holds(std::optional<std::int64_t> ticks) {
    std::optional<std::int64_t>& reach = builder_.dataflow.reach;
    reach = reach && ticks && *reach + *ticks < limits::duration_ticks ? std::optional(*reach + *ticks) : std::nullopt;
    if (ticks) return "";
    return rules_.ttl ? "; drops a key " + duration(*rules_.ttl) + " after its last row" : "; keeps state for good";
  }

  // Relations without state.

  Frame lower(const relational::Scan& scan, const Relation& /*relation*/, const SymbolSet& /*needed*/) {
    return builder_.scan(scan);
  }

  Frame lower(const relational::Joined& joined, const Relation& /*relation*/, const SymbolSet& /*needed*/) {
    return builder_.joined(joined);
  }

  /// For one that passes rows on.
  [[nodiscard]] SymbolSet needed_below(const Relation& relation, SymbolSet needed) const {
    if (const auto* filter = relation.as<relational::Filter>()) {
      for (const NodeId term : filter->terms) symbols_.collect(term, needed);
      return needed;
    }
    for (const auto& [symbol, node] : relation.as<relational::Project>()->columns) {
      if (needed.erase(symbol) != 0) symbols_.collect(node, needed);
    }
    return needed;
  }

  Frame lower(const relational::Project& project, const Relation& relation, const SymbolSet& needed) {
    Frame frame = lower(*relation.inputs[0], needed_below(relation, needed));
    if (asks_store(relation) && needed.contains(project.columns.begin()->first))
      return ask_store(frame, relation, needed);
    for (const auto& [symbol, node] : project.columns) {
      if (needed.contains(symbol)) builder_.define(frame, symbol, node, relation.written);
    }
    return frame;
  }

  /// A lookup has a `Project` to itself.
  [[nodiscard]] bool asks_store(const Relation& relation) const {
    const auto* project = relation.as<relational::Project>();
    if (project == nullptr) return false;
    const Node& node = symbols_.graph[project->columns.begin()->second];
    return node.op == Op::lookup && plan_.tables[node.index].is_asked_late;
  }

  Frame ask_store(Frame& input, const Relation& relation, SymbolSet kept) {
    const auto [found, node] = *relation.as<relational::Project>()->columns.begin();
    const Node lookup = symbols_.graph[node];
    const TableSpec& table = plan_.spec.tables[lookup.index];
    const AskStorePlan plan{lookup.index,        plan_.spec.joins.size(), lookup.arguments.size(),
                            table.lookup->batch, cache_in_effect(table),  properties(relation).has_changes};
    plan_.spec.joins.push_back({.with = table.name});
    kept.erase(found);
    std::vector<NodeId> values;
    for (const NodeId part : lookup.arguments) values.push_back(builder_.value(input, part));
    Frame frame{.ordered_by = input.ordered_by};
    for (const Symbol symbol : kept) {
      builder_.place(frame, symbol, values.size());
      values.push_back(builder_.value(input, symbol));
    }
    std::size_t last = builder_.projected(input, values);
    std::string description = "look up " + table.name;
    if (plan.has_changes) {
      UnpackPlan unpack;
      for (const NodeId value : values) unpack.columns.push_back(builder_.graph.type(value));
      last = builder_.exchanged(builder_.then(last, "shuffle", ShufflePlan{plan.key_columns}));
      last = builder_.then(last, "unpack", unpack);
      builder_.dataflow.reach.reset();
      description += "; keeps each key's answer for good";
    }
    frame.from = builder_.then(last, "lookup", plan, description);
    builder_.place(frame, found, values.size() + (plan.has_changes ? 1 : 0));
    return frame;
  }

  Frame lower(const relational::Filter& filter, const Relation& relation, const SymbolSet& needed) {
    Frame frame = lower(*relation.inputs[0], needed_below(relation, needed));
    for (const NodeId term : filter.terms) frame.conditions.push_back(builder_.value(frame, term));
    return frame;
  }

  Frame lower(const relational::Union& all, const Relation& relation, const SymbolSet& needed) {
    std::vector<std::size_t> kept;
    for (std::size_t column = 0; column < all.columns.size(); ++column) {
      if (needed.contains(all.columns[column])) kept.push_back(column);
    }
    std::vector<std::size_t> inputs;
    for (std::size_t input = 0; input < all.inputs.size(); ++input) {
      SymbolSet its_own;
      for (const std::size_t column : kept) its_own.insert(all.inputs[input][column]);
      Frame frame = lower(*relation.inputs[input], its_own);
      std::vector<NodeId> values;
      for (const std::size_t column : kept) values.push_back(builder_.value(frame, all.inputs[input][column]));
      inputs.push_back(builder_.projected(frame, values));
    }
    Frame frame{builder_.then(builder_.united(inputs), "copy", FilterPlan{}, "union")};
    for (std::size_t i = 0; i < kept.size(); ++i) builder_.place(frame, all.columns[kept[i]], i);
    return frame;
  }

  // Windows and aggregates.

  std::vector<NodeId> key_of(Frame& frame, const std::vector<Symbol>& key) {
    std::vector<NodeId> nodes;
    for (const Symbol symbol : key) nodes.push_back(builder_.graph.canonical(builder_.value(frame, symbol)));
    return nodes;
  }

  /// A frame of rows that come by key, in the order of `time` if there is one. That is then its last column.
  Frame in_order(Frame& input, const std::vector<Symbol>& key, const SymbolSet& kept, std::optional<Symbol> time,
                 const std::vector<Symbol>& tie_breaks, std::vector<FieldType>& columns) {
    SymbolSet cells = kept;
    cells.insert(tie_breaks.begin(), tie_breaks.end());
    if (time) cells.erase(*time);
    const KeyedInput rows = builder_.keyed(input, key_of(input, key), cells, time);
    SortPlan sort{rows.layout};
    for (const Symbol symbol : tie_breaks) sort.tie_breaks.push_back(rows.columns.at(symbol));
    Frame frame{time ? builder_.shuffled(
                           {rows}, "sort", fmt::to_string(fmt::join(sort.tie_breaks, " ")), sort,
                           fmt::format("sort by {}; key {}; keeps {}", symbols_.name(*time), names(key), names(kept)))
                     : builder_.shuffled({rows}, "unpack", "", UnpackPlan{rows.layout.columns})};
    builder_.place(frame, rows.columns);
    columns = rows.layout.columns;
    columns.push_back(time ? symbols_.graph.type(*time) : int_type);
    if (time) builder_.place(frame, *time, columns.size() - 1);
    return frame;
  }

  /// The bounds are in this column and the next.
  void place_bounds(Frame& frame, const relational::Windows& windows, std::size_t column) {
    builder_.place(frame, windows.first, column);
    builder_.place(frame, windows.last, column + 1);
    for (const auto& [symbol, node] : windows.bounds) builder_.define(frame, symbol, node, {});
  }

  WindowsPlan grid_over(Frame& frame, WindowsPlan grid) {
    grid.time = builder_.readable(frame, grid.time);
    grid.until = builder_.readable(frame, grid.until);
    return grid;
  }

  Frame lower(const relational::Windows& windows, const Relation& relation, const SymbolSet& needed) {
    SymbolSet kept = needed;
    for (const auto& [symbol, node] : windows.bounds) kept.erase(symbol);
    SymbolSet below = kept;
    below.insert(windows.time);
    below.insert(windows.partition_by.begin(), windows.partition_by.end());
    Frame input = lower(*relation.inputs[0], below);
    if (windows.gap) {
      session_ = {.key_columns = windows.partition_by.size(), .gap = *windows.gap, .delay = windows.last_step};
      Frame frame = in_order(input, windows.partition_by, kept, windows.time, {}, session_.columns);
      session_.time_column = session_.columns.size() - 1;
      builder_.dataflow.reach.reset();
      if (aggregated_.contains(&relation)) return frame;
      session_.writes_rows = true;
      frame.from = add_sessions(frame, {}, windows.description);
      place_bounds(frame, windows, session_.columns.size());
      frame.ordered_by = {windows.columns.time};
      return frame;
    }
    holds(windows.span);
    if (aggregated_.contains(&relation)) return input;

    std::vector<NodeId> values;
    Frame frame;
    for (const Symbol symbol : below) {
      builder_.place(frame, symbol, values.size());
      values.push_back(builder_.value(input, symbol));
    }
    frame.from = builder_.then(builder_.projected(input, values), "windows",
                               ExpandWindowsPlan{grid_over(frame, windows.grid)}, windows.description);
    place_bounds(frame, windows, values.size());
    return frame;
  }

  void collect(const AggregatePlan& aggregate, SymbolSet& to) const {
    symbols_.collect(aggregate.argument, to);
    for (const NodeId part : aggregate.order) symbols_.collect(part, to);
  }

  AggregatePlan lowered(Frame& frame, AggregatePlan aggregate) {
    aggregate.argument = builder_.readable(frame, aggregate.argument);
    for (NodeId& part : aggregate.order) part = builder_.readable(frame, part);
    return aggregate;
  }

  /// The relation that makes the aggregate's windows, if no row has to be written for each of them.
  [[nodiscard]] const Relation* direct_windows(const Relation& aggregate, const WindowColumns& window,
                                               const std::vector<Symbol>& groups, SymbolSet needed) const {
    const Relation* below = aggregate.inputs[0].get();
    bool is_filtered = false;
    for (; passes_rows_on(*below) && !asks_store(*below); below = below->inputs[0].get()) {
      needed = needed_below(*below, std::move(needed));
      is_filtered = is_filtered || below->as<relational::Filter>() != nullptr;
    }
    const auto* windows = below->as<relational::Windows>();
    if (windows == nullptr || windows->columns != window ||
        !among(needed, {window.start, window.end, window.time}).empty())
      return nullptr;
    const auto is_group = [&](Symbol symbol) { return std::ranges::find(groups, symbol) != groups.end(); };
    return !windows->gap || (!is_filtered && std::ranges::all_of(windows->partition_by, is_group)) ? below : nullptr;
  }

  Frame lower(const relational::Aggregate& aggregate, const Relation& relation, const SymbolSet& needed) {
    const Properties rows = properties(*relation.inputs[0]);
    const WindowColumns* window = rows.window_in(aggregate.group_by);
    std::vector<Symbol> groups = aggregate.group_by;
    std::erase_if(groups, [&](Symbol symbol) {
      return window != nullptr && (symbol == window->start || symbol == window->end || symbol == window->time);
    });
    std::vector<Symbol> results;
    SymbolSet below(groups.begin(), groups.end());
    for (const auto& [symbol, plan] : aggregate.results) {
      if (!needed.contains(symbol)) continue;
      results.push_back(symbol);
      collect(plan, below);
    }
    const Relation* direct = window != nullptr ? direct_windows(relation, *window, groups, below) : nullptr;
    const relational::Windows* windows = direct != nullptr ? direct->as<relational::Windows>() : nullptr;
    if (direct != nullptr) aggregated_.insert(direct);
    if (window != nullptr && direct == nullptr) {
      groups.insert(groups.end(), {window->start, window->end});
      below.insert({window->start, window->end, window->time});
    }

    Frame input = lower(*relation.inputs[0], below);
    GroupingPlan grouping{.retracts = rows.has_changes};
    for (const Symbol symbol : groups)
      grouping.group_by.push_back(builder_.graph.canonical(builder_.readable(input, symbol)));
    for (const Symbol symbol : results) grouping.aggregates.push_back(lowered(input, aggregate.results.at(symbol)));
    if (window != nullptr && windows == nullptr) {
      grouping.windows = grid_over(input, {{{1}, {1}}, window->time, window->time});
    } else if (window != nullptr && !windows->gap) {
      grouping.windows = grid_over(input, windows->grid);
    }
    std::string description = fmt::format("aggregate {}; key {}; keeps {}",
                                          windows != nullptr  ? "in " + windows->description
                                          : window != nullptr ? "by window"
                                                              : "as rows come",
                                          names(groups), names(results));
    if (window == nullptr) description += holds(std::nullopt);

    Frame frame{windows != nullptr && windows->gap ? add_sessions(input, grouping, description)
                                                   : add_aggregate(builder_.filtered(input), grouping, description)};
    std::size_t column = 2;
    for (const Symbol symbol : groups) builder_.place(frame, symbol, column++);
    for (const Symbol symbol : results) builder_.place(frame, symbol, column++);
    if (window == nullptr) return frame;
    // The grid of one tick has a window for each last instant.
    windows != nullptr ? place_bounds(frame, *windows, 0) : builder_.place(frame, window->time, 0);
    frame.ordered_by = {window->time};
    return frame;
  }

  std::size_t add_sessions(const Frame& input, const GroupingPlan& grouping, const std::string& description) {
    session_.group_by = grouping.group_by;
    session_.aggregates = grouping.aggregates;
    const std::string name = fmt::format("session {} {} {} {}{}", input.from, session_.gap, session_.writes_rows,
                                         fmt::join(session_.group_by, " "), numbers_of(session_.aggregates));
    return builder_.shared(name, [&] { return builder_.then(input.from, "session", session_, description); });
  }

  /// Equal for equal aggregates.
  std::string numbers_of(const std::vector<AggregatePlan>& aggregates) {
    std::string numbers;
    for (const AggregatePlan& aggregate : aggregates) {
      auto known =
          std::ranges::find_if(aggregates_, [&](const AggregatePlan& each) { return each.is_same_as(aggregate); });
      if (known == aggregates_.end()) known = aggregates_.insert(known, aggregate);
      numbers += fmt::format(", {}", known - aggregates_.begin());
    }
    return numbers;
  }

  std::size_t add_aggregate(std::size_t from, GroupingPlan grouping, const std::string& description) {
    std::string name = fmt::format("aggregate {} {}", from, fmt::join(grouping.group_by, " "));
    if (const std::optional<WindowsPlan>& windows = grouping.windows) {
      const WindowPlan& grid = windows->grid;
      grouping.slides = grid.length.size > grid.slide.size || windows->time != windows->until;
      name += fmt::format(" in {} {} {} {} {} {} {}", grid.length.size, grid.slide.size, grid.offset,
                          static_cast<int>(grid.closed), windows->time, windows->until, windows->zone);
    } else {
      grouping.runs = true;
      grouping.ttl = rules_.ttl;
    }
    return builder_.shared(name + numbers_of(grouping.aggregates), [&] {
      if (grouping.windows) from = builder_.then(from, "assign", AssignWindowsPlan{*grouping.windows});
      const std::size_t partials = builder_.exchanged(builder_.then(from, "partial", PartialAggregatePlan{grouping}));
      return builder_.then(partials, "aggregate", FinalAggregatePlan{grouping}, description);
    });
  }

  Frame lower(const relational::Over& over, const Relation& relation, const SymbolSet& needed) {
    SymbolSet kept = among(needed, properties(*relation.inputs[0]).columns);
    std::vector<Symbol> results;
    for (const auto& [symbol, aggregate] : over.results) {
      if (!needed.contains(symbol)) continue;
      results.push_back(symbol);
      collect(aggregate, kept);
    }
    for (const auto& [symbol, lag] : over.lags) {
      if (!needed.contains(symbol)) continue;
      results.push_back(symbol);
      for (const NodeId node : {lag.value, lag.otherwise}) symbols_.collect(node, kept);
    }
    SymbolSet below = kept;
    below.insert(over.partition_by.begin(), over.partition_by.end());
    below.insert(over.tie_breaks.begin(), over.tie_breaks.end());
    if (over.time) below.insert(*over.time);
    Frame input = lower(*relation.inputs[0], below);

    OverPlan plan{
        .key_columns = over.partition_by.size(), .counts_rows = over.counts_rows, .preceding = over.preceding};
    Frame frame = in_order(input, over.partition_by, kept, over.time, over.tie_breaks, plan.columns);
    if (results.empty()) return frame;
    if (over.time) plan.time_column = plan.columns.size() - 1;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (const auto lag = over.lags.find(results[i]); lag != over.lags.end()) {
        plan.lags.push_back(
            {builder_.value(frame, lag->second.value), lag->second.rows, builder_.value(frame, lag->second.otherwise)});
      } else {
        plan.aggregates.push_back(lowered(frame, over.results.at(results[i])));
      }
      builder_.place(frame, results[i], plan.columns.size() + i);
    }
    const bool is_bounded = !over.counts_rows && over.preceding && plan.lags.empty();
    if (!is_bounded) plan.ttl = rules_.ttl;
    const std::string extent = !over.preceding    ? "all rows so far"
                               : over.counts_rows ? fmt::format("the last {} rows", *over.preceding + 1)
                                                  : "the last " + duration(*over.preceding);
    const std::string description =
        fmt::format("aggregate over {}; key {}; keeps {}{}", extent, names(over.partition_by), names(results),
                    holds(is_bounded ? over.preceding : std::nullopt));
    std::string name = fmt::format("over {} {} {}{}", frame.from, over.counts_rows, over.preceding.value_or(-1),
                                   numbers_of(plan.aggregates));
    for (const OverPlan::Lag& lag : plan.lags)
      name += fmt::format(", lag {} {} {}", lag.value, lag.rows, lag.otherwise);
    frame.from = builder_.shared(name, [&] { return builder_.then(frame.from, "over", plan, description); });
    return frame;
  }

  // Ranks and joins.

  /// ROW_NUMBER in the order of time is a count.
  Frame lower_as_count(const relational::Rank& rank, const Relation& relation, SymbolSet needed) {
    relational::Over over{.partition_by = rank.partition_by, .counts_rows = true};
    if (!rank.order.empty()) over.time = rank.order.front().column;
    for (const relational::Order& tie_break : rank.tie_breaks) over.tie_breaks.push_back(tie_break.column);
    over.results[rank.place] = {Function::count, symbols_.graph.constant(1), int_type, "ROW_NUMBER()"};
    needed.insert(rank.place);
    Frame frame = lower(over, relation, needed);
    Graph& graph = builder_.graph;
    const NodeId place = frame.values[rank.place];
    if (rank.first > 1)
      frame.conditions.push_back(graph.add(Op::less_equal, bool_type, {graph.constant(rank.first), place}));
    if (rank.last)
      frame.conditions.push_back(graph.add(Op::less_equal, bool_type, {place, graph.constant(*rank.last)}));
    return frame;
  }

  Frame lower(const relational::Rank& rank, const Relation& relation, const SymbolSet& needed) {
    using When = RankPlan::When;
    const Properties rows = properties(*relation.inputs[0]);
    const std::optional<When> when = when_of(rank, rows);
    if (!when) return lower_as_count(rank, relation, needed);
    if (!rank.last && when != When::window) {
      rules_.refuse(relation.written,
                    "every new row could change the place of all others. Keep the first few in an outer query, as in "
                    "WHERE place <= 10, or order by a time column, ascending.");
    }
    RankPlan plan{
        .when = *when, .numbering = rank.numbering, .first = rank.first, .last = rank.last.value_or(highest_int)};
    plan.writes_place = needed.contains(rank.place) && plan.first != plan.last;
    const bool goes_by_arrival = when == When::first_to_come || when == When::last_to_come;
    std::optional<Symbol> word;
    if (when == When::window) word = rows.window_in(rank.partition_by)->time;
    if (when == When::earliest) word = rank.order.front().column;
    SymbolSet kept = among(needed, rows.columns);
    const std::vector<relational::Order> none;
    const std::vector<relational::Order>& order = goes_by_arrival ? none : rank.order;
    const std::vector<relational::Order>& tie_breaks = goes_by_arrival ? none : rank.tie_breaks;
    for (const auto* keys : {&order, &tie_breaks}) {
      for (const relational::Order& key : *keys) kept.insert(key.column);
    }
    SymbolSet below = kept;
    below.insert(rank.partition_by.begin(), rank.partition_by.end());
    if (word) below.insert(*word);

    Frame input = lower(*relation.inputs[0], below);
    const KeyedInput keyed = builder_.keyed(input, key_of(input, rank.partition_by), kept, word);
    plan.rows = keyed.layout;
    plan.rows.has_changes = rows.has_changes;
    std::string settings =
        fmt::format("{} {} {} {} {} {}", static_cast<int>(plan.when), static_cast<int>(plan.numbering), plan.first,
                    plan.last, plan.writes_place, order.size());
    for (const auto& [from, to] : {std::pair(&order, &plan.order), std::pair(&tie_breaks, &plan.tie_breaks)}) {
      for (const relational::Order& key : *from) {
        to->push_back({keyed.columns.at(key.column), key.descending, key.nulls_first});
        settings += fmt::format(", {} {} {}", to->back().column, key.descending, key.nulls_first);
      }
    }
    if (when != When::window) plan.ttl = rules_.ttl;
    const std::string what = when == When::last_to_come                  ? "keep the last row"
                             : goes_by_arrival || when == When::earliest ? "keep the first row"
                             : rank.last                                 ? fmt::format("top {}", *rank.last)
                                                                         : "rank";
    Frame frame{builder_.shuffled({keyed}, "rank", settings, plan,
                                  fmt::format("{}; key {}; keeps {}{}", what, names(rank.partition_by), names(kept),
                                              when == When::window ? "" : holds(std::nullopt)))};
    builder_.place(frame, keyed.columns);
    builder_.place(frame, rank.place, plan.rows.columns.size());
    if (!plan.writes_place) frame.values[rank.place] = builder_.graph.constant(plan.first);
    if (when == When::window) frame.ordered_by = {*word};
    return frame;
  }

  [[nodiscard]] std::string describe(const relational::Join& join, const JoinShape& shape, const SymbolSet& kept) {
    constexpr std::array<std::string_view, 6> kinds{"inner", "left", "right", "full", "semi", "anti"};
    constexpr std::array<std::string_view, 4> bounds{"", "interval ", "window ", "temporal "};
    SymbolSet key;
    for (const auto& [left, right] : shape.key) symbols_.collect(left, key);
    for (const auto& [left, right] : join.alike) key.insert(left);
    std::string text = fmt::format("{} {}join", kinds[static_cast<std::size_t>(join.kind)],
                                   bounds[static_cast<std::size_t>(shape.bound)]);
    if (shape.bound == JoinBound::interval) {
      text += fmt::format(" within {} to {}", duration(shape.within.lower), duration(shape.within.upper));
      holds(std::abs(shape.within.lower) + std::abs(shape.within.upper));
    }
    text += fmt::format("; key {}; keeps {}", names(key), names(kept));
    if (shape.bound == JoinBound::temporal) {
      builder_.dataflow.reach.reset();
      text += "; keeps each key's last version for good";
    }
    return shape.bound == JoinBound::none ? text + holds(std::nullopt) : text;
  }

  Frame lower(const relational::Join& join, const Relation& relation, const SymbolSet& needed) {
    const std::array<Properties, 2> rows{properties(*relation.inputs[0]), properties(*relation.inputs[1])};
    const JoinShape shape = shape_of(symbols_, join, rows[0], rows[1]);
    SymbolSet kept = needed;
    for (const NodeId term : shape.rest) symbols_.collect(term, kept);
    KeyedJoinPlan plan{.kind = join.kind, .bound = shape.bound, .within = shape.within};
    std::vector<KeyedInput> inputs(2);
    for (std::size_t side = 0; side < 2; ++side) {
      std::vector<NodeId> key;
      for (const auto& [left, right] : shape.key) {
        const bool splits = symbols_.graph.type(left) != symbols_.graph.type(right);
        append_key_cells(symbols_.graph, side == 0 ? left : right, splits, key);
      }
      plan.strict_keys = key.size();
      for (const auto& [left, right] : join.alike) key.push_back(symbols_.graph.canonical(side == 0 ? left : right));
      std::optional<Symbol> word;
      if (shape.bound != JoinBound::none) word = side == 0 ? shape.left_time : shape.right_time;
      const SymbolSet cells = among(kept, rows[side].columns);
      SymbolSet below = cells;
      for (const NodeId part : key) symbols_.collect(part, below);
      if (word) below.insert(*word);

      Frame input = lower(*relation.inputs[side], below);
      for (NodeId& part : key) part = builder_.value(input, part);
      inputs[side] = builder_.keyed(input, key, cells, word);
      inputs[side].layout.has_changes = rows[side].has_changes;
    }
    plan.left = inputs[0].layout;
    plan.right = inputs[1].layout;
    Frame frame;
    builder_.place(frame, inputs[0].columns);
    builder_.place(frame, inputs[1].columns, plan.left.columns.size());
    if (const std::optional<NodeId> all = symbols_.graph.all_of(shape.rest))
      plan.condition = builder_.value(frame, *all);
    if (shape.bound == JoinBound::interval)
      plan.delay = std::max({std::int64_t{0}, shape.within.upper, -shape.within.lower});
    if (shape.bound == JoinBound::none) plan.ttl = rules_.ttl;
    const std::string settings =
        fmt::format("{} {} {} {} {} {}", static_cast<int>(plan.kind), static_cast<int>(plan.bound), plan.strict_keys,
                    plan.condition ? std::int64_t{*plan.condition} : -1, plan.within.lower, plan.within.upper);
    frame.from = builder_.shuffled(inputs, "join", settings, plan, describe(join, shape, kept));
    if (shape.bound == JoinBound::window) frame.ordered_by = {shape.left_time, shape.right_time};
    return frame;
  }

  Symbols& symbols_;
  const DataflowRules& rules_;
  Plan& plan_;
  DataflowBuilder builder_;
  /// Windows that their aggregate takes care of.
  std::set<const Relation*> aggregated_;
  /// Of the sessions that were lowered last.
  SessionPlan session_;
  /// Numbered, so that equal operators can be told.
  std::vector<AggregatePlan> aggregates_;
};

}  // namespace

void plan_dataflow(Symbols& symbols, std::span<const Result> results, const DataflowRules& rules, Plan& plan) {
  DataflowPlanner planner(symbols, rules, plan);
  for (const Result& result : results) planner.write(result);
  std::move(planner).finish();
}

}  // namespace weir
