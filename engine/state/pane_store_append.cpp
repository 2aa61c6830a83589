#include <algorithm>
#include <bit>
#include <cstring>

#include "state/pane_store.hpp"
#include "types/multiversion.hpp"
#include "vector/selection.hpp"

// Appends a batch in two passes: one finds each row's run, and one copies the rows.

namespace weir {
namespace {

[[gnu::always_inline]] inline void copy_one_vector(char* to, const char* from) noexcept {
  using Vector [[gnu::vector_size(wide_copy_bytes)]] = char;
  Vector bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  std::memcpy(to, &bytes, sizeof bytes);
}

}  // namespace

struct PaneStore::Places {
  /// Addresses, as numbers that a vector loop can work on.
  std::array<std::uintptr_t, batch_rows> runs;
  std::array<std::uint64_t, batch_rows> offsets;
};

/// A batch's rows mostly lie in a few neighbouring panes that are open already. Then each loop here is a vector loop.
[[gnu::always_inline]] inline bool PaneStore::place_in_open_panes(const PackedBatch& rows, Places& places) {
  constexpr std::int64_t most_panes = 8;
  const std::size_t count = rows.size();
  std::int64_t lowest = highest_int;
  std::int64_t highest = lowest_int;
  for (std::size_t row = 0; row < count; ++row) {
    lowest = std::min(lowest, rows.word(row));
    highest = std::max(highest, rows.word(row));
  }
  const std::int64_t first = pane_of(lowest);
  const std::int64_t last = pane_of(highest);
  if (Int128{last} - first >= most_panes) return false;
  for (std::int64_t number = first; number <= last; ++number) {
    const Pane* pane = recent(number).pane;
    if (recent(number).number != number || pane->caught_up != 0 || pane->shift != recent(first).pane->shift)
      return false;
  }

  // Each pass moves the rows from one pane on into that pane.
  auto& runs = places.runs;
  const unsigned shift = recent(first).pane->shift;
  std::uintptr_t runs_before = 0;
  for (std::size_t row = 0; row < count; ++row)
    runs[row] = (std::uintptr_t{rows.partition(row)} >> shift) * sizeof(Run);
  for (std::int64_t number = first; number <= last; ++number) {
    Pane& pane = *recent(number).pane;
    const std::uintptr_t step = std::bit_cast<std::uintptr_t>(pane.runs.data()) - runs_before;
    const std::int64_t start = pane.start;
    std::uint64_t from_here_on = 0;
    for (std::size_t row = 0; row < count; ++row) {
      const std::uint64_t is_in = 0 - static_cast<std::uint64_t>(rows.word(row) >= start);
      runs[row] += step & is_in;
      from_here_on -= is_in;
    }
    for (std::size_t row = 0; offset_mask_ != 0 && row < count; ++row) {
      const auto offset = static_cast<std::uint64_t>(rows.word(row)) - static_cast<std::uint64_t>(start);
      places.offsets[row] = number == first || rows.word(row) >= start ? offset : places.offsets[row];
    }
    pane.rows += from_here_on;
    if (number > first) recent(number - 1).pane->rows -= from_here_on;
    runs_before += step;
  }
  return true;
}

[[gnu::always_inline]] inline void PaneStore::place_one_by_one(const PackedBatch& rows, Places& places) {
  for (std::size_t row = 0; row < rows.size(); ++row) {
    Pane& pane = pane_numbered(pane_of(rows.word(row)));
    if (pane.caught_up != 0) wake_followers(pane);
    places.runs[row] = std::bit_cast<std::uintptr_t>(&pane.runs[rows.partition(row) >> pane.shift]);
    places.offsets[row] = rows.word(row) - pane.start;
    ++pane.rows;
  }
}

template <bool has_offsets, std::size_t copies>
[[gnu::always_inline]] inline void PaneStore::copy_rows(const PackedBatch rows, const Places& places) {
  const std::size_t count = rows.size();
  const std::size_t overhead = 1 + prefix_bytes_;
  // Such a row's size, time and flags are one word, and its cells so many wide copies.
  const std::size_t short_row = overhead <= sizeof(std::uint64_t) ? (copies * wide_copy_bytes) + 1 : 0;
  const auto offset_of = [&places](std::size_t row) { return has_offsets ? places.offsets[row] : 0; };
  std::size_t begin = 0;
  for (std::size_t row = 0; row != count; ++row) {
    // This loop has no call, which leaves it all registers.
    for (; row != count; ++row) {
      Run& run = *std::bit_cast<Run*>(places.runs[row]);
      const std::size_t end = rows.end(row);
      const std::size_t size = end - begin;
      char* const at = run.end;
      // A second copy ends where the row does.
      const std::size_t shift = copies > 1 ? std::max(size, wide_copy_bytes) - wide_copy_bytes : 0;
      if (size >= short_row || static_cast<std::ptrdiff_t>(shift) >= run.limit - at) [[unlikely]] {
        break;
      }
      run.end = at + overhead + size;
      prefetch_next_lines(at);
      store(at, (offset_of(row) << 8U) + size);
      copy_one_vector(at + overhead, rows.first_cells() + begin);
      if constexpr (copies > 1) copy_one_vector(at + overhead + shift, rows.first_cells() + begin + shift);
      begin = end;
    }
    if (row == count) break;
    append_to(*std::bit_cast<Run*>(places.runs[row]), rows.word(row), offset_of(row), rows.cells(row));
    begin = rows.end(row);
  }
}

WEIR_MULTIVERSION void PaneStore::append_batch(const PackedBatch rows) {
  constexpr std::size_t fewest_for_vectors = 16;
  Places places;
  if (rows.size() < fewest_for_vectors || !place_in_open_panes(rows, places)) place_one_by_one(rows, places);
  rows_ += rows.size();
  const bool are_short = rows.size() == 0 || rows.end(rows.size() - 1) <= rows.size() * wide_copy_bytes * 2 / 3;
  if (offset_mask_ == 0) return are_short ? copy_rows<false, 1>(rows, places) : copy_rows<false, 2>(rows, places);
  const Divisor by_unit = by_unit_;
  const std::span offsets = std::span(places.offsets).first(layout_.unit > 1 ? rows.size() : 0);
  if (layout_.width >> 31U == 0) {
    for (std::uint64_t& offset : offsets) offset = by_unit.divide_short(offset);
  } else {
    for (std::uint64_t& offset : offsets) offset = by_unit.divide(offset);
  }
  are_short ? copy_rows<true, 1>(rows, places) : copy_rows<true, 2>(rows, places);
}

}  // namespace weir
