#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <new>
#include <span>

#include "operators/aggregate/total.hpp"
#include "state/key.hpp"
#include "state/pool.hpp"
#include "state/prefetch.hpp"

namespace weir {

/// A view of the two words of a `Total` as a set of words, each with a mask that is not 0. One word lies in the `Total`
/// itself, and more in an open-addressing table.
class WordSet {
 public:
  struct [[gnu::packed]] Entry {
    std::uint64_t word;
    std::uint8_t mask;
  };

  explicit WordSet(Total& total) noexcept : total_(total) {}

  /// What so many entries take in a record, which stays aligned.
  [[nodiscard]] static std::size_t record_bytes(std::size_t entries) noexcept {
    return ((entries * sizeof(Entry)) + alignof(Total) - 1) & ~(alignof(Total) - 1);
  }

  [[nodiscard]] std::size_t size() const noexcept {
    return capacity() != 0 ? static_cast<std::uint32_t>(total_.high) : total_.high != 0 ? 1 : 0;
  }

  /// Returns the bits of the mask that the word did not have.
  [[gnu::always_inline]] unsigned add(Entry entry, Account& account) {
    if (capacity() == 0 && (total_.high == 0 || total_.low == entry.word)) {
      const auto added = static_cast<unsigned>(entry.mask & ~total_.high);
      total_.low = entry.word;
      total_.high |= entry.mask;
      return added;
    }
    reserve(size() + 1, account);
    Entry& slot = slot_of(entry.word);
    const unsigned added = entry.mask & ~unsigned{slot.mask};
    total_.high += slot.mask == 0 ? 1 : 0;
    slot = {entry.word, static_cast<std::uint8_t>(slot.mask | entry.mask)};
    return added;
  }

  /// Call it before another set's entries are added: they come in the order of their hashes, and would pile up at the
  /// start of a table that is too small.
  void reserve(std::size_t entries, Account& account) {
    if (entries > 1 && entries * 4 > capacity() * 3) grow(entries, account);
  }
  void prefetch_slot(std::uint64_t word) const noexcept {
    if (capacity() != 0) prefetch(slots() + home(word));
  }

  /// Writes `size()` entries, and may write one more.
  void copy_to(Entry* to) const noexcept {
    if (capacity() == 0) *to = {total_.low, static_cast<std::uint8_t>(total_.high)};
    for (const Entry& entry : std::span(slots(), capacity())) {
      *to = entry;
      to += entry.mask != 0 ? 1 : 0;
    }
  }

  void clear(Account& account) noexcept {
    if (capacity() != 0) account.give(slots(), capacity() * sizeof(Entry));
    total_.low = total_.high = 0;
  }

 private:
  static constexpr std::size_t least_capacity = 10;

  // The high word has the capacity and the size, or else only the lone word's mask.
  [[nodiscard]] std::size_t capacity() const noexcept { return total_.high >> 32U; }
  [[nodiscard]] Entry* slots() const noexcept { return std::bit_cast<Entry*>(total_.low); }
  [[nodiscard]] std::size_t home(std::uint64_t word) const noexcept {
    return ((hash_key(WordPair{word, 0}) >> 32U) * capacity()) >> 32U;
  }
  /// The word's, or the vacant one where it belongs.
  [[nodiscard]] Entry& slot_of(std::uint64_t word) const noexcept {
    Entry* slot = slots() + home(word);
    for (const Entry* const end = slots() + capacity(); slot->mask != 0 && slot->word != word;) {
      if (++slot == end) slot = slots();
    }
    return *slot;
  }

  [[gnu::noinline]] void grow(std::size_t entries, Account& account) {
    const std::size_t wanted = std::max({least_capacity, 2 * capacity(), entries + (entries / 2)});
    const std::size_t larger = Pool::piece_bytes(wanted * sizeof(Entry)) / sizeof(Entry);
    if (larger > std::numeric_limits<std::uint32_t>::max()) throw std::bad_alloc();
    void* const room = std::memset(account.take(larger * sizeof(Entry)), 0, larger * sizeof(Entry));
    Total before = total_;
    WordSet old(before);
    total_.low = std::bit_cast<std::uint64_t>(room);
    total_.high = (larger << 32U) | old.size();
    if (old.capacity() == 0) slot_of(before.low) = {before.low, static_cast<std::uint8_t>(before.high)};
    for (const Entry& entry : std::span(old.slots(), old.capacity())) {
      if (entry.mask != 0) slot_of(entry.word) = entry;
    }
    old.clear(account);
  }

  Total& total_;
};

}  // namespace weir
