#include <stdexcept>

#include "api/assemble.hpp"
#include "random/drive.hpp"

namespace weir::reference {

Stats step_workers(const PipelineSpec& spec, Options options, Dice& dice) {
  constexpr std::size_t most_steps = 20'000'000;
  const std::unique_ptr<Runtime> runtime = assemble(Pipeline(spec), std::move(options), Threads::manual);
  // Long turns starve the other workers, as a descheduled thread would.
  const std::size_t longest_turn = dice.pick({1, 4, 50});
  const std::size_t most_work = dice.pick({1, 20, 5000});
  for (std::size_t steps = 0; !runtime->ended();) {
    const std::size_t worker = dice.below(runtime->workers());
    for (std::size_t i = dice.below(longest_turn) + 1; i > 0 && !runtime->ended(); --i, ++steps) {
      runtime->step(worker, dice.below(most_work) + 1);
    }
    runtime->rethrow();
    if (steps > most_steps) throw std::runtime_error("the workers make no progress");
  }
  return runtime->stages().stats();
}

}  // namespace weir::reference
