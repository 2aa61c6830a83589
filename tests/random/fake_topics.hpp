#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "random/dice.hpp"
#include "random/scenario.hpp"
#include "runtime/driver.hpp"

// A broker and a consumer group in memory, with no threads, so that a seed decides when a rebalance strikes.

namespace weir::reference {

struct FakeBroker {
  struct Log {
    std::vector<Value> values;
    std::optional<ReplayPoint> committed;
  };

  /// Each producer of a source is a partition.
  explicit FakeBroker(const Scenario& scenario);

  /// By place in the pipeline file, then by partition.
  std::vector<std::vector<Log>> topics;
};

/// One process's view of the group.
class FakeMember final : public Driver {
 public:
  FakeMember(FakeBroker& broker, Dice& dice) : broker_(broker), dice_(dice) {}

  [[nodiscard]] std::string_view scheme() const noexcept override { return "kafka"; }
  [[nodiscard]] Topics open_topics(const Plan& plan, const EngineContext& context) const override;

  struct State {
    /// By partition number.
    std::vector<bool> owns;
    Membership::Change change = Membership::Change::none;
    bool has_released = false;
  };
  mutable State state;

 private:
  FakeBroker& broker_;
  Dice& dice_;
};

}  // namespace weir::reference
