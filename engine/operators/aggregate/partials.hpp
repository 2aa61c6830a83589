#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "expr/evaluator.hpp"
#include "operators/aggregate/folds.hpp"
#include "operators/aggregate/recent_totals.hpp"
#include "operators/messages.hpp"
#include "state/key_map.hpp"

namespace weir {

/// One shard's partial aggregates of one output, until they are sent to the merger.
class Partials {
 public:
  using RowWindows = std::array<Range, batch_rows>;

  Partials(const Plan& plan, std::size_t output, Account& account);

  /// Folds in the evaluator's selected rows, or takes them back if `sign` is -1.
  void add(Evaluator& evaluator, const RowWindows& windows, int sign);

  [[nodiscard]] std::size_t size() const noexcept { return totals_.size() + values_.size(); }
  /// Moves some partials into a record.
  void send_some(Bytes& out, Work& budget);

 private:
  void drop_outranked(Evaluator& evaluator, const RowWindows& windows);
  void find_totals(Evaluator& evaluator, const RowWindows& windows, int sign);
  void look_totals_up(Columns groups, const Selection& selection, const RowWindows& windows);
  void fold_totals(std::size_t index, const Column& arguments, const Selection& selection, int sign);
  void fold_values(std::size_t index, const Column& arguments, const Selection& selection, int sign);
  void count_value(std::string_view totals_key, std::size_t index, const Value& value, std::int64_t count);
  /// `fold_totals` for a column with wide decimals.
  void fold_wide(std::size_t index, const Column& arguments, const Selection& selection, int sign);

  const OutputPlan& output_;
  std::uint32_t output_index_;
  Folds folds_;
  KeyMap totals_;
  KeyMap values_;

  /// For a `select` with `top`: what it ranks by, and the best ranks so far in each range of windows.
  std::optional<NodeId> ranked_;
  std::optional<Ranker> ranker_;
  std::pmr::map<std::pair<std::int64_t, std::int64_t>, std::pmr::set<std::uint64_t>> best_;

  ColumnBuffer spans_{{Type::integer}};
  ColumnBuffer lasts_{{Type::integer}};
  std::vector<Column> key_columns_;
  KeyBatch keys_;
  /// Null where `fold_values` needs every row's key, or a group is several values.
  std::unique_ptr<RecentTotals> recent_;
  /// Batches to go without it, after one in which it mostly missed.
  unsigned recent_rests_ = 0;
  /// By row of the frame.
  std::array<Total*, batch_rows> row_totals_{};
  Bytes value_key_;
};

}  // namespace weir
