#pragma once

#include <memory>
#include <optional>
#include <span>

#include "operators/aggregate/folds.hpp"
#include "operators/aggregate/group_writer.hpp"
#include "operators/context.hpp"
#include "operators/operator.hpp"

namespace weir {

/// Merges all shards' partial aggregates of the groups that are this shard's, and writes them as their windows close.
/// Each call that takes a budget returns whether it is done.
class FinalAggregate : public Operator {
 public:
  [[nodiscard]] static std::unique_ptr<FinalAggregate> make(const GroupingPlan& plan, const OperatorContext& context);

  [[nodiscard]] bool is_ready() const final { return !watermark_; }
  /// A `totals` or `values` record.
  void push(const Batch& batch) final;
  void advance(const Watermark& watermark) final;
  bool work(Work& budget) final;
  void add_output(Operator& output) final;
  void report(HeldState& state) const final { state.aggregate_bytes += account_.bytes(); }

 protected:
  static constexpr std::size_t partials_at_once = 48;

  FinalAggregate(const GroupingPlan& plan, const OperatorContext& context);

  /// They are few enough that what is prefetched for all of them stays in the cache.
  virtual void add_partials(RecordKind kind, std::span<const Partial* const> partials) = 0;
  /// All its partials have been added.
  virtual bool write(const Window& window, Work& budget) = 0;
  /// In a dataflow: the next window to write, unless it is open. `highest_int` if none has rows.
  [[nodiscard]] virtual std::int64_t first_with_rows() const { return highest_int; }
  /// At the end of a turn whose windows are written: writes corrections and frees what is over.
  virtual bool settle(const Frontier& frontier, Work& budget) = 0;

  const GroupingPlan& plan_;
  const Timeline timeline_;
  Account account_;
  Folds folds_;
  GroupWriter writer_;
  /// In a dataflow: the windows before this one have been written.
  std::int64_t first_unwritten_ = lowest_int;

 private:
  bool write_windows(Work& budget);
  bool write_own_windows(Work& budget);

  std::optional<Watermark> watermark_;
  /// Its windows that are still to be written.
  WindowCursor closing_;
  /// In a dataflow: the one that is being written.
  std::optional<std::int64_t> writing_;
};

/// For no window: one table, whose changes are written at the end of each turn.
[[nodiscard]] std::unique_ptr<FinalAggregate> make_running_aggregate(const GroupingPlan& plan,
                                                                     const OperatorContext& context);
/// For overlapping windows: one table, which partials enter and leave.
[[nodiscard]] std::unique_ptr<FinalAggregate> make_sliding_aggregate(const GroupingPlan& plan,
                                                                     const OperatorContext& context);
/// Otherwise, and with grace: a table for each window.
[[nodiscard]] std::unique_ptr<FinalAggregate> make_window_aggregate(const GroupingPlan& plan,
                                                                    const OperatorContext& context);

}  // namespace weir
