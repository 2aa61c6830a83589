#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>

#include "api/assemble.hpp"
#include "random/dice.hpp"

namespace weir::reference {

/// An engine with no threads, whose workers take their steps in a seeded order.
class Stepped {
 public:
  Stepped(const PipelineSpec& spec, Options options, Dice& dice)
      : runtime(assemble(Pipeline(spec), std::move(options), Threads::manual)),
        dice_(dice),
        // Long turns starve the other workers, as a descheduled thread would.
        longest_turn_(has_many_workers() ? dice.pick({1, 2}) : dice.pick({1, 4, 50})),
        most_work_(has_many_workers() ? dice.pick({200, 5000}) : dice.pick({1, 20, 5000})) {}

  /// Nearly all their steps find nothing to do, so they take few and long ones.
  [[nodiscard]] bool has_many_workers() const { return runtime->workers() > 4; }

  void step() {
    constexpr std::size_t most_steps = 20'000'000;
    const std::size_t worker = dice_.below(runtime->workers());
    for (std::size_t i = dice_.below(longest_turn_) + 1; i > 0 && !runtime->ended(); --i, ++steps_) {
      runtime->step(worker, static_cast<Work>(dice_.below(most_work_) + 1));
    }
    runtime->rethrow();
    if (steps_ < most_steps) return;
    // A large input in chunks of one byte takes more steps than that.
    if (std::exchange(rows_before_, rows_read()) == rows_read())
      throw std::runtime_error("the workers make no progress");
    steps_ = 0;
  }

  Stats run_to_end() {
    while (!runtime->ended()) step();
    return runtime->stats();
  }

  [[nodiscard]] std::uint64_t rows_read() const {
    std::uint64_t rows = 0;
    for (std::size_t stream = 0; stream < runtime->stages().plan.streams.size(); ++stream) {
      rows += runtime->stages().intake.gate().counts(false, stream).accepted.get();
    }
    return rows;
  }

  std::unique_ptr<Runtime> runtime;

 private:
  Dice& dice_;
  std::size_t longest_turn_;
  std::size_t most_work_;
  std::size_t steps_ = 0;
  std::uint64_t rows_before_ = 0;
};

}  // namespace weir::reference
