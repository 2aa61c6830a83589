#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "expr/node.hpp"
#include "expr/text_arena.hpp"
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
/// Only the selected rows are computed, so a row that a condition has dropped can never fail. The others' places in
/// a result hold anything. A result stays in place until the next `begin`.
class Evaluator {
 public:
  explicit Evaluator(Expressions expressions);

  void begin(Columns frame, RowNumbers rows) noexcept {
    frame_ = frame;
    depth_ = 0;
    selections_[0] = ++last_selection_;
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
  struct CallRoom {
    std::vector<Column> arguments;
    TextArena texts;
    std::shared_ptr<void> scratch;
  };
  struct Result {
    /// Made when it is first needed: an evaluator uses few of a pipeline's nodes.
    ColumnBuffer values;
    /// The last frame in which it was computed for some rows.
    std::uint64_t begun_in = 0;
    /// It holds the rows of `selections_[depth]`, while that is this one.
    std::uint64_t selection = 0;
    std::size_t depth = 0;
    std::unique_ptr<CallRoom> call;
  };

  Column evaluate(NodeId id, const Selection& selection) {
    const Node& node = nodes_[id];
    if (node.op == Op::column) return frame_[node.index];
    Result& result = results_[id];
    if (result.depth > depth_ || result.selection < selections_[result.depth]) compute(node, selection, result);
    return result.values.view();
  }
  /// For some of the rows of `all`.
  Column evaluate_branch(NodeId id, const Selection& some, const Selection& all);
  void compute(const Node& node, const Selection& selection, Result& result);
  void compute_lookup(const Node& node, const Selection& selection, ColumnBuffer& out);
  void compute_choice(const Node& node, const Selection& selection, ColumnBuffer& out);
  void compute_connective(const Node& node, const Selection& selection, ColumnBuffer& out);
  void compute_call(const Node& node, const Selection& selection, Result& result);

  std::span<const Node> nodes_;
  const Tables& tables_;
  std::vector<Result> results_;
  std::vector<Column> listed_;
  std::vector<Column> key_columns_;
  std::optional<KeyBatch> keys_;
  Columns frame_;
  /// The numbers of the frame's selection, and of the branches within it that are being computed, up to `depth_`.
  std::vector<std::uint64_t> selections_{0};
  std::size_t depth_ = 0;
  std::uint64_t last_selection_ = 0;
  Selection selection_{};
};

}  // namespace weir
