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
#include "operators/context.hpp"
#include "operators/operator.hpp"
#include "state/key_map.hpp"
#include "state/sizes.hpp"

namespace weir {

/// Folds one shard's rows into partial aggregates, and sends each to the shard of its group when a window closes or
/// they have become many.
class PartialAggregate final : public Operator {
 public:
  PartialAggregate(const GroupingPlan& plan, const OperatorContext& context);

  [[nodiscard]] bool is_ready() const override { return size() <= sizes::many_partials; }
  void push(const Batch& batch) override;
  void advance(const Watermark& watermark) override;
  bool work(Work& budget) override;
  void report(HeldState& state) const override { state.aggregate_bytes += account_.bytes(); }

 private:
  [[nodiscard]] std::size_t size() const noexcept { return totals_.size() + values_.size(); }
  [[nodiscard]] Range windows_of(std::size_t row) const noexcept {
    return windows_ != nullptr ? windows_[row] : window_;
  }
  void drop_outranked();
  void find_totals(int sign);
  void look_totals_up(Columns groups, const Selection& selection);
  void fold_totals(std::size_t index, const Column& arguments, const Selection& selection, int sign);
  void fold_values(std::size_t index, const Column& arguments, const Selection& selection, int sign);
  void count_value(std::string_view totals_key, std::size_t index, const Value& value, std::int64_t count);
  /// `fold_totals` for a column with wide decimals.
  void fold_wide(std::size_t index, const Column& arguments, const Selection& selection, int sign);

  /// Moves some partials into `records_`.
  void take_some(Work& budget);

  const GroupingPlan& plan_;
  const Timeline& timeline_;
  Account account_;
  Evaluator evaluator_;
  Folds folds_;
  KeyMap totals_;
  KeyMap values_;

  /// For a `select` with `top`: the best ranks so far in each range of windows.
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
  // Of the batch in hand.
  Range window_;
  const Range* windows_ = nullptr;

  /// It follows the partials.
  std::optional<Watermark> watermark_;
  bool is_sending_ = false;
  /// By shard: partials of one kind. Those from `next_record_` on are still to be sent.
  std::vector<Bytes> records_;
  RecordKind kind_ = RecordKind::totals;
  std::size_t next_record_;
};

}  // namespace weir
