#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "state/key_map.hpp"
#include "state/pool.hpp"

namespace weir {

/// A store's latest answers, misses included. Finding one changes it, so one thread at a time may use it.
///
/// When it is full, the oldest answer that has not been found since its last chance goes. One that a waiting row may
/// need is put aside instead, where it can still be found, so that every row gets through however small the cache is.
class TableCache {
 public:
  /// Answers from these times or earlier are of no use, or are to be asked for again.
  struct Ages {
    TimePoint expired = TimePoint::min();
    TimePoint expired_miss = TimePoint::min();
    TimePoint stale = TimePoint::min();
  };

  /// What `find` has met since `begin`.
  struct Findings {
    std::uint64_t hits = 0;
    bool has_unknown = false;
    /// The keys of stale answers, each told once. Good until the next `put` or `release`.
    std::vector<std::string_view> stale_keys;
  };

  struct Stamp {
    TimePoint time;
    /// Counts the answers of all stores.
    std::uint64_t number = 0;
  };

  TableCache(Account& account, std::size_t most_keys);

  /// Before each batch of keys. Its rows have waited for the answers from number `first_awaited` on.
  void begin(const Ages& ages, std::uint64_t first_awaited) noexcept;
  /// The packed row as a string. Null for a miss, and where there is no answer to use.
  [[nodiscard]] Value row_of(KeyMap::Item* item, std::string_view key) noexcept {
    if (item != nullptr) {
      const Note& note = item->payload<Note>();
      if (note.was_found && !note.is_miss && note.time > fresh_after_) [[likely]] {
        ++findings_.hits;
        return item->tail();
      }
    }
    return find_slowly(item != nullptr ? item : aside_.find(key));
  }
  [[nodiscard]] const Findings& findings() const noexcept { return findings_; }
  /// Whether there is an answer to use, be it a miss.
  [[nodiscard]] bool knows(std::string_view key, std::uint64_t hash) const noexcept;

  /// Takes a row, or a miss. Answers from number `first_needed` on stay to be found.
  void put(std::string_view key, std::uint64_t hash, std::optional<std::string_view> row, Stamp stamp,
           std::uint64_t first_needed);
  /// Frees what was put aside and is no longer needed.
  void release(std::uint64_t first_needed) noexcept;

  [[nodiscard]] const KeyMap& keys() const noexcept { return answers_; }

 private:
  /// Two words, so that a short row lies in the lines that a lookup has prefetched.
  struct Note {
    TimePoint time;
    std::uint64_t number : 56;
    bool is_miss : 1;
    bool was_found : 1;
    bool was_told_stale : 1;
  };

  [[nodiscard]] bool is_usable(KeyMap::Item* item) const noexcept;
  Value find_slowly(KeyMap::Item* item) noexcept;
  void evict_one(std::uint64_t first_needed);

  std::size_t most_keys_;
  KeyMap answers_;
  KeyMap aside_;
  Ages ages_;
  TimePoint fresh_after_ = TimePoint::min();
  std::uint64_t first_awaited_ = 0;
  Findings findings_;
};

}  // namespace weir
