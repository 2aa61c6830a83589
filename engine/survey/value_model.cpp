#include "survey/value_model.hpp"

#include <algorithm>
#include <cmath>

#include "expr/walk.hpp"
#include "types/cell.hpp"
#include "vector/row_reference.hpp"

namespace weir {
namespace {

/// For the fields of a lookup table, which is not read.
constexpr Spread guessed_field{8, 16};

}  // namespace

bool ValueModel::reads_only_first_stream(NodeId value) const {
  return !any_node_of(plan_.nodes, value, [](const Node& node) { return node.op == Op::column && node.index != 0; });
}

Spread ValueModel::of(std::span<const NodeId> values, Frame frame, double rows) const {
  Spread all;
  double of_partners = 1;
  for (const NodeId value : values) {
    const Spread one = of(value, frame, rows);
    all = {all.bytes + one.bytes, std::min(rows, all.distinct * one.distinct)};
    if (!frame && !reads_only_first_stream(value)) of_partners = std::min(rows, of_partners * one.distinct);
  }
  if (frame || partner_counts_.empty() || rows <= 1) return all;
  // The joined rows of one row of the first stream differ only in what its partners bring.
  double for_each_row = 0;
  for (const auto& [count, share] : partner_counts_) {
    const double kinds = std::max(of_partners, 1.0);
    for_each_row += share * kinds * (1 - std::pow(1 - (1 / kinds), static_cast<double>(count)));
  }
  all.distinct = std::min(all.distinct, std::max(1.0, rows * stream_rows_.front() * for_each_row));
  return all;
}

Spread ValueModel::of(NodeId value, Frame frame, double rows) const {
  std::map<NodeId, Spread> known;
  return of(value, frame, rows, known);
}

Spread ValueModel::of(NodeId value, Frame frame, double rows, std::map<NodeId, Spread>& known) const {
  const Node& node = plan_.nodes[value];
  if (node.op == Op::column) return frame ? of_field(*frame, node.index, rows) : Spread{cell_overhead, 1};
  if (node.op == Op::cell) return of_cell(node.arguments[0], node.index, frame, rows);
  if (node.op == Op::constant) return {2 + static_cast<double>(node.text.size()), 1};

  Spread result;
  for (const NodeId argument : node.arguments) {
    if (!known.contains(argument)) known.emplace(argument, of(argument, frame, rows, known));
    const Spread one = known.at(argument);
    result = {std::max(result.bytes, one.bytes), std::min(rows, result.distinct * one.distinct)};
  }
  if (node.op == Op::lookup) {
    const TablePlan& table = plan_.tables[node.index];
    const double bytes = of(table.cells, plan_.streams.size() + node.index).bytes;
    const bool is_constant = table.input.origin == Origin::file && !table.input.file.follow && !table.input.time_field;
    result.bytes = 1 + (is_constant && bytes > widest_copied_row ? row_reference_bytes : bytes);
  }
  return node.type.type == Type::boolean ? Spread{2, std::min(result.distinct, 2.0)} : result;
}

Spread ValueModel::of_field(std::size_t input, std::size_t field, double rows) const {
  const Observations& seen = seen_[input];
  const bool is_arrival = field == seen.fields.size();
  if (is_arrival) return {1 + static_cast<double>(number_bytes(static_cast<std::int64_t>(seen.rows))), rows};
  const bool is_table = input >= plan_.streams.size();
  if (is_table && plan_.tables[input - plan_.streams.size()].input.origin == Origin::lookup) {
    return {guessed_field.bytes, std::min(rows, guessed_field.distinct)};
  }
  if (seen.kept_rows == 0) return {1, 1};
  const FieldObservations& observed = seen.fields[field];
  // A table's rows are met in the streams' order, not in its own.
  return {static_cast<double>(observed.bytes) / static_cast<double>(seen.kept_rows),
          is_table ? std::min(rows, observed.values.distinct()) : observed.values.distinct_in(rows)};
}

/// `row` is a packed row: a stream's, or one that a lookup has found, which a stream's row may hold in turn.
Spread ValueModel::of_cell(NodeId row, std::size_t cell, Frame frame, double rows) const {
  const Node& node = plan_.nodes[row];
  const auto rows_of = [&](std::size_t stream) { return std::max(std::min(rows, 1.0), rows * stream_rows_[stream]); };
  if (node.op == Op::column) return of(plan_.streams[node.index].cells[cell], node.index, rows_of(node.index));
  if (node.op == Op::lookup) {
    const Spread found = of(plan_.tables[node.index].cells[cell], plan_.streams.size() + node.index, rows);
    return {found.bytes, std::min(found.distinct, of(row, frame, rows).distinct)};
  }
  if (node.op != Op::cell || plan_.nodes[node.arguments[0]].op != Op::column) return of(row, frame, rows);
  const std::size_t stream = plan_.nodes[node.arguments[0]].index;
  return of_cell(plan_.streams[stream].cells[node.index], cell, stream, rows_of(stream));
}

}  // namespace weir
