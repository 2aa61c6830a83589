#include "operators/aggregate/recent_totals.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "types/multiversion.hpp"

namespace weir {
namespace {

/// A vacant line begins with this, which is no text, widened word or range of windows. Its address is null.
constexpr WordPair vacant_part{~std::uint64_t{0}, std::uint64_t{1} << 63U};

[[gnu::always_inline]] inline WordPair part_of(const char* column, std::size_t row) noexcept {
  return load<WordPair>(column + (row * sizeof(WordPair)));
}

[[gnu::always_inline]] inline std::size_t first_place(const RecentTotals::Parts& parts, std::size_t part_count,
                                                      std::size_t row, std::size_t line_count) noexcept {
  std::uint64_t hash = 0;
  for (std::size_t part = 0; part < part_count; ++part) {
    const WordPair words = part_of(parts[part], row);
    hash = (std::rotl(hash, 32) + words.head + std::rotl(words.tail, 23)) * 0x9E37'79B9'7F4A'7C15U;
  }
  return hash >> (64 - std::countr_zero(line_count));
}

[[gnu::always_inline]] inline bool has_key(const std::uint64_t* line, const RecentTotals::Parts& parts,
                                           std::size_t part_count, std::size_t row) noexcept {
  std::uint64_t differences = 0;
  for (std::size_t part = 0; part < part_count; ++part) {
    const WordPair words = part_of(parts[part], row);
    differences |= (line[2 * part] ^ words.head) | (line[(2 * part) + 1] ^ words.tail);
  }
  return differences == 0;
}

/// Returns the line that has the row's key, or else the vacant one where it belongs.
[[gnu::always_inline]] inline std::uint64_t* line_of(const RecentTotals::Parts& parts, std::size_t part_count,
                                                     std::size_t row, std::uint64_t* lines,
                                                     std::size_t line_count) noexcept {
  for (std::size_t place = first_place(parts, part_count, row, line_count);; place = (place + 1) & (line_count - 1)) {
    std::uint64_t* line = lines + (place * ((2 * part_count) + 1));
    if (has_key(line, parts, part_count, row) || line[2 * part_count] == 0) return line;
  }
}

template <std::size_t PartCount>
[[gnu::always_inline]] inline std::size_t find_with(const RecentTotals::Parts parts, RowNumbers rows,
                                                    std::uint64_t* lines, std::size_t line_count, Total** totals,
                                                    std::uint16_t* missed) noexcept {
  // The first pass has no branch, and leaves the rows that are not in their first place to the second.
  std::uint16_t* displaced = missed;
  each_row(rows, [&](std::size_t row) __attribute__((always_inline)) {
    const std::uint64_t* line = lines + (first_place(parts, PartCount, row, line_count) * ((2 * PartCount) + 1));
    totals[row] = std::bit_cast<Total*>(line[2 * PartCount]);
    *displaced = static_cast<std::uint16_t>(row);
    displaced += has_key(line, parts, PartCount, row) ? 0 : 1;
  });
  std::size_t misses = 0;
  for (const std::uint16_t row : std::span(missed, displaced)) {
    totals[row] = std::bit_cast<Total*>(line_of(parts, PartCount, row, lines, line_count)[2 * PartCount]);
    missed[misses] = row;
    misses += totals[row] == nullptr ? 1 : 0;
  }
  return misses;
}

WEIR_MULTIVERSION std::size_t find_in_lines(const RecentTotals::Parts& parts, std::size_t part_count, RowNumbers rows,
                                            std::uint64_t* lines, std::size_t line_count, Total** totals,
                                            std::uint16_t* missed) noexcept {
  switch (part_count) {
    case 1: return find_with<1>(parts, rows, lines, line_count, totals, missed);
    case 2: return find_with<2>(parts, rows, lines, line_count, totals, missed);
    case 3: return find_with<3>(parts, rows, lines, line_count, totals, missed);
    default: return find_with<4>(parts, rows, lines, line_count, totals, missed);
  }
}

}  // namespace

void RecentTotals::find(const Batch& batch, Columns groups, RowNumbers rows, Total** totals, Selection& missed) {
  choose_parts(batch, groups, rows);
  if (part_count_ == 0) return missed.assign(rows);
  missed.size = find_in_lines(parts_, part_count_, rows, lines_.data(), line_count_, totals, missed.rows.data());
}

void RecentTotals::choose_parts(const Batch& batch, Columns groups, RowNumbers rows) {
  static_assert(sizeof(Range) == sizeof(WordPair) && sizeof(Text) == sizeof(WordPair));
  const auto has_wides = [](const Column& column) { return column.wides != nullptr; };
  if (groups.size() > most_groups || std::ranges::any_of(groups, has_wides)) {
    forget_all();
    part_count_ = 0;
    return;
  }
  std::size_t count = 0;
  for (const Column& column : groups) {
    WordPair* pairs = widened_[count].data();
    parts_[count++] = static_cast<const char*>(column.is_text() ? column.data : pairs);
    if (column.is_text()) continue;
    each_row(rows, [column, pairs](std::size_t row) {
      pairs[row] = {static_cast<std::uint64_t>(column.words()[row]), column.is_null(row) ? 1U : 0U};
    });
  }
  if (batch.windows != nullptr) parts_[count++] = reinterpret_cast<const char*>(batch.windows);
  if (count == 0) parts_[count++] = reinterpret_cast<const char*>(widened_[0].data());  // All zero.

  const Range window = batch.windows != nullptr ? Range{1, 0} : batch.window;
  if (window.first != window_.first || window.last != window_.last) forget_all();
  window_ = window;
  if (count == part_count_) return;
  part_count_ = count;
  resize(std::max(line_count_, lines_for(0)));
}

void RecentTotals::remember(Columns groups, RowNumbers rows, Total* const* totals) {
  if (part_count_ == 0) return;
  for (const std::size_t row : rows) {
    // Long text is only pointed to, and other text may lie there later.
    const auto is_long = [row](const Column& column) { return column.is_text() && column.texts()[row].is_long(); };
    if (std::ranges::any_of(groups, is_long)) continue;
    if (line_count_ < lines_for(taken_.size() + 1)) resize(line_count_ * 2);
    if (taken_.size() * 2 >= line_count_) return;
    std::uint64_t* line = line_of(parts_, part_count_, row, lines_.data(), line_count_);
    if (line[2 * part_count_] != 0) continue;
    taken_.push_back(static_cast<std::uint16_t>(static_cast<std::size_t>(line - lines_.data()) / line_words()));
    for (std::size_t part = 0; part < part_count_; ++part) {
      std::memcpy(line + (2 * part), parts_[part] + (row * sizeof(WordPair)), sizeof(WordPair));
    }
    line[2 * part_count_] = std::bit_cast<std::uint64_t>(totals[row]);
  }
}

void RecentTotals::forget_all() noexcept {
  for (const std::size_t place : taken_) vacate(place);
  taken_.clear();
}

void RecentTotals::vacate(std::size_t place) noexcept {
  std::uint64_t* line = lines_.data() + (place * line_words());
  line[0] = vacant_part.head;
  line[1] = vacant_part.tail;
  line[2 * part_count_] = 0;
}

/// Forgets all.
void RecentTotals::resize(std::size_t lines) {
  taken_.clear();
  lines_.assign(lines * line_words(), 0);
  line_count_ = lines;
  for (std::size_t place = 0; place < lines; ++place) vacate(place);
}

}  // namespace weir
