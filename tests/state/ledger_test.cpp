#include "state/ledger.hpp"

#include <algorithm>
#include <thread>
#include <vector>

#include "support/catch.hpp"

namespace weir {

TEST_CASE("threads that cut blocks side by side get each block once", "[threads]") {
  constexpr std::size_t each = 400;
  Ledger ledger(std::nullopt, 0, true);
  std::vector<void*> blocks(4 * each);
  {
    std::vector<std::jthread> threads;
    for (std::size_t first = 0; first < blocks.size(); first += each) {
      threads.emplace_back([&, first] {
        for (std::size_t i = first; i < first + each; ++i) blocks[i] = ledger.take_block();
      });
    }
  }
  std::ranges::sort(blocks);
  CHECK(std::ranges::adjacent_find(blocks) == blocks.end());
  CHECK(ledger.bytes().now() == blocks.size() * Ledger::block_bytes);
  for (void* block : blocks) ledger.give_block(block, false);
  CHECK(ledger.bytes().now() == 0);
}

}  // namespace weir
