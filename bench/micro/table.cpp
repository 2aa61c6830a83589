// A join table in a sliding window. An item is one key inserted, one found and one expired. All tables get the same
// hash function and keep their keys outside, and those that can prefetch do.

#include <absl/container/flat_hash_map.h>
#include <benchmark/benchmark.h>

#include <string>
#include <unordered_map>

#include "state/join_index.hpp"
#include "state/key.hpp"
#include "state/prefetch.hpp"

namespace weir {
namespace {

constexpr std::int64_t held_keys = 1 << 18;
constexpr std::int64_t batch = 32;

/// The row of a time, which holds only its key. Keys come round again after they have expired.
StoredRow row_at(std::int64_t time) {
  constexpr std::int64_t keys = 2 * held_keys;
  constexpr std::int64_t cell_bytes = 10;
  static Bytes cells = [] {
    Bytes all;
    for (std::int64_t key = 0; key < keys; ++key) append_cell(all, "O" + std::to_string(10'000'000 + key));
    return all;
  }();
  return {cells.data() + (time % keys * cell_bytes), time};
}

std::string_view key_at(std::int64_t time) { return leading_cells(row_at(time).cells, 1); }

class WeirTable {
 public:
  void prefetch(std::string_view key) const { weir::prefetch(&index_.home(hash(key))); }
  void insert_batch(std::int64_t first) {
    for (new_rows_.size = 0; new_rows_.size < batch; ++new_rows_.size) {
      const std::size_t row = new_rows_.size;
      const std::int64_t time = first + static_cast<std::int64_t>(row);
      new_rows_.rows[row] = row_at(time);
      new_rows_.homes[row] = &index_.home(new_rows_.hashes[row] = hash(key_at(time)));
    }
    index_.insert(new_rows_, 0);
  }
  [[nodiscard]] bool contains(std::string_view key) const {
    for (std::uint32_t at = index_.head(hash(key)); index_.live().holds(at); at = index_.at(at).previous) {
      if (starts_with_key(index_.at(at).row.cells, key)) return true;
    }
    return false;
  }
  void expire_batch(std::int64_t first) {
    Work budget = unlimited_work;
    const std::int64_t end = first + batch;
    index_.expire({&end, 1}, held_keys, budget);
  }

 private:
  static std::uint32_t hash(std::string_view key) { return static_cast<std::uint32_t>(hash_key(key)); }

  Ledger ledger_;
  Pool pool_{ledger_};
  Account account_{pool_};
  JoinIndex index_{account_};
  JoinIndex::Batch new_rows_;
};

struct KeyHash {
  std::size_t operator()(std::string_view key) const noexcept { return hash_key(key); }
};

template <typename Map>
class GeneralTable {
 public:
  void prefetch([[maybe_unused]] std::string_view key) const {
    if constexpr (requires { map_.prefetch(key); }) map_.prefetch(key);
  }
  void insert_batch(std::int64_t first) {
    for (std::int64_t time = first; time < first + batch; ++time) map_.emplace(key_at(time), time);
  }
  [[nodiscard]] bool contains(std::string_view key) const { return map_.contains(key); }
  void expire_batch(std::int64_t first) {
    for (std::int64_t time = first; time < first + batch; ++time) prefetch(key_at(time));
    for (std::int64_t time = first; time < first + batch; ++time) map_.erase(key_at(time));
  }

 private:
  Map map_;
};

using StandardTable = GeneralTable<std::unordered_map<std::string_view, std::int64_t, KeyHash>>;
using AbseilTable = GeneralTable<absl::flat_hash_map<std::string_view, std::int64_t, KeyHash>>;

template <typename Table>
void slide_window(benchmark::State& state) {
  Table table;
  std::int64_t now = 0;
  for (; now < held_keys; now += batch) table.insert_batch(now);
  std::int64_t found = 0;
  for ([[maybe_unused]] auto iteration : state) {
    for (std::int64_t time = now; time < now + batch; ++time) {
      table.prefetch(key_at(time));
      table.prefetch(key_at(time - (held_keys / 2)));
    }
    table.insert_batch(now);
    for (std::int64_t time = now; time < now + batch; ++time) {
      found += table.contains(key_at(time - (held_keys / 2))) ? 1 : 0;
    }
    table.expire_batch(now - held_keys);
    now += batch;
  }
  if (found != now - held_keys) state.SkipWithError("A key was not found.");
  state.SetItemsProcessed(found);
}

BENCHMARK(slide_window<WeirTable>)->Name("Table, insert + find + expire/weir's join index");
BENCHMARK(slide_window<AbseilTable>)->Name("Table, insert + find + expire/absl::flat_hash_map");
BENCHMARK(slide_window<StandardTable>)->Name("Table, insert + find + expire/std::unordered_map");

}  // namespace
}  // namespace weir
