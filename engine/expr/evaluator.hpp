#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "expr/node.hpp"
#include "state/key_batch.hpp"
#include "state/table.hpp"
#include "vector/column.hpp"

namespace weir {

/// What node numbers refer to, and the tables that the nodes look into.
struct Expressions {
  std::span<const Node> nodes;
  const Tables& tables;
};

/// Evaluates nodes over one frame at a time, a column at a time. Not thread-safe.
///
/// Only the selected rows are computed, so a row that a condition has dropped can never overflow. The others' places in
/// a result hold anything. A result stays in place until the next `begin`.
class Evaluator {
 public:
  explicit Evaluator(Expressions expressions);

  void begin(Columns frame, RowNumbers rows) noexcept {
    frame_ = frame;
    ++frame_number_;
    selection_.assign(rows);
  }
  /// With all its rows selected.
  void begin(Columns frame, std::size_t rows) noexcept { begin(frame, first_rows(rows)); }

  /// It may be narrowed, never widened.
  [[nodiscard]] Selection& selection() noexcept { return selection_; }

  /// Throws `Error` for a result that does not fit.
  [[nodiscard]] Column evaluate(NodeId id) { return evaluate(id, selection_); }
  /// Good until the next call of this function.
  [[nodiscard]] Columns evaluate(std::span<const NodeId> ids) {
    if (listed_.size() < ids.size()) listed_.resize(ids.size());
    for (std::size_t i = 0; i < ids.size(); ++i) listed_[i] = evaluate(ids[i]);
    return {listed_.data(), ids.size()};
  }
  /// Takes a lookup's result from an earlier evaluation, so that its table is not read. One for each selected row.
  void assume(NodeId lookup, const Text* found);
  /// Narrows the selection to the rows for which the condition, if there is one, is true.
  void keep(const std::optional<NodeId>& condition) {
    if (!condition) return;
    selection_.keep_if([truths = evaluate(*condition).words()](std::size_t row) { return truths[row] != 0; });
  }

 private:
  struct Result {
    /// Made when it is first needed: an evaluator uses few of a pipeline's nodes.
    ColumnBuffer values;
    /// The last frames in which it was computed for some rows, and for all.
    std::uint64_t begun_in = 0;
    std::uint64_t frame = 0;
  };

  Column evaluate(NodeId id, const Selection& selection) {
    const Node& node = nodes_[id];
    if (node.op == Op::column) return frame_[node.index];
    Result& result = results_[id];
    if (result.frame < frame_number_) compute(node, selection, result);
    return result.values.view();
  }
  void compute(const Node& node, const Selection& selection, Result& result);
  void compute_lookup(const Node& node, const Selection& selection, ColumnBuffer& out);
  void compute_choice(const Node& node, const Selection& selection, ColumnBuffer& out);

  std::span<const Node> nodes_;
  const Tables& tables_;
  std::vector<Result> results_;
  std::vector<Column> listed_;
  std::vector<Column> key_columns_;
  std::optional<KeyBatch> keys_;
  Columns frame_;
  std::uint64_t frame_number_ = 0;
  Selection selection_{};
};

}  // namespace weir
