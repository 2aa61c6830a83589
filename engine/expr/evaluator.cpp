#include "expr/evaluator.hpp"

#include <algorithm>

#include "expr/kernels.hpp"

namespace weir {
namespace {

std::size_t longest_list(const Plan& plan) {
  std::size_t longest = 0;
  for (const StreamPlan& stream : plan.streams) {
    longest = std::max({longest, stream.cells.size(), stream.dedup_key.size()});
  }
  for (const TablePlan& table : plan.tables) longest = std::max({longest, table.cells.size(), table.key.size()});
  for (const OutputPlan& output : plan.outputs) {
    longest = std::max({longest, output.values.size(), output.group_by.size(), output.dedup.size()});
  }
  return longest;
}

Value constant_of(const Node& node) {
  if (node.is_null) return {};
  return node.type.type == Type::string ? Value(node.text) : Value::from_bits(node.type, node.bits);
}

}  // namespace

Evaluator::Evaluator(const Plan& plan, const Tables& tables)
    : nodes_(plan.nodes),
      tables_(tables),
      memos_(nodes_.size()),
      results_(std::ranges::count_if(nodes_, [](const Node& node) { return node.op != Op::column; })),
      listed_(longest_list(plan)),
      key_columns_(listed_.size()) {
  auto result = results_.begin();
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id].op == Op::column) continue;
    memos_[id].values = result->data();
    if (nodes_[id].op == Op::constant) {
      result->fill(constant_of(nodes_[id]));
      memos_[id].frame = ~std::uint64_t{0};
    }
    ++result;
  }
}

void Evaluator::compute(const Node& node, const Selection& selection, Value* out) {
  if (node.op == Op::lookup) return compute_lookup(node, selection, out);
  if (node.op == Op::choose || node.op == Op::coalesce) return compute_choice(node, selection, out);
  const NodeId left = node.arguments.front();
  const NodeId right = node.arguments.back();
  const Value* left_values = evaluate(left, selection);
  const Value* right_values = left == right ? left_values : evaluate(right, selection);
  run_kernel(node, {left_values, nodes_[left].type}, {right_values, nodes_[right].type}, selection, out);
}

void Evaluator::compute_lookup(const Node& node, const Selection& selection, Value* out) {
  const Table& table = tables_[node.index];
  const std::size_t key_parts = node.arguments.size() - (table.is_timed() ? 1 : 0);
  // An argument may hold a lookup of its own, which uses the same scratch space, so all are computed first.
  for (const NodeId argument : node.arguments) evaluate(argument, selection);
  const auto computed = [this](NodeId id) {
    return nodes_[id].op == Op::column ? frame_[nodes_[id].index] : memos_[id].values;
  };
  for (std::size_t i = 0; i < key_parts; ++i) key_columns_[i] = computed(node.arguments[i]);
  keys_.pack({key_columns_.data(), key_parts}, selection);

  const Value* times = computed(node.arguments.back());
  // A table holds no key with a null, so such keys miss by themselves.
  const std::span items = keys_.find_in(table.keys());
  for (std::size_t i = 0; i < selection.size; ++i) {
    const std::size_t row = selection.rows[i];
    out[row] = times[row].is_null() ? Value() : table.row_of(items[i], keys_.key(i), times[row].raw_bits());
  }
}

void Evaluator::compute_choice(const Node& node, const Selection& selection, Value* out) {
  const Value* tests = evaluate(node.arguments[0], selection);
  const bool is_choose = node.op == Op::choose;
  std::array<Selection, 2> branches;
  for (const std::uint16_t row : selection) {
    Selection& branch = branches[(is_choose ? tests[row].raw_bits() != 0 : !tests[row].is_null()) ? 0 : 1];
    branch.rows[branch.size++] = row;
  }
  for (std::size_t side = 0; side < 2; ++side) {
    const Value* values =
        !is_choose && side == 0 ? tests : evaluate(node.arguments[side + (is_choose ? 1 : 0)], branches[side]);
    for (const std::size_t row : branches[side]) out[row] = values[row];
  }
}

}  // namespace weir
