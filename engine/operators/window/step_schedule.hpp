#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "operators/operator.hpp"

namespace weir {

/// Cuts the windows that close, and those that late rows change, into steps. It goes by the watermarks alone, so every
/// shard and every join takes the same steps.
class StepSchedule {
 public:
  StepSchedule(const Timeline& timeline, std::int64_t windows_in_step, bool has_grace);

  /// All steps of the last one have been taken. Where it may, it puts windows off until they fill a step.
  void advance(const Watermark& watermark);
  /// Corrections come first.
  [[nodiscard]] std::optional<Step> next();
  /// What holds once the steps have been taken. It closes the windows that only corrections have rows for.
  [[nodiscard]] Watermark reached() const noexcept { return {frontier_, only_corrected_}; }
  /// Whether the last watermark has been put off as a whole.
  [[nodiscard]] bool has_deferred() const noexcept { return has_deferred_; }

  /// Starts anew from there.
  void restart(const Frontier& frontier) noexcept;

 private:
  void add(WindowRun run);

  const Timeline& timeline_;
  std::int64_t windows_in_step_;
  bool has_grace_;
  Frontier frontier_;
  bool has_deferred_ = false;
  std::int64_t oldest_row_ = end_of_time;
  /// Those from `first_waiting_` on have closed and have had no step.
  std::vector<WindowRun> waiting_;
  std::size_t first_waiting_ = 0;
  std::vector<WindowRun> only_corrected_;
  Range to_correct_{1, 0};
};

}  // namespace weir
