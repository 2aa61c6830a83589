#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "state/directory.hpp"
#include "state/key.hpp"
#include "state/pool.hpp"
#include "state/prefetch.hpp"
#include "state/work.hpp"

namespace weir {

/// An open-addressing map from keys to plain bytes, for groups, tables and dedup keys. Items stay in place and keep
/// the order in which they came. One thread at a time may change it.
class KeyMap {
 public:
  /// Followed in memory by its payload, its key and its tail.
  struct Item {
    Item* older;
    Item* newer;
    std::uint32_t hash;
    std::uint32_t key_size;
    std::uint32_t payload_size;
    std::uint32_t tail_size;

    /// Zero at first. Aligned to 16 bytes.
    template <typename Payload>
    [[nodiscard]] Payload& payload() noexcept {
      return *reinterpret_cast<Payload*>(this + 1);
    }
    [[nodiscard]] static const Item& of_payload(const void* payload) noexcept {
      return static_cast<const Item*>(payload)[-1];
    }
    [[nodiscard]] std::string_view key() const noexcept {
      return {reinterpret_cast<const char*>(this + 1) + payload_size, key_size};
    }
    [[nodiscard]] bool has_key(std::string_view wanted) const noexcept {
      return key_size == wanted.size() && starts_with_key(key().data(), wanted);
    }
    /// Further cells that are no part of the key.
    [[nodiscard]] std::string_view tail() const noexcept { return {key().data() + key_size, tail_size}; }
  };

  KeyMap(Account& account, std::size_t payload_bytes)
      : account_(account), payload_size_(static_cast<std::uint32_t>(payload_bytes)), directory_(account) {}
  KeyMap(const KeyMap&) = delete;
  KeyMap& operator=(const KeyMap&) = delete;
  ~KeyMap() { clear(); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] Item* oldest() const noexcept { return oldest_; }
  [[nodiscard]] Item* newest() const noexcept { return newest_; }

  [[nodiscard]] Item* find(std::string_view key, std::uint64_t hash) const noexcept {
    if (size_ == 0) return nullptr;
    const auto low = static_cast<std::uint32_t>(hash);
    Segment& segment = directory_.find(low);
    for (std::uint32_t at = home(low);; at = after(at)) {
      const Slot& slot = segment.slots()[at];
      Item* item = slot.item;
      if (item == nullptr) return nullptr;
      if (slot.hash == low && item->has_key(key)) return item;
    }
  }
  [[nodiscard]] Item* find(std::string_view key) const noexcept { return find(key, hash_key(key)); }

  /// Most often the item that `find` will return. It has no branch on how far that is from its home.
  [[nodiscard]] Item* guess(std::uint64_t hash) const noexcept {
    constexpr std::uint32_t reach = 4;
    if (size_ == 0) return nullptr;
    const auto low = static_cast<std::uint32_t>(hash);
    const Slot* slots = directory_.find(low).slots() + std::min(home(low), capacity_ - reach);
    unsigned alike = 1U << (reach - 1);
    for (unsigned at = 0; at + 1 < reach; ++at) alike |= (slots[at].hash == low ? 1U : 0U) << at;
    const Slot& slot = slots[std::countr_zero(alike)];
    Item* item = slot.item;
    return slot.hash == low ? item : nullptr;
  }
  [[nodiscard]] Item* find(std::string_view key, std::uint64_t hash, Item* guess) const noexcept {
    return guess != nullptr && guess->has_key(key) ? guess : find(key, hash);
  }

  /// The key is not in the map.
  Item* insert(std::string_view key, std::uint64_t hash, std::string_view tail = {});
  Item* find_or_insert(std::string_view key, std::uint64_t hash) {
    Item* item = find(key, hash);
    return item != nullptr ? item : insert(key, hash);
  }
  Item* find_or_insert(std::string_view key) { return find_or_insert(key, hash_key(key)); }

  /// An item that is in no map, to be given to `adopt` or `free`.
  [[nodiscard]] Item* make(std::string_view key, std::uint64_t hash, std::string_view tail = {});
  /// Its key is not in the map.
  void adopt(Item* item);
  void free(Item* item) noexcept;

  void erase(Item* item) noexcept;
  void make_newest(Item* item) noexcept;
  /// Returns whether it is empty. Until then, no key can be looked up, inserted or erased.
  bool clear(Work& budget) noexcept;
  void clear() noexcept;

  // A lookup misses the cache twice. A batch calls these in turn, some keys ahead.
  void prefetch_slot(std::uint64_t hash) const noexcept { prefetch(home_slot(hash)); }
  /// Returns its `guess`.
  Item* prefetch_item(std::uint64_t hash) const noexcept {
    Item* item = guess(hash);
    prefetch_content(item);
    return item;
  }
  /// Up to the first bytes of the key, which lies behind the payload. It may be null.
  void prefetch_content(const Item* item) const noexcept {
    const auto start = reinterpret_cast<std::uintptr_t>(item);
    const std::uintptr_t last = start + sizeof(Item) + payload_size_ + sizeof(WordPair) - 1;
    for (std::uintptr_t at = start; at < last; at += cache_line) prefetch(reinterpret_cast<const void*>(at));
    prefetch(reinterpret_cast<const void*>(last));
  }
  /// For a pass from old to new: items that came one after another mostly lie so too.
  static void prefetch_newer(const Item* item) noexcept {
    constexpr std::size_t ahead_bytes = 32 * cache_line;
    prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(item) + ahead_bytes));
    prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(item) + ahead_bytes + cache_line));
  }

  /// Whether prefetching pays.
  [[nodiscard]] bool is_large() const noexcept { return directory_.segments() > 2; }

 private:
  struct [[gnu::packed, gnu::aligned(4)]] Slot {
    Item* item;
    std::uint32_t hash;
  };

  static constexpr unsigned position_bits = 12;

  struct Segment {
    SegmentRange range;
    std::uint32_t capacity;
    std::uint32_t size;

    [[nodiscard]] Slot* slots() noexcept { return reinterpret_cast<Slot*>(this + 1); }
    [[nodiscard]] std::size_t bytes() const noexcept { return sizeof(Segment) + (capacity * sizeof(Slot)); }
  };

  [[nodiscard]] std::uint32_t home(std::uint32_t hash) const noexcept {
    return ((hash & ((1U << position_bits) - 1)) * capacity_) >> position_bits;
  }
  [[nodiscard]] std::uint32_t after(std::uint32_t at) const noexcept { return at + 1 == capacity_ ? 0 : at + 1; }
  [[nodiscard]] const Slot* home_slot(std::uint64_t hash) const noexcept {
    Segment& segment = directory_.find(static_cast<std::uint32_t>(hash));
    return segment.slots() + home(static_cast<std::uint32_t>(hash));
  }
  Segment& new_segment(std::size_t size_bytes);
  void make_room(std::uint32_t hash);
  void grow(Segment& segment);
  void merge_with_sibling(Segment& segment) noexcept;
  void move_out_of(Segment& segment) noexcept;
  void place(Slot slot) noexcept;
  void link(Item* item) noexcept;
  void unlink(Item* item) noexcept;

  Account& account_;
  std::uint32_t payload_size_;
  /// Of every segment in the directory. Their headers compete for the same few cache lines, so a search reads none.
  std::uint32_t capacity_ = 0;
  Directory<Segment, position_bits> directory_;
  std::size_t size_ = 0;
  Item* oldest_ = nullptr;
  Item* newest_ = nullptr;
};

}  // namespace weir
