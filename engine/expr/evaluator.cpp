#include "expr/evaluator.hpp"

#include <array>
#include <utility>

#include "expr/kernels.hpp"
#include "vector/row_reference.hpp"

namespace weir {

Evaluator::Evaluator(Expressions expressions)
    : nodes_(expressions.nodes), tables_(expressions.tables), results_(nodes_.size()) {}

void Evaluator::compute(const Node& node, const Selection& selection, Result& result) {
  ColumnBuffer& out = result.values;
  if (out.capacity() == 0) out = ColumnBuffer(node.type);
  if (node.op == Op::constant) {
    out.fill(batch_rows, node.value());
    result.frame = ~std::uint64_t{0};
    return;
  }
  // Once for a frame: what one branch has computed may still be in use when another computes its rows.
  if (std::exchange(result.begun_in, frame_number_) != frame_number_) out.clear();
  if (node.op == Op::lookup) {
    compute_lookup(node, selection, out);
  } else if (node.op == Op::choose || node.op == Op::coalesce) {
    compute_choice(node, selection, out);
  } else {
    const Column left = evaluate(node.arguments.front(), selection);
    const Column right = node.arguments.size() == 1 ? left : evaluate(node.arguments.back(), selection);
    run_kernel(node, left, right, selection, out);
  }
  // A branch sees fewer rows than the next caller may need.
  if (&selection == &selection_) result.frame = frame_number_;
}

void Evaluator::assume(NodeId lookup, const Text* found) {
  Result& result = results_[lookup];
  ColumnBuffer& out = result.values;
  if (out.capacity() == 0) out = ColumnBuffer(nodes_[lookup].type);
  out.clear();
  for (const std::size_t row : selection_) {
    out.texts()[row] = *found;
    if (found++->is_null()) out.set_null(row);
  }
  result.begun_in = result.frame = frame_number_;
}

void Evaluator::compute_lookup(const Node& node, const Selection& selection, ColumnBuffer& out) {
  const Table& table = tables_[node.index];
  // An argument may hold a lookup of its own, which uses the same scratch space, so all are computed first.
  for (const NodeId argument : node.arguments) static_cast<void>(evaluate(argument, selection));
  key_columns_.clear();
  for (const NodeId id : node.arguments) {
    key_columns_.push_back(nodes_[id].op == Op::column ? frame_[nodes_[id].index] : results_[id].values.view());
  }
  const Column times = key_columns_.back();
  if (table.is_timed()) key_columns_.pop_back();
  if (!keys_) keys_.emplace();
  keys_->pack(key_columns_, selection);
  // A table holds no key with a null, so such keys miss by themselves.
  const std::span items = keys_->find_in(table.keys());
  for (std::size_t i = 0; i < selection.size; ++i) {
    const std::size_t row = selection.rows[i];
    const std::int64_t time = table.is_timed() ? times.words()[row] : 0;
    const Value found = times.is_null(row) ? Value() : table.row_of(items[i], keys_->key(i), time);
    out.set(row, found);
    if (table.lends_rows() && found.raw_text().size() > widest_copied_row)
      out.texts()[row] = reference_to(found.raw_text());
  }
}

void Evaluator::compute_choice(const Node& node, const Selection& selection, ColumnBuffer& out) {
  const Column tests = evaluate(node.arguments[0], selection);
  const bool is_choose = node.op == Op::choose;
  std::array<Selection, 2> branches;
  for (const std::uint16_t row : selection) {
    Selection& branch = branches[(is_choose ? tests.words()[row] != 0 : !tests.is_null(row)) ? 0 : 1];
    branch.rows[branch.size++] = row;
  }
  for (std::size_t side = 0; side < 2; ++side) {
    const Column values =
        !is_choose && side == 0 ? tests : evaluate(node.arguments[side + (is_choose ? 1 : 0)], branches[side]);
    for (const std::size_t row : branches[side]) out.copy(row, values, row);
  }
}

}  // namespace weir
