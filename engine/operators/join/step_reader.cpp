#include "operators/join/step_reader.hpp"

#include <algorithm>

#include "operators/join/joined_rows.hpp"
#include "types/multiversion.hpp"

namespace weir {
namespace {

constexpr std::int64_t most_listed_masks = 1024;

/// Leaves each row's offset in `to.times`, if it has one.
WEIR_MULTIVERSION std::size_t read_and_hash(const PaneStore& store, PaneStore::Scan& scan, std::size_t most,
                                            std::size_t key_cells, const RowArrays to) {
  if (key_cells == 1 && store.layout().unit == store.layout().width) {
    return store.read(scan, most, [to](std::size_t i, const char* cells, std::uint64_t) {
      to.hashes[i] = step_hash(cells, 1);
      to.cells[i] = word_of_row(cells);
    });
  }
  return store.read(scan, most, [to, key_cells](std::size_t i, const char* cells, std::uint64_t offset) {
    to.hashes[i] = step_hash(cells, key_cells);
    to.cells[i] = word_of_row(cells);
    to.times[i] = static_cast<std::int64_t>(offset);
  });
}

}  // namespace

StepReader::StepReader(const JoinPlan& plan, const Timeline& timeline, const PaneLayout& layout)
    : plan_(plan), timeline_(timeline), layout_(layout) {
  masks_.reserve(most_listed_masks);
}

void StepReader::begin(const Step& step) {
  step_ = step;
  times_ = {step.first.start, step.first.end - 1 + ((step.count - 1) * timeline_.grid().slide())};
  masks_.clear();
  const auto start_of_pane = [this](std::int64_t time) {
    return layout_.origin + (floor_divide(time - layout_.origin, layout_.width) * layout_.width);
  };
  masks_start_ = start_of_pane(times_.first);
  const std::int64_t units = (start_of_pane(times_.last) + layout_.width - masks_start_) / layout_.unit;
  if (plan_.keeps_times || step.count == 1 || units > most_listed_masks) return;
  for (std::int64_t unit = 0; unit < units; ++unit) masks_.push_back(mask_at(masks_start_ + (unit * layout_.unit)));
}

inline std::uint64_t StepReader::mask_at(std::int64_t time) const noexcept {
  if (!times_.holds(time)) return 0;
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
    for (std::size_t i = 0; i < rows; ++i) to.masks[i] = masks[to.times[i]];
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
  const std::size_t rows = read_and_hash(store, scan, most, plan_.key_cells, to);
  if (rows == 0) return std::nullopt;
  const bool is_inside = times_.holds(scan.pane_start) && times_.holds(scan.pane_start + layout_.width - 1);
  if (is_inside && !writes_masks() && !plan_.keeps_times) return rows;

  find_masks(scan.pane_start, rows, to);
  if (step_.corrects) mark_late_rows(rows, to);
  if (keeps_all || (is_inside && !step_.corrects && !timeline_.has_gaps())) return rows;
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
