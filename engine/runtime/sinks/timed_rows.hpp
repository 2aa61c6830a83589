#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "state/pool.hpp"
#include "types/bytes.hpp"
#include "types/numbers.hpp"

namespace weir {

/// Merges one output's encoded rows, which each shard sends in the order of a time. It copies those that come early:
/// to leave them in their outbox could stop the very shard that another output is waiting for.
class TimedRows {
 public:
  TimedRows(std::size_t shards, Account& account) : reached_(shards, lowest_int), early_(&account) {}

  // `write` takes bytes, and the number of their rows.
  template <typename Write>
  void add(std::size_t shard, std::int64_t time, std::string_view bytes, std::size_t rows, Write write) {
    if (reach(shard, time, write) >= time) return write(bytes, rows);
    std::pmr::string& copy = early_.emplace(std::pair(time, rows), bytes)->second;
    copy.append(Bytes::padding, '\0');
  }

  /// The shard has no more rows before this time. Returns the time that all have reached.
  template <typename Write>
  std::int64_t reach(std::size_t shard, std::int64_t time, Write write) {
    reached_[shard] = time;
    const std::int64_t all = std::ranges::min(reached_);
    for (; !early_.empty() && early_.begin()->first.first <= all; early_.erase(early_.begin())) {
      const auto& [key, bytes] = *early_.begin();
      write(std::string_view(bytes).substr(0, bytes.size() - Bytes::padding), key.second);
    }
    return all;
  }

 private:
  struct ByTime {
    bool operator()(const auto& left, const auto& right) const noexcept { return left.first < right.first; }
  };

  std::vector<std::int64_t> reached_;
  std::pmr::multimap<std::pair<std::int64_t, std::size_t>, std::pmr::string, ByTime> early_;
};

}  // namespace weir
