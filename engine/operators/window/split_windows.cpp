#include "operators/window/split_windows.hpp"

#include <algorithm>
#include <bit>

#include "types/multiversion.hpp"

namespace weir {
namespace {

/// Takes the lowest run of bits off each row. Returns whether any is left.
WEIR_MULTIVERSION bool take_lowest_runs(RowNumbers rows, std::int64_t first_window, std::uint64_t* bits,
                                        Range* windows) noexcept {
  std::uint64_t left = 0;
  each_row(rows, [&](std::size_t row) {
    const std::uint64_t carried = bits[row] + (bits[row] & (0 - bits[row]));
    windows[row] = {first_window + std::countr_zero(bits[row]), first_window + std::countr_zero(carried) - 1};
    left |= bits[row] &= carried;
  });
  return left != 0;
}

}  // namespace

SplitWindows::SplitWindows(const SplitWindowsPlan& plan, const OperatorContext& context)
    : plan_(plan), timeline_(context.timeline) {}

void SplitWindows::push(const Batch& batch) {
  if (batch.rows.empty()) return;
  batch_ = batch;
  if (batch.masks == nullptr) return emit_window(batch_, batch.step->first);
  start_pass(batch.step->corrects ? -1 : 1);
  emit_some();
}

bool SplitWindows::work(Work& budget) {
  for (; is_pending(); budget -= 1 + static_cast<Work>(left_.size / 4)) {
    if (!can_emit(budget)) return false;
    emit_some();
  }
  return work_outputs(budget);
}

void SplitWindows::start_pass(int sign) {
  batch_.sign = sign;
  left_.assign(batch_.rows);
  if (!batch_.step->corrects) return each_row(left_, [this](std::size_t row) { bits_[row] = batch_.masks[row]; });
  left_.keep_if([&](std::size_t row) {
    const auto before = static_cast<std::uint32_t>(batch_.masks[row]);
    const auto after = static_cast<std::uint32_t>(batch_.masks[row] >> Step::half);
    bits_[row] = sign < 0 ? before & ~after : after & ~before;
    return bits_[row] != 0;
  });
}

void SplitWindows::emit_some() {
  if (left_.size == 0 && batch_.sign < 0) start_pass(1);
  if (left_.size == 0) return;
  rows_.assign(left_);
  plan_.bounds_column ? emit_first_window() : emit_runs();
}

void SplitWindows::emit_runs() {
  if (take_lowest_runs(rows_, batch_.step->first.number, bits_.data(), windows_.data())) {
    left_.keep_if([this](std::size_t row) { return bits_[row] != 0; });
  } else {
    left_.size = 0;
  }
  emit({.columns = batch_.columns, .rows = rows_, .sign = batch_.sign, .windows = windows_.data()});
}

void SplitWindows::emit_first_window() {
  std::uint64_t all = 0;
  for (const std::size_t row : rows_) all |= bits_[row];
  const std::uint64_t bit = all & (0 - all);
  rows_.keep_if([&](std::size_t row) { return (bits_[row] & bit) != 0; });
  left_.keep_if([&](std::size_t row) { return (bits_[row] &= ~bit) != 0; });
  WindowRun run{batch_.step->first};
  timeline_.advance(run, std::countr_zero(bit));
  Batch batch{.columns = batch_.columns, .rows = rows_, .sign = batch_.sign, .step = batch_.step};
  emit_window(batch, run.first);
}

void SplitWindows::emit_window(Batch& batch, const Window& window) {
  batch.window = {window.number, window.number};
  if (plan_.bounds_column) {
    const auto [start, end] = timeline_.bounds(window);
    columns_.assign(batch.columns.begin(), batch.columns.end());
    for (std::size_t bound = 0; bound < bounds_.size(); ++bound) {
      std::fill_n(bounds_[bound].begin(), batch.rows.back() + 1, bound == 0 ? start : end);
      columns_[*plan_.bounds_column + bound] = {timeline_.bound_type(), bounds_[bound].data()};
    }
    batch.columns = columns_;
  }
  emit(batch);
}

}  // namespace weir
