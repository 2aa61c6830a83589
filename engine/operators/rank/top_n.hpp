#pragma once

#include <cstdint>
#include <map>
#include <memory_resource>
#include <optional>
#include <string>

#include "operators/aggregate/group_table.hpp"
#include "operators/context.hpp"
#include "operators/operator.hpp"
#include "plan/physical/physical_plan.hpp"
#include "vector/packing.hpp"

namespace weir {

/// Keeps the best n rows of each window with their ties, and passes them on when the window closes. Null ranks last.
/// It takes columns, or what a `Repartition` has made of them.
class TopN final : public Operator {
 public:
  TopN(const TopNPlan& plan, const OperatorContext& context);

  [[nodiscard]] bool is_ready() const override { return !watermark_; }
  void push(const Batch& batch) override;
  void advance(const Watermark& watermark) override { watermark_ = watermark; }
  bool work(Work& budget) override;
  void report(HeldState& state) const override { state.aggregate_bytes += account_.bytes(); }

 private:
  /// Packed rows of one rank, and how many they count for.
  struct Ties {
    using allocator_type = std::pmr::polymorphic_allocator<>;
    explicit Ties(const allocator_type& allocator) : cells(allocator) {}

    std::int64_t count = 0;
    std::pmr::string cells;
  };

  struct Ranking {
    Ranking(BestFirst order, Account& account) : best(order, &account), nulls(&account) {}

    /// Just enough ranks to make n rows.
    std::pmr::map<std::pmr::string, Ties, BestFirst> best;
    std::int64_t count = 0;
    /// Only while the others are fewer than n.
    Ties nulls;
  };

  void rank(Columns columns, RowNumbers rows, std::int64_t window);
  /// Returns false if the window has no more.
  bool emit_some(std::int64_t window, Ranking& ranking);

  const TopNPlan& plan_;
  Account account_;
  Evaluator evaluator_;
  Ranker ranker_;
  BestFirst order_;
  std::pmr::map<std::int64_t, Ranking> windows_;
  PackedRows packed_;
  ColumnSet frame_;
  std::optional<Watermark> watermark_;
  /// The ties that are being passed on, and how far.
  Bytes emitted_;
  std::size_t emitted_bytes_ = 0;
};

}  // namespace weir
