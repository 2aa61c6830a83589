// Memory for a sliding window. An item is one row stored, and the oldest one freed.

#include <benchmark/benchmark.h>

#include <array>
#include <cstdlib>
#include <utility>
#include <vector>

#include "state/pane_store.hpp"
#include "state/pool.hpp"

#ifdef __GLIBC__
// glibc's own allocator stays within reach under these names when jemalloc has replaced it.
extern "C" void* __libc_malloc(std::size_t size_bytes);
extern "C" void __libc_free(void* piece);
#endif

namespace weir {
namespace {

constexpr unsigned pane_shift = 14;
constexpr std::int64_t pane_rows = 1 << pane_shift;
constexpr std::int64_t held_rows = 32 * pane_rows;
/// A pruned order.
constexpr std::size_t stored_cell_bytes = 14;
constexpr std::array<char, wide_copy_bytes> stored_cells{};

struct Memory {
  Ledger ledger;
  Pool pool{ledger};
  Account account{pool};
};

class Panes {
 public:
  void keep(std::int64_t time) {
    benchmark::DoNotOptimize(store_.append(time, {stored_cells.data(), stored_cell_bytes}));
  }
  void drop_pane(std::int64_t first) {
    Work budget = unlimited_work;
    store_.drop_before(first + pane_rows, budget);
  }

 private:
  Memory memory_;
  PaneStore store_{memory_.account, {.width = pane_rows}};
};

/// A piece for each row, which holds its time and its cells.
template <typename Allocator>
class Pieces {
 public:
  Pieces() = default;
  Pieces(const Pieces&) = delete;
  Pieces& operator=(const Pieces&) = delete;
  ~Pieces() {
    for (std::int64_t first = 0; first < slots; first += pane_rows) drop_pane(first);
  }

  void keep(std::int64_t time) {
    auto* piece = static_cast<char*>(pieces_[time % slots] = allocator_.take(row_bytes));
    std::memcpy(store(piece, time), stored_cells.data(), stored_cell_bytes);
  }
  void drop_pane(std::int64_t first) {
    for (std::int64_t time = first; time < first + pane_rows; ++time) {
      if (void* piece = std::exchange(pieces_[time % slots], nullptr)) allocator_.give(piece, row_bytes);
    }
  }

 private:
  static constexpr std::int64_t slots = held_rows + pane_rows;
  static constexpr std::size_t row_bytes = sizeof(std::int64_t) + stored_cell_bytes;

  Allocator allocator_;
  std::vector<void*> pieces_{slots};
};

struct WeirPool : Memory {
  void* take(std::size_t size_bytes) { return account.take(size_bytes); }
  void give(void* piece, std::size_t size_bytes) { account.give(piece, size_bytes); }
};

template <auto Take, auto Give>
struct Malloc {
  static void* take(std::size_t size_bytes) { return Take(size_bytes); }
  static void give(void* piece, std::size_t /*size_bytes*/) { Give(piece); }
};

template <typename Rows>
void hold_rows(benchmark::State& state) {
  Rows rows;
  std::int64_t now = 0;
  for (; now < held_rows; ++now) rows.keep(now);
  for ([[maybe_unused]] auto iteration : state) {
    for (const std::int64_t end = now + pane_rows; now < end; ++now) rows.keep(now);
    rows.drop_pane(now - pane_rows - held_rows);
  }
  state.SetItemsProcessed(now - held_rows);
}

BENCHMARK(hold_rows<Panes>)->Name("Memory, store + free a row/weir's pane slabs");
BENCHMARK(hold_rows<Pieces<WeirPool>>)->Name("Memory, store + free a row/weir's pool, row by row");
#ifdef WEIR_HAS_JEMALLOC
BENCHMARK(hold_rows<Pieces<Malloc<std::malloc, std::free>>>)->Name("Memory, store + free a row/jemalloc");
#endif
#ifdef __GLIBC__
BENCHMARK(hold_rows<Pieces<Malloc<__libc_malloc, __libc_free>>>)->Name("Memory, store + free a row/glibc malloc");
#endif

}  // namespace
}  // namespace weir
