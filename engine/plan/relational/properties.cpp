#include "plan/relational/properties.hpp"

#include <algorithm>

#include "types/limits.hpp"

namespace weir {
namespace {

bool lists(const std::vector<Symbol>& symbols, Symbol symbol) noexcept {
  return std::ranges::find(symbols, symbol) != symbols.end();
}

void add_window(Properties& to, const WindowColumns& window, bool is_clock) {
  to.windows.push_back(window);
  for (const Symbol time : {window.time, window.ends_at_instant ? window.end : window.time}) {
    to.times.insert(time);
    if (is_clock) to.clocks.insert(time);
  }
}

void forget_times(Properties& rows) {
  rows.times.clear();
  rows.clocks.clear();
  rows.windows.clear();
}

/// For rows that have been held until the watermark passed `time`.
void keep_time(Properties& rows, Symbol time) {
  const auto window = std::ranges::find(rows.windows, time, &WindowColumns::time);
  const std::optional<WindowColumns> kept = window != rows.windows.end() ? std::optional(*window) : std::nullopt;
  const bool is_clock = rows.clocks.contains(time);
  forget_times(rows);
  rows.times.insert(time);
  if (is_clock) rows.clocks.insert(time);
  if (kept) add_window(rows, *kept, is_clock);
}

/// A time column plus a constant.
struct ShiftedTime {
  Symbol time;
  Int128 shift;
};

std::optional<ShiftedTime> shifted_time(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op == Op::column) return ShiftedTime{id, 0};
  if (node.op != Op::add && node.op != Op::subtract) return std::nullopt;
  const std::size_t side = node.op == Op::add && graph[node.arguments[0]].op == Op::constant ? 1 : 0;
  const Node& amount = graph[node.arguments[1 - side]];
  if (amount.op != Op::constant || amount.is_null || amount.type != int_type) return std::nullopt;
  std::optional<ShiftedTime> shifted = shifted_time(graph, node.arguments[side]);
  if (shifted) shifted->shift += node.op == Op::add ? Int128{amount.bits} : -Int128{amount.bits};
  return shifted;
}

/// What the terms say of one right time less one left time.
struct Distance {
  std::optional<Int128> lower;
  std::optional<Int128> upper;
  std::vector<NodeId> terms;
};

void note_distance(const Graph& graph, NodeId term, const Properties& left, const Properties& right,
                   std::map<std::pair<Symbol, Symbol>, Distance>& distances) {
  const Node& node = graph[term];
  if (node.op != Op::less && node.op != Op::less_equal && node.op != Op::equal) return;
  std::optional<ShiftedTime> low = shifted_time(graph, node.arguments[0]);
  std::optional<ShiftedTime> high = shifted_time(graph, node.arguments[1]);
  if (!low || !high) return;
  const bool is_lower = left.times.contains(low->time);
  if (!is_lower) std::swap(low, high);
  if (!left.times.contains(low->time) || !right.times.contains(high->time)) return;
  if (left.clocks.contains(low->time) != right.clocks.contains(high->time)) return;

  const Int128 bound = low->shift - high->shift + (node.op != Op::less ? 0 : is_lower ? 1 : -1);
  if (bound > limits::duration_ticks || bound < -limits::duration_ticks) return;
  Distance& distance = distances[{low->time, high->time}];
  if (is_lower || node.op == Op::equal) distance.lower = std::max(distance.lower.value_or(bound), bound);
  if (!is_lower || node.op == Op::equal) distance.upper = std::min(distance.upper.value_or(bound), bound);
  distance.terms.push_back(term);
}

bool find_interval(const Graph& graph, const Properties& left, const Properties& right, JoinShape& shape) {
  std::map<std::pair<Symbol, Symbol>, Distance> distances;
  for (const NodeId term : shape.rest) note_distance(graph, term, left, right, distances);
  for (const auto& [times, distance] : distances) {
    if (!distance.lower || !distance.upper || *distance.lower > *distance.upper) continue;
    shape.left_time = times.first;
    shape.right_time = times.second;
    shape.within = {static_cast<std::int64_t>(*distance.lower), static_cast<std::int64_t>(*distance.upper)};
    std::erase_if(shape.rest, [&terms = distance.terms](NodeId term) { return lists(terms, term); });
    return true;
  }
  return false;
}

/// The two sides of an equality between the inputs.
std::optional<std::pair<NodeId, NodeId>> key_part(const Symbols& symbols, NodeId term, const Properties& left,
                                                  const Properties& right, bool left_may_be_constant = false) {
  const Node& node = symbols.graph[term];
  for (std::size_t side = 0; node.op == Op::equal && side < 2; ++side) {
    const NodeId one = node.arguments[side];
    const NodeId other = node.arguments[1 - side];
    if (symbols.reads_only(one, left.columns) && symbols.reads_only(other, right.columns) &&
        (left_may_be_constant || !symbols.reads_only(one, {})) && !symbols.reads_only(other, {}))
      return std::pair(one, other);
  }
  return std::nullopt;
}

bool find_window(const Symbols& symbols, const Properties& left, const Properties& right, JoinShape& shape) {
  for (const WindowColumns& one : left.windows) {
    for (const WindowColumns& other : right.windows) {
      const auto matches_ends = [&](NodeId term) {
        return key_part(symbols, term, left, right) == std::pair(one.end, other.end);
      };
      if (one.ends_at_instant != other.ends_at_instant || std::ranges::none_of(shape.rest, matches_ends) ||
          left.clocks.contains(one.time) != right.clocks.contains(other.time))
        continue;
      shape.left_time = one.time;
      shape.right_time = other.time;
      return true;
    }
  }
  return false;
}

struct PropertyFinder {
  const Symbols& symbols;
  /// The first is changed into the result.
  std::vector<Properties> inputs;

  Properties operator()(const relational::Scan& scan) const {
    Properties rows{
        {scan.fields.begin(), scan.fields.end()}, scan.is_retraction.has_value(), {scan.clock}, {scan.clock}};
    rows.columns.insert({scan.arrival, scan.clock});
    if (scan.event_time) rows.times.insert(*scan.event_time);
    return rows;
  }

  Properties operator()(const relational::Joined& joined) const {
    Properties rows;
    for (const auto& [symbol, node] : joined.columns) rows.columns.insert(symbol);
    if (joined.event_time) rows.times.insert(*joined.event_time);
    return rows;
  }

  Properties operator()(const relational::Project& project) {
    for (const auto& [symbol, node] : project.columns) inputs[0].columns.insert(symbol);
    return std::move(inputs[0]);
  }

  Properties operator()(const relational::Filter& /*filter*/) { return std::move(inputs[0]); }

  Properties operator()(const relational::Union& all) const {
    Properties rows{{all.columns.begin(), all.columns.end()}, std::ranges::any_of(inputs, &Properties::has_changes)};
    const auto holds_for_all = [&](auto test) {
      for (std::size_t input = 0; input < inputs.size(); ++input) {
        if (!test(inputs[input], all.inputs[input])) return false;
      }
      return true;
    };
    for (std::size_t column = 0; column < all.columns.size(); ++column) {
      const bool is_clock = inputs[0].clocks.contains(all.inputs[0][column]);
      const auto is_time = [&](const Properties& input, const std::vector<Symbol>& columns) {
        return input.times.contains(columns[column]) && input.clocks.contains(columns[column]) == is_clock;
      };
      if (!holds_for_all(is_time)) continue;
      rows.times.insert(all.columns[column]);
      if (is_clock) rows.clocks.insert(all.columns[column]);
    }
    for (const WindowColumns& window : inputs[0].windows) {
      const std::vector<Symbol>& first = all.inputs[0];
      if (!lists(first, window.start) || !lists(first, window.end) || !lists(first, window.time)) continue;
      const auto like = [&](const std::vector<Symbol>& columns) {
        const auto in_place_of = [&](Symbol symbol) {
          return columns[std::ranges::find(first, symbol) - first.begin()];
        };
        return WindowColumns{in_place_of(window.start), in_place_of(window.end), in_place_of(window.time),
                             window.ends_at_instant};
      };
      const auto has_it = [&](const Properties& input, const std::vector<Symbol>& columns) {
        return std::ranges::find(input.windows, like(columns)) != input.windows.end();
      };
      if (holds_for_all(has_it) && rows.times.contains(like(all.columns).time))
        rows.windows.push_back(like(all.columns));
    }
    return rows;
  }

  Properties operator()(const relational::Windows& windows) {
    Properties& rows = inputs[0];
    const bool is_clock = rows.clocks.contains(windows.time);
    const bool has_time = rows.times.contains(windows.time);
    rows.columns.insert({windows.columns.start, windows.columns.end, windows.columns.time});
    if (windows.gap) forget_times(rows);
    if (has_time) add_window(rows, windows.columns, is_clock);
    return std::move(rows);
  }

  Properties operator()(const relational::Aggregate& aggregate) const {
    Properties rows{{aggregate.group_by.begin(), aggregate.group_by.end()}};
    for (const auto& [symbol, plan] : aggregate.results) rows.columns.insert(symbol);
    if (const WindowColumns* window = inputs[0].window_in(aggregate.group_by)) {
      rows.columns.insert(window->time);
      add_window(rows, *window, inputs[0].clocks.contains(window->time));
    } else {
      rows.has_changes = inputs[0].has_changes || !aggregate.results.empty();
    }
    return rows;
  }

  Properties operator()(const relational::Join& join) {
    Properties& left = inputs[0];
    Properties& right = inputs[1];
    const JoinShape shape = shape_of(symbols, join, left, right);
    if (shape.bound != JoinBound::none) keep_time(left, shape.left_time);
    if (shape.bound != JoinBound::none) keep_time(right, shape.right_time);
    if (shape.bound == JoinBound::none || pads_left(join.kind)) forget_times(left);
    if (shape.bound == JoinBound::none || join.as_of || pads_right(join.kind)) forget_times(right);
    if (shape.bound == JoinBound::none) {
      left.has_changes |= right.has_changes || (join.kind != MatchKind::inner && join.kind != MatchKind::semi);
    }
    if (!writes_right(join.kind)) return std::move(left);
    left.columns.merge(right.columns);
    left.times.merge(right.times);
    left.clocks.merge(right.clocks);
    left.windows.insert(left.windows.end(), right.windows.begin(), right.windows.end());
    return std::move(left);
  }

  Properties operator()(const relational::Rank& rank) {
    Properties& rows = inputs[0];
    const std::optional<RankPlan::When> when = when_of(rank, rows);
    if (when == RankPlan::When::window) {
      keep_time(rows, *closing_time(rank, rows));
    } else if (when == RankPlan::When::always || when == RankPlan::When::last_to_come) {
      rows.has_changes = true;
    } else if (!rank.order.empty()) {
      keep_time(rows, rank.order.front().column);
    }
    rows.columns.insert(rank.place);
    return std::move(rows);
  }

  Properties operator()(const relational::Over& over) {
    Properties& rows = inputs[0];
    if (over.time) keep_time(rows, *over.time);
    for (const auto& [symbol, plan] : over.results) rows.columns.insert(symbol);
    for (const auto& [symbol, lag] : over.lags) rows.columns.insert(symbol);
    return std::move(rows);
  }
};

}  // namespace

const WindowColumns* Properties::window_in(const std::vector<Symbol>& symbols) const noexcept {
  const auto found = std::ranges::find_if(
      windows, [&](const WindowColumns& window) { return lists(symbols, window.start) && lists(symbols, window.end); });
  return found == windows.end() ? nullptr : &*found;
}

Properties properties_of(const Symbols& symbols, const Relation& relation) {
  PropertyFinder finder{symbols, {}};
  for (const RelationPtr& input : relation.inputs) finder.inputs.push_back(properties_of(symbols, *input));
  Properties rows = std::visit(finder, relation.kind);
  // A row that is taken back has its old times.
  if (rows.has_changes) forget_times(rows);
  return rows;
}

JoinShape shape_of(const Symbols& symbols, const relational::Join& join, const Properties& left,
                   const Properties& right) {
  JoinShape shape{.rest = join.terms};
  if (join.as_of) {
    shape.bound = JoinBound::temporal;
    shape.left_time = join.as_of->left_time;
    shape.right_time = join.as_of->right_time;
  } else if (find_window(symbols, left, right, shape)) {
    shape.bound = JoinBound::window;
  } else if (find_interval(symbols.graph, left, right, shape)) {
    shape.bound = JoinBound::interval;
  }
  std::erase_if(shape.rest, [&](NodeId term) {
    const std::optional<std::pair<NodeId, NodeId>> part = key_part(symbols, term, left, right, join.as_of.has_value());
    // Versions replace each other by their own key, whatever else the join compares.
    if (!part || (join.as_of && !lists(join.as_of->key, part->second))) return false;
    shape.key.push_back(*part);
    return true;
  });
  return shape;
}

std::optional<Symbol> closing_time(const relational::Rank& rank, const Properties& input) {
  if (const WindowColumns* window = input.window_in(rank.partition_by)) return window->time;
  // ORDER BY a time and more.
  if (rank.last || rank.order.empty() || rank.partition_by != std::vector{rank.order.front().column})
    return std::nullopt;
  return input.times.contains(rank.partition_by.front()) ? std::optional(rank.partition_by.front()) : std::nullopt;
}

std::optional<RankPlan::When> when_of(const relational::Rank& rank, const Properties& input) {
  using When = RankPlan::When;
  if (rank.keeps_last && rank.last == 1) return When::last_to_come;
  if (closing_time(rank, input)) return When::window;
  const bool follows_time = rank.order.empty() || (rank.order.size() == 1 && !rank.order[0].descending &&
                                                   input.times.contains(rank.order[0].column));
  if (input.has_changes || !follows_time || rank.numbering != RankPlan::Numbering::row_number) return When::always;
  if (rank.last == 1 && rank.first == 1) return rank.order.empty() ? When::first_to_come : When::earliest;
  return rank.last && !rank.order.empty() ? std::optional(When::always) : std::nullopt;
}

}  // namespace weir
