#include "state/pool.hpp"

#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "support/catch.hpp"

namespace weir {

TEST_CASE("pieces of every size keep their bytes and are counted") {
  Ledger ledger;
  Pool pool(ledger);
  Account account(pool);
  std::mt19937 random(1);
  std::vector<std::pair<char*, std::size_t>> pieces;
  const auto free_one = [&] {
    std::swap(pieces[random() % pieces.size()], pieces.back());
    const auto [piece, size] = pieces.back();
    REQUIRE(std::string_view(piece, size) == std::string(size, static_cast<char>(size)));
    account.give(piece, size);
    pieces.pop_back();
  };
  for (int i = 0; i < 3000; ++i) {
    const std::size_t size = 1 + (random() % (std::size_t{2} << (random() % 15)));
    pieces.emplace_back(static_cast<char*>(std::memset(account.take(size), static_cast<char>(size), size)), size);
    if (random() % 3 == 0) free_one();
    REQUIRE(account.bytes() <= ledger.bytes().now());
  }
  while (!pieces.empty()) free_one();
  CHECK(account.bytes() == 0);
}

TEST_CASE("a burst's blocks go back once an era has not needed them, but the reserve stays") {
  const std::size_t reserve_bytes = GENERATE(0U, 64 * Ledger::block_bytes);
  const bool huge_pages = GENERATE(false, true);
  Ledger ledger(std::nullopt, reserve_bytes, huge_pages);
  Pool pool(ledger);
  std::vector<void*> pieces(500);
  for (void*& piece : pieces) piece = pool.allocate(Pool::whole_block);
  for (void* piece : pieces) pool.free(piece, Pool::whole_block);

  pool.reach_era(1);
  CHECK_FALSE(pool.has_surplus());
  pool.reach_era(2);
  Work budget = unlimited_work;
  pool.release_surplus(budget);
  CHECK(ledger.bytes().now() == std::max(reserve_bytes, Pool::piece_sizes.size() * Ledger::block_bytes));
  CHECK(ledger.bytes().peak() == 500 * Ledger::block_bytes);
}

TEST_CASE("the limit is never passed") {
  Ledger ledger(Ledger::block_bytes);
  Pool pool(ledger);
  void* piece = pool.allocate(16);
  CHECK_THROWS_AS(pool.allocate(32), MemoryLimitReached);
  CHECK_THROWS_AS(pool.allocate(100'000), MemoryLimitReached);
  CHECK(ledger.bytes().peak() == Ledger::block_bytes);
  pool.free(piece, 16);
}

}  // namespace weir
