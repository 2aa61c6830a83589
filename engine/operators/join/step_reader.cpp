#include "operators/join/step_reader.hpp"

#include <algorithm>

#include "operators/join/joined_rows.hpp"
#include "types/multiversion.hpp"
#include "vector/short_cell.hpp"

namespace weir {
namespace {

constexpr std::int64_t most_listed_masks = 1024;

/// For rows of under 254 bytes. It takes each key for one short cell, and has no branch but that of the loop.
/// `key_sizes` gains the bits of the keys' first bytes.
template <bool has_offsets>
std::size_t read_short_keys(RowSpan& from, std::size_t first, std::size_t most, const RowArrays to,
                            unsigned& key_sizes) noexcept {
  const std::size_t overhead = 1 + from.prefix_bytes;
  const char* const end = from.end + overhead;
  const std::uintptr_t to_next_slab = from.to_next_slab;
  const auto offset_mask = from.offset_mask;
  // It counts up to zero, which saves a register.
  auto place = static_cast<std::ptrdiff_t>(first - most);
  std::uint32_t* const hashes = to.hashes + most;
  std::int64_t* const rows = to.cells + most;
  char* cells = from.at + overhead;
  char* at = from.at;
  unsigned sizes = 0;
  for (;;) {
    const auto key_size = load<std::uint8_t>(cells);
    const WordPair& mask = short_cell_masks[key_size];
    prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + to_next_slab));
    sizes |= key_size;
    hashes[place] = static_cast<std::uint32_t>(
        mix_words(load<std::uint64_t>(cells) & mask.head, load<std::uint64_t>(cells + 8) & mask.tail));
    rows[place] = word_of_row(cells);
    if constexpr (has_offsets) {
      (to.times + most)[place] = static_cast<std::int64_t>(load<std::uint64_t>(at + 1) & offset_mask);
    }
    at = cells + load<std::uint8_t>(at);
    cells = at + overhead;
    if (++place == 0) [[unlikely]] {
      break;
    }
    if (cells == end) [[unlikely]] {
      break;
    }
  }
  from.at = at;
  key_sizes |= sizes;
  return most + static_cast<std::size_t>(place);
}

/// Reads rows of one pane from `first` on, and leaves each one's offset in `to.times` if it has one. Returns the row
/// after them. Sets `has_long_keys` if it meets a key that is not one short cell.
WEIR_MULTIVERSION std::size_t read_short_rows(RowSpan& from, std::size_t first, std::size_t most, const RowArrays& to,
                                              bool& has_long_keys) noexcept {
  unsigned key_sizes = 0;
  const std::size_t end = from.offset_mask != 0 ? read_short_keys<true>(from, first, most, to, key_sizes)
                                                : read_short_keys<false>(from, first, most, to, key_sizes);
  for (std::size_t row = first; key_sizes >= sizeof(Text) && row < end; ++row) {
    if (short_cell_bytes[load<std::uint8_t>(row_at(to.cells[row]))] != 0) continue;
    to.hashes[row] = step_hash(row_at(to.cells[row]), 1);
    has_long_keys = true;
  }
  return end;
}

/// The same for any rows.
WEIR_MULTIVERSION std::size_t read_any_rows(RowSpan& from, std::size_t row, std::size_t most, const RowArrays to,
                                            std::size_t key_cells) noexcept {
  RowSpan rest = from;
  for (; row != most && !rest.empty(); ++row) {
    const auto [cells, offset] = rest.front();
    to.hashes[row] = step_hash(cells.data(), key_cells);
    to.cells[row] = word_of_row(cells.data());
    to.times[row] = offset;
    rest.pop_front(cells);
  }
  from.at = rest.at;
  return row;
}

}  // namespace

StepReader::StepReader(const JoinPlan& plan, const Timeline& timeline, const PaneLayout& layout)
    : plan_(plan), timeline_(timeline), layout_(layout) {
  masks_.reserve(most_listed_masks);
}

void StepReader::begin(const Step& step, std::int64_t joined_before) {
  step_ = step;
  new_from_ = plan_.joins_once && joined_before != lowest_int ? timeline_.grid().end(joined_before - 1) : lowest_int;
  has_long_keys_ = plan_.key_cells != 1;
  WindowRun last{step.first, step.count};
  timeline_.advance(last, step.count - 1);
  times_ = {step.first.start, last.first.end - 1};
  masks_.clear();
  const auto start_of_pane = [this](std::int64_t time) {
    return layout_.origin + (floor_divide(time - layout_.origin, layout_.width) * layout_.width);
  };
  masks_start_ = start_of_pane(times_.first);
  const std::int64_t units = (start_of_pane(times_.last) + layout_.width - masks_start_) / layout_.unit;
  if (plan_.keeps_times || !writes_masks() || units > most_listed_masks) return;
  for (std::int64_t unit = 0; unit < units; ++unit) masks_.push_back(mask_at(masks_start_ + (unit * layout_.unit)));
}

inline std::uint64_t StepReader::mask_at(std::int64_t time) const noexcept {
  if (!times_.holds(time)) return 0;
  if (plan_.joins_once) {
    const Range windows = timeline_.grid().holding(time);
    const auto place = [this](std::int64_t window) {
      return std::max<std::int64_t>(window - step_.first.number, 0) + 1;
    };
    return WindowSpan{time < new_from_ ? 0 : place(windows.first), place(windows.last)}.mask();
  }
  if (step_.count == 1) return 1;
  const Range windows =
      timeline_.grid().holding(time).within({step_.first.number, step_.first.number + step_.count - 1});
  if (windows.empty()) return 0;
  return (~std::uint64_t{0} >> (63 - (windows.last - windows.first))) << (windows.first - step_.first.number);
}

/// Also turns the offsets into times, where those are wanted.
void StepReader::find_masks(std::int64_t pane_start, std::size_t rows, const RowArrays& to) const noexcept {
  if (layout_.unit == layout_.width) {
    std::fill_n(to.masks, rows, mask_at(pane_start));
    std::fill_n(to.times, plan_.keeps_times ? rows : 0, pane_start);
  } else if (!masks_.empty()) {
    const std::uint64_t* masks = masks_.data() + ((pane_start - masks_start_) / layout_.unit);
    std::uint64_t* const found = to.masks;
    const std::int64_t* const offsets = to.times;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < rows; ++i) found[i] = masks[offsets[i]];
  } else {
    for (std::size_t i = 0; i < rows; ++i)
      to.masks[i] = mask_at(to.times[i] = pane_start + (to.times[i] * layout_.unit));
  }
}

void StepReader::mark_late_rows(std::size_t rows, const RowArrays& to) const noexcept {
  const bool knows_keys = late_keys_.any();
  for (std::size_t i = 0; i < rows; ++i) {
    const std::uint64_t mask = knows_keys && !late_keys_[to.hashes[i] % late_keys_.size()] ? 0 : to.masks[i];
    to.masks[i] = (mask << Step::half) | (has_flag(row_at(to.cells[i]), uncorrected) ? 0 : mask);
  }
}

std::optional<std::size_t> StepReader::read(const PaneStore& store, PaneStore::Scan& scan, std::size_t most,
                                            const RowArrays& to, bool keeps_all) {
  RowSpan* some = store.next_rows(scan);
  if (some == nullptr) return std::nullopt;
  const std::int64_t pane_start = scan.pane_start;
  std::size_t rows = 0;
  for (; some != nullptr && rows < most && scan.pane_start == pane_start; some = store.next_rows(scan)) {
    rows = has_long_keys_ || store.has_long_rows() ? read_any_rows(*some, rows, most, to, plan_.key_cells)
                                                   : read_short_rows(*some, rows, most, to, has_long_keys_);
  }
  has_read_old_rows_ = pane_start + layout_.width <= new_from_;
  const bool is_inside = times_.holds(pane_start) && times_.holds(pane_start + layout_.width - 1);
  if (is_inside && !writes_masks() && !plan_.keeps_times) return rows;

  find_masks(pane_start, rows, to);
  if (step_.corrects) mark_late_rows(rows, to);
  // A join drops the rows that are in no window, which is cheaper if they are few.
  const std::int64_t margin = plan_.inputs.size() > 1 && writes_masks() ? layout_.width / 8 : 0;
  const bool is_mostly_inside =
      times_.holds(pane_start + margin) && times_.holds(pane_start + layout_.width - 1 - margin);
  if (keeps_all || (is_mostly_inside && !step_.corrects && !timeline_.has_gaps())) return rows;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < rows; ++i) {
    const std::uint64_t mask = to.masks[i];
    to.cells[kept] = to.cells[i];
    to.hashes[kept] = to.hashes[i];
    to.times[kept] = to.times[i];
    to.masks[kept] = mask;
    kept += mask != 0 ? 1 : 0;
  }
  return kept;
}

}  // namespace weir
