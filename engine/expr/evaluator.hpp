#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "plan/plan.hpp"
#include "state/table.hpp"
#include "vector/batch.hpp"

namespace weir {

/// Evaluates a plan's nodes over one frame at a time, a column at a time. Not thread-safe.
///
/// Only the selected rows are computed, so a row that a condition has dropped can never overflow. The others' places in
/// a result hold anything. A result stays in place until the next `begin`.
class Evaluator {
 public:
  Evaluator(const Plan& plan, const Tables& tables);

  /// Starts on a frame with all its rows selected.
  void begin(Columns frame, std::size_t rows) noexcept {
    begin(frame);
    selection_.select_all(rows);
  }
  void begin(Columns frame, const Selection& selection) noexcept {
    begin(frame);
    selection_.size = selection.size;
    std::copy(selection.begin(), selection.end(), selection_.rows.begin());
  }

  /// It may be narrowed, never widened.
  [[nodiscard]] Selection& selection() noexcept { return selection_; }

  /// Throws `Error` for a result that does not fit.
  [[nodiscard]] const Value* evaluate(NodeId id) { return evaluate(id, selection_); }
  /// Good until the next call of this function.
  [[nodiscard]] Columns evaluate(std::span<const NodeId> ids) {
    for (std::size_t i = 0; i < ids.size(); ++i) listed_[i] = evaluate(ids[i]);
    return {listed_.data(), ids.size()};
  }

  /// Narrows the selection to the rows for which the condition, if there is one, is true.
  void keep(const std::optional<NodeId>& condition) {
    if (condition) selection_.keep_true(evaluate(*condition));
  }

 private:
  struct Memo {
    Value* values = nullptr;
    std::uint64_t frame = 0;
  };

  void begin(Columns frame) noexcept {
    frame_ = frame;
    ++frame_number_;
  }
  const Value* evaluate(NodeId id, const Selection& selection) {
    const Node& node = nodes_[id];
    if (node.op == Op::column) return frame_[node.index];
    Memo& memo = memos_[id];
    if (memo.frame < frame_number_) {
      compute(node, selection, memo.values);
      // A branch sees fewer rows than the next caller may need.
      if (&selection == &selection_) memo.frame = frame_number_;
    }
    return memo.values;
  }

  void compute(const Node& node, const Selection& selection, Value* out);
  void compute_lookup(const Node& node, const Selection& selection, Value* out);
  void compute_choice(const Node& node, const Selection& selection, Value* out);

  std::span<const Node> nodes_;
  const Tables& tables_;
  std::vector<Memo> memos_;
  std::vector<Column> results_;
  std::vector<const Value*> listed_;
  std::vector<const Value*> key_columns_;
  KeyBatch keys_;
  Columns frame_;
  std::uint64_t frame_number_ = 0;
  Selection selection_{};
};

}  // namespace weir
