#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "types/cell.hpp"
#include "types/numbers.hpp"
#include "vector/text.hpp"

// A key is a run of cells, so it has `cell_padding` readable bytes behind it.

namespace weir {

[[nodiscard]] std::uint64_t hash_long_key(std::string_view key) noexcept;

/// Folds the two halves of a full product, which spreads every bit of each factor over the result.
[[nodiscard]] inline std::uint64_t mix(std::uint64_t left, std::uint64_t right) noexcept {
#if defined(__x86_64__)
  // GCC passes a 128-bit product through the stack.
  std::uint64_t high = 0;
  asm("mulq %2" : "+a"(left), "=d"(high) : "r"(right) : "cc");
  return left ^ high;
#else
  __extension__ const auto product = static_cast<unsigned __int128>(left) * right;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
#endif
}

/// Up to eight bytes as a number.
[[nodiscard]] inline std::uint64_t short_word(const char* bytes, std::size_t size) noexcept {
  return size == 0 ? 0 : load<std::uint64_t>(bytes) << (64 - (8 * size));
}

/// Of a key of up to sixteen bytes, with zeros behind it.
[[nodiscard]] inline std::uint64_t hash_key(WordPair key) noexcept {
  return mix(mix(key.head ^ 0x9E37'79B9'7F4A'7C15U, key.tail ^ 0xD6E8'FEB8'6659'FD93U), 0xCA5A'8263'9512'1157U);
}

/// The high half chooses the shard and the low half the place in a table.
[[nodiscard, gnu::always_inline]] inline std::uint64_t hash_key(std::string_view key) noexcept {
  // Without the size of its first cell, so that a key of one string has the hash of its text.
  if (key.size() > sizeof(WordPair)) return hash_long_key({cell_text(key.data()).data(), key.data() + key.size()});
  return hash_key(WordPair::of(key.data(), key.size()));
}

/// Its highest bits choose the key's partition within its shard.
[[nodiscard]] inline std::uint8_t partition_byte(std::uint64_t hash) noexcept {
  return static_cast<std::uint8_t>(hash >> 24U);
}

[[nodiscard]] inline std::size_t shard_of(std::uint64_t hash, std::size_t shards) noexcept {
  return ((hash >> 32U) * shards) >> 32U;
}

/// Whether `cells` begins with `key`. Cells say where they end, so a shorter run differs within its own bytes, and this
/// stops before it has read past its padding.
[[nodiscard]] inline bool starts_with_key(const char* cells, std::string_view key) noexcept {
  std::size_t at = 0;
  for (; at + 8 < key.size(); at += 8) {
    if (load<std::uint64_t>(cells + at) != load<std::uint64_t>(key.data() + at)) return false;
  }
  return short_word(cells + at, key.size() - at) == short_word(key.data() + at, key.size() - at);
}

/// `starts_with_key` for a key of one cell whose text is under 16 bytes.
[[nodiscard]] inline bool starts_with_short_cell(const char* cells, const char* cell) noexcept {
  const std::size_t size = 1 + load<std::uint8_t>(cell);
  const std::uint64_t head = load<std::uint64_t>(cells) ^ load<std::uint64_t>(cell);
  if (size <= 8) return head << (64 - (8 * size)) == 0;
  return head == 0 && load<std::uint64_t>(cells + size - 8) == load<std::uint64_t>(cell + size - 8);
}

[[nodiscard]] inline bool has_null_cell(std::string_view key) noexcept {
  for (const char* cell = key.data(); cell != key.data() + key.size(); cell = skip_cell(cell)) {
    if (is_null_cell(cell)) return true;
  }
  return false;
}

}  // namespace weir
