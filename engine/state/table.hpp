#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <weir/value.hpp>

#include "state/key_map.hpp"
#include "state/pool.hpp"
#include "state/table_cache.hpp"

namespace weir {

/// The packed rows of a `[[table]]` by key: the latest, or every version if it is timed.
/// Any number of threads may look up while none changes it, unless it is a cache.
class Table {
 public:
  Table(Account& account, bool timed)
      : account_(account), timed_(timed), keys_(account, timed ? sizeof(Versions*) : 0) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table();

  /// No row below `horizon` will be looked up any more, so this key's versions from before that are dropped.
  void upsert(std::string_view key, std::uint64_t hash, std::string_view row, std::int64_t time, std::int64_t horizon);
  void erase(std::string_view key, std::uint64_t hash);
  // In a timed table, these two leave the versions before `time`.
  void erase_from(std::string_view key, std::uint64_t hash, std::int64_t time, std::int64_t horizon);
  void erase_all_from(std::int64_t time, std::int64_t horizon);

  /// From now on, it finds what is put into this cache.
  TableCache& make_cache(std::size_t most_keys) {
    cache_ = std::make_unique<TableCache>(account_, most_keys);
    return *cache_;
  }

  /// The packed row as a string, or null. `item` is what `keys()` has for the key.
  [[nodiscard]] Value row_of(KeyMap::Item* item, std::string_view key, std::int64_t time) const noexcept {
    if (cache_) return cache_->row_of(item, key);
    if (item == nullptr) return {};
    return timed_ ? version_at(*item->payload<Versions*>(), time) : Value(item->tail());
  }

  [[nodiscard]] bool is_timed() const noexcept { return timed_; }
  [[nodiscard]] const KeyMap& keys() const noexcept { return cache_ ? cache_->keys() : keys_; }

 private:
  /// Each row is followed by its cells' padding. An empty string says that the key has no row from then on.
  using Versions = std::pmr::map<std::int64_t, std::pmr::string>;

  [[nodiscard]] static Value version_at(const Versions& versions, std::int64_t time) noexcept;
  void add_version(KeyMap::Item& item, std::optional<std::string_view> row, std::int64_t time, std::int64_t horizon);
  void erase(KeyMap::Item* item) noexcept;

  Account& account_;
  bool timed_;
  KeyMap keys_;
  /// The times of `erase_all_from`, which also end the versions that come out of order.
  std::pmr::set<std::int64_t> truncations_{&account_};
  std::unique_ptr<TableCache> cache_;
};

/// As in `Plan::tables`.
using Tables = std::deque<Table>;

}  // namespace weir
