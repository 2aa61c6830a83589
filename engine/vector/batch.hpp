#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <weir/value.hpp>

#include "state/cell.hpp"
#include "state/counter.hpp"
#include "state/key_map.hpp"
#include "state/prefetch.hpp"
#include "types/bytes.hpp"

namespace weir {

/// Operators work on this many rows at a time, so that a batch's columns stay in the first-level cache.
inline constexpr std::size_t batch_rows = 256;

using Column = std::array<Value, batch_rows>;
using Columns = std::span<const Value* const>;

/// Some of a batch's rows, in order.
struct Selection {
  std::array<std::uint16_t, batch_rows> rows;
  std::size_t size = 0;

  void select_all(std::size_t count) noexcept {
    for (size = 0; size < count; ++size) rows[size] = static_cast<std::uint16_t>(size);
  }
  template <typename Keeps>
  void keep_if(Keeps keeps) {
    std::size_t kept = 0;
    for (const std::uint16_t row : *this) {
      const bool stays = keeps(row);
      rows[kept] = row;
      kept += stays ? 1 : 0;
    }
    size = kept;
  }
  /// Null, like false, has no bits set.
  void keep_true(const Value* truths) {
    keep_if([truths](std::size_t row) { return truths[row].raw_bits() != 0; });
  }

  [[nodiscard]] const std::uint16_t* begin() const noexcept { return rows.data(); }
  [[nodiscard]] const std::uint16_t* end() const noexcept { return rows.data() + size; }
};

/// No less than the bytes that the selected rows take as cells.
[[nodiscard]] inline std::size_t packed_bound(Columns columns, const Selection& selection) noexcept {
  std::size_t bound = columns.size() * selection.size * cell_overhead;
  for (const Value* column : columns) {
    for (const std::size_t row : selection) bound += column[row].raw_text().size();
  }
  return bound;
}

inline char* write_cells(char* to, Columns columns, std::size_t row) noexcept {
  for (const Value* column : columns) to = write_cell(to, column[row]);
  return to;
}

/// The selected rows of some columns as cells, numbered like the selection.
class PackedRows {
 public:
  void pack(Columns columns, const Selection& selection) {
    if (columns.size() == 1 && pack_each<1>(columns, selection)) return;
    if (columns.size() == 2 && pack_each<2>(columns, selection)) return;
    if (columns.size() == 3 && pack_each<3>(columns, selection)) return;
    char* at = bytes_.room(packed_bound(columns, selection));
    for (std::size_t i = 0; i < selection.size; ++i) {
      starts_[i] = at;
      at = write_cells(at, columns, selection.rows[i]);
    }
    starts_[selection.size] = at;
  }

  [[nodiscard]] std::string_view operator[](std::size_t i) const noexcept { return {starts_[i], starts_[i + 1]}; }

 private:
  /// Reads a row's values before it writes any, so that the reads need not wait, and gives each column its own
  /// branches. Returns false if the buffer is too small.
  template <std::size_t Width>
  bool pack_each(Columns columns, const Selection& selection) noexcept {
    std::array<const Value*, Width> from;
    std::copy_n(columns.begin(), Width, from.begin());
    const char** start = starts_.data();
    char* at = bytes_.data();
    const char* limit = at + bytes_.capacity() - (Width * cell_overhead);
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      for (const std::size_t row : selection) {
        const std::array<Value, Width> values{from[Index][row]...};
        if (static_cast<std::ptrdiff_t>((values[Index].raw_text().size() + ...)) > limit - at) return false;
        *start++ = at;
        ((at = write_cell(at, values[Index])), ...);
      }
      *start = at;
      return true;
    }(std::make_index_sequence<Width>());
  }

  /// Enough for most batches, so that it need not grow while rows flow.
  Bytes bytes_{batch_rows * 64};
  std::array<const char*, batch_rows + 1> starts_{};
};

/// The same, with their hashes.
class KeyBatch {
 public:
  void pack(Columns columns, const Selection& selection) {
    keys_.pack(columns, selection);
    size_ = selection.size;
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
