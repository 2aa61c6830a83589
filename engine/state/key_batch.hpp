#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "state/key_map.hpp"
#include "state/prefetch.hpp"
#include "vector/packing.hpp"

namespace weir {

/// The keys of some rows as cells, with their hashes. They are numbered as the rows were given.
class KeyBatch {
 public:
  void pack(Columns columns, RowNumbers rows) {
    keys_.pack(columns, rows);
    size_ = rows.size();
    // In a pass of its own: a wide load just behind narrow stores would stall.
    for (std::size_t i = 0; i < size_; ++i) hashes_[i] = hash_key(keys_[i]);
  }

  [[nodiscard]] std::string_view key(std::size_t i) const noexcept { return keys_[i]; }
  [[nodiscard]] std::uint64_t hash(std::size_t i) const noexcept { return hashes_[i]; }

  /// Each key's item, or null.
  [[nodiscard]] std::span<KeyMap::Item* const> find_in(const KeyMap& map) noexcept {
    const std::size_t size = size_;
    for (std::size_t i = 0; map.is_large() && i < size; ++i) map.prefetch_slot(hashes_[i]);
    for (std::size_t i = 0; i < size; ++i) items_[i] = map.prefetch_item(hashes_[i]);
    for (std::size_t i = 0; i < size; ++i) items_[i] = map.find(keys_[i], hashes_[i], items_[i]);
    return {items_.data(), size};
  }

  /// For a map that changes meanwhile. Call it before key `i` is looked up, for each key in turn.
  void prefetch_ahead(const KeyMap& map, std::size_t i) const noexcept {
    if (!map.is_large()) return;
    for (std::size_t early = 0; i == 0 && early < std::min(size_, 2 * prefetch_distance); ++early)
      map.prefetch_slot(hashes_[early]);
    for (std::size_t early = 0; i == 0 && early < std::min(size_, prefetch_distance); ++early)
      map.prefetch_item(hashes_[early]);
    if (i + (2 * prefetch_distance) < size_) map.prefetch_slot(hashes_[i + (2 * prefetch_distance)]);
    if (i + prefetch_distance < size_) map.prefetch_item(hashes_[i + prefetch_distance]);
  }

 private:
  PackedRows keys_;
  std::size_t size_ = 0;
  std::array<std::uint64_t, batch_rows> hashes_{};
  std::array<KeyMap::Item*, batch_rows> items_{};
};

}  // namespace weir
