#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "operators/context.hpp"
#include "operators/operator.hpp"
#include "plan/physical/physical_plan.hpp"

namespace weir {

/// Turns each row's mask into ranges of windows. Of a correction, it takes back what no longer holds, and then adds
/// what is new.
class SplitWindows final : public Operator {
 public:
  SplitWindows(const SplitWindowsPlan& plan, const OperatorContext& context);

  [[nodiscard]] bool is_ready() const override { return !is_pending() && outputs_are_ready(); }
  void push(const Batch& batch) override;
  bool work(Work& budget) override;

 private:
  [[nodiscard]] bool is_pending() const noexcept { return left_.size > 0 || batch_.sign < 0; }
  void start_pass(int sign);
  void emit_some();
  void emit_runs();
  void emit_first_window();
  void emit_window(Batch& batch, const Window& window);

  const SplitWindowsPlan& plan_;
  const Timeline& timeline_;
  /// Its sign is that of the pass.
  Batch batch_;
  /// The rows that still have bits, and those bits.
  Selection left_;
  std::array<std::uint64_t, batch_rows> bits_;

  Selection rows_;
  std::array<Range, batch_rows> windows_;
  std::array<std::array<std::int64_t, batch_rows>, 2> bounds_;
  std::vector<Column> columns_;
};

}  // namespace weir
