#pragma once

#include <array>
#include <optional>
#include <vector>

#include "operators/context.hpp"
#include "operators/join/frame_codec.hpp"
#include "operators/partition/partitioning.hpp"
#include "plan/physical/physical_plan.hpp"

namespace weir {

/// Packs rows behind their key, for the shard of that key. A row's word is its mask if it comes from joining windows,
/// its earliest time if it is a match, and otherwise its window.
class Repartition final : public Partitioning {
 public:
  Repartition(const RepartitionPlan& plan, const OperatorContext& context);

  void push(const Batch& batch) override;

 private:
  [[nodiscard]] std::int64_t word_of(const Batch& batch, std::size_t row) const noexcept;

  const RepartitionPlan& plan_;
  Evaluator evaluator_;
  std::optional<FrameCodec> codec_;
  std::vector<Column> columns_;
  std::array<std::int64_t, batch_rows> words_;
};

}  // namespace weir
