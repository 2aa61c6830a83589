#include <algorithm>
#include <map>
#include <set>

#include "random/reference.hpp"

// From a window's joined rows to its results.

namespace weir::reference {
namespace {

Data evaluate_all(const std::vector<Expression>& expressions, const Frame& frame) {
  Data values;
  for (const Expression& expression : expressions) values.push_back(expression.evaluate(frame));
  return values;
}

/// For each join of streams: the earlier side's values, or the new stream's where the earlier side is padded.
Data all_join_keys(const Scenario& scenario, const Frame& frame) {
  Data keys;
  bool has_earlier = frame[0] != nullptr;
  for (const Join& join : scenario.joins) {
    if (join.input >= scenario.sources) continue;
    const bool has_joined = frame[join.input] != nullptr;
    for (const KeyTerm& term : join.key) {
      const Expression side = has_earlier ? scenario.earlier_side(term) : scenario.joined_side(join, term);
      keys.push_back(has_earlier || has_joined ? side.evaluate(frame) : Datum{});
    }
    has_earlier = has_earlier || has_joined;
  }
  return keys;
}

Data join_key(const Scenario& scenario, const Frame& frame) {
  if (scenario.has_several_keys) return all_join_keys(scenario, frame);
  // The streams of a joined row agree on their one key, so any that is there will do.
  const auto join = std::ranges::find_if(scenario.joins, [&](const Join& any) { return any.input < scenario.sources; });
  if (join == scenario.joins.end()) return {};
  const Row* row = *std::ranges::find_if(frame, [](const Row* any) { return any != nullptr; });
  Data key;
  for (const KeyTerm& term : join->key) key.push_back(row->cells[term.joined]);
  return key;
}

void keep_earliest(const Output& output, std::vector<Frame>& frames, const Earlier& earlier) {
  std::ranges::sort(frames, [&](const Frame& left, const Frame& right) {
    for (std::size_t i = 0; i < earlier.scenario.sources; ++i) {
      if (left[i] == right[i]) continue;
      return left[i] != nullptr && (right[i] == nullptr || earlier(left[i], right[i]));
    }
    return false;
  });
  std::set<std::vector<Data>> seen;
  std::vector<Frame> kept;
  for (const Frame& frame : frames) {
    const std::vector identity{evaluate_all(output.dedup, frame), evaluate_all(output.columns, frame),
                               join_key(earlier.scenario, frame)};
    if (seen.insert(identity).second) kept.push_back(frame);
  }
  frames = kept;
}

Datum fold(const Aggregate& aggregate, const std::vector<Frame>& frames) {
  Data values;
  for (const Frame& frame : frames) {
    if (aggregate.filter && !aggregate.filter->holds(frame)) continue;
    Datum value = aggregate.argument ? aggregate.argument->evaluate(frame) : Datum::of_int(1);
    if (value.known) values.push_back(std::move(value));
  }
  if (aggregate.function == "count") return Datum::of_int(std::ssize(values));
  if (aggregate.function == "count_distinct") return Datum::of_int(std::ssize(std::set(values.begin(), values.end())));
  if (values.empty()) return {};
  if (aggregate.function == "min") return *std::min_element(values.begin(), values.end());
  if (aggregate.function == "max") return *std::max_element(values.begin(), values.end());

  Datum total = Datum::exact(aggregate.argument->domain, 0);
  for (const Datum& value : values) {
    total.units += value.units;
    total.real += value.real;
  }
  return aggregate.function == "sum" ? total : Datum::of_real(total.as_real() / static_cast<double>(values.size()));
}

std::vector<Data> aggregate_rows(const Output& output, const std::vector<Frame>& frames) {
  std::map<Data, std::vector<Frame>> groups;
  if (output.empty_windows) groups[{}] = {};
  for (const Frame& frame : frames) groups[evaluate_all(output.columns, frame)].push_back(frame);

  std::vector<Data> rows;
  for (const auto& [key, members] : groups) {
    Row row{key};
    for (const Aggregate& aggregate : output.aggregates) row.cells.push_back(fold(aggregate, members));
    if (!output.having || output.having->holds({&row})) rows.push_back(row.cells);
  }
  return rows;
}

std::vector<Data> select_rows(const Output& output, const std::vector<Frame>& frames) {
  std::vector<Data> rows;
  std::set<Data> seen;
  for (const Frame& frame : frames) {
    Data row = evaluate_all(output.columns, frame);
    if (!output.distinct || seen.insert(row).second) rows.push_back(std::move(row));
  }
  return rows;
}

void keep_top(const Top& top, std::vector<Data>& rows) {
  const auto beats = [&](const Data& left, const Data& right) {
    const Datum& a = left[top.column];
    const Datum& b = right[top.column];
    if (!a.known || !b.known) return a.known;
    return top.ascending ? a < b : a > b;
  };
  if (std::ssize(rows) <= top.n) return;
  std::ranges::sort(rows, beats);
  const Data last = rows[top.n - 1];
  std::erase_if(rows, [&](const Data& row) { return beats(last, row); });
}

}  // namespace

std::vector<Data> results_of(const Output& output, std::vector<Frame> frames, Range bounds, const Earlier& earlier) {
  const Row edges{{Datum::of_int(bounds.lower), Datum::of_int(bounds.upper)}};
  for (Frame& frame : frames) frame.back() = &edges;
  if (output.where) std::erase_if(frames, [&](const Frame& frame) { return !output.where->holds(frame); });
  if (!output.dedup.empty()) keep_earliest(output, frames, earlier);

  std::vector<Data> rows = output.aggregates.empty() ? select_rows(output, frames) : aggregate_rows(output, frames);
  if (output.top) keep_top(*output.top, rows);
  if (!output.aggregates.empty()) {
    for (Data& row : rows) row.insert(row.begin(), edges.cells.begin(), edges.cells.end());
  }
  return rows;
}

}  // namespace weir::reference
