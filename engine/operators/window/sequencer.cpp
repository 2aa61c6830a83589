#include "operators/window/sequencer.hpp"

#include <algorithm>

namespace weir {

Sequencer::Sequencer(const Plan& plan, const Timeline& timeline, Account& account)
    : window_(*plan.window),
      timeline_(timeline),
      account_(account),
      intervals_(window_.slide.size, window_.slide.size, window_.closed, window_.offset),
      waiting_(&account),
      milestones_(&account) {}

Sequencer::~Sequencer() {
  for (const Waiting& row : waiting_) free(row);
}

void Sequencer::free(const Waiting& row) noexcept {
  if (row.cells == nullptr) return;
  account_.give(row.cells, row.size + wide_copy_bytes);
  account_.ledger().rows().subtract(1);
}

void Sequencer::add(RowOrder order, std::size_t stream, std::optional<std::string_view> cells) {
  Waiting& row = waiting_.emplace_back(Waiting{order, nullptr, 0, static_cast<std::uint32_t>(stream)});
  if (cells) {
    row.size = static_cast<std::uint32_t>(cells->size());
    row.cells = static_cast<char*>(account_.take(row.size + wide_copy_bytes));
    copy_bytes(row.cells, cells->data(), row.size);
    account_.ledger().rows().add(1);
  }
  std::push_heap(waiting_.begin(), waiting_.end(), is_later);
}

bool Sequencer::release(RowOrder limit, Packer& packer, std::vector<WindowRun>& closing, Work& budget) {
  for (; !waiting_.empty() && waiting_.front().order <= limit; budget -= 4) {
    if (budget <= 0) return false;
    number_row(waiting_.front(), packer, closing);
    std::pop_heap(waiting_.begin(), waiting_.end(), is_later);
    free(waiting_.back());
    waiting_.pop_back();
  }
  ended_ = limit.time == end_of_time;
  const bool is_due = ended_ || (!window_.slide.counts_rows && limit.time >= interval_end_);
  if (is_due) close_window(closing);
  return true;
}

void Sequencer::number_row(const Waiting& row, Packer& packer, std::vector<WindowRun>& closing) {
  const std::int64_t time = row.order.time;
  if (!window_.slide.counts_rows && time >= interval_end_) {
    close_window(closing);
    interval_end_ = intervals_.end(intervals_.last(time));
  }
  ++rows_;
  if (row.cells != nullptr) packer.route(row.stream, rows_, {row.cells, row.size});
  if (milestones_.empty() || milestones_.back().time != time) milestones_.push_back({time, rows_});
  if (!window_.length.counts_rows) {
    while (milestones_.front().time <= time - window_.length.size) milestones_.pop_front();
  }
  if (window_.slide.counts_rows && rows_ % window_.slide.size == 0) close_window(closing);
  while (milestones_.size() > 1 && milestones_[1].number <= first_needed()) milestones_.pop_front();
}

/// Closes the window that ends with the last row, unless that has been done.
void Sequencer::close_window(std::vector<WindowRun>& closing) {
  if (rows_ == rows_in_closed_) return;
  const std::int64_t number = timeline_.is_regular() ? timeline_.grid().first(rows_) : windows_closed_;
  const Window window{number, first_needed(), rows_ + 1};
  rows_in_closed_ = rows_;
  ++windows_closed_;
  if (window.start >= window.end) return;

  WindowRun* run = closing.empty() || !timeline_.is_regular() ? nullptr : &closing.back();
  const std::int64_t shift = run != nullptr ? run->count * window_.slide.size : 0;
  if (run != nullptr && run->first.start + shift == window.start && run->first.end + shift == window.end) {
    ++run->count;
  } else {
    closing.push_back({window});
  }
}

/// The lowest row that the next window to close can hold.
std::int64_t Sequencer::first_needed() const noexcept {
  if (!window_.length.counts_rows) return milestones_.empty() ? 1 : milestones_.front().number;
  const std::int64_t end = window_.slide.counts_rows ? rows_in_closed_ + window_.slide.size : rows_;
  return std::max<std::int64_t>(1, end - window_.length.size + 1);
}

void Sequencer::describe(Frontier& frontier) const noexcept {
  frontier.watermark = ended_ ? end_of_time : rows_ + 1;
  frontier.needed_from = ended_ ? end_of_time : std::min(first_needed(), rows_ + 1);
  frontier.first_open = timeline_.is_regular() ? timeline_.grid().first(frontier.watermark) : windows_closed_;
}

std::int64_t Sequencer::oldest_needed_time(std::int64_t watermark) const noexcept {
  if (ended_) return end_of_time;
  if (!milestones_.empty() && first_needed() <= rows_) return std::min(watermark, milestones_.front().time);
  return waiting_.empty() ? watermark : std::min(watermark, waiting_.front().order.time);
}

std::optional<std::int64_t> Sequencer::next_event() const noexcept {
  std::int64_t next = waiting_.empty() ? end_of_time : waiting_.front().order.time + 1;
  if (!window_.slide.counts_rows && rows_ > rows_in_closed_) next = std::min(next, interval_end_);
  return next == end_of_time ? std::nullopt : std::optional(next);
}

void Sequencer::save(Bytes& to) const {
  save_numbers(to, rows_, rows_in_closed_, windows_closed_, interval_end_, ended_, milestones_.size());
  for (const Milestone& milestone : milestones_) save_numbers(to, milestone.time, milestone.number);
  save_numbers(to, waiting_.size());
  for (const Waiting& row : waiting_) {
    save_numbers(to, row.order.time, row.order.source, row.order.arrival, row.stream, row.cells != nullptr);
    if (row.cells != nullptr) save_text(to, {row.cells, row.size});
  }
}

void Sequencer::restore(Saved& saved) {
  saved.read(rows_, rows_in_closed_, windows_closed_, interval_end_, ended_);
  milestones_.resize(saved.number<std::size_t>());
  for (Milestone& milestone : milestones_) saved.read(milestone.time, milestone.number);
  for (auto count = saved.number(); count > 0; --count) {
    RowOrder order;
    std::size_t stream = 0;
    saved.read(order.time, order.source, order.arrival, stream);
    add(order, stream, saved.number<bool>() ? std::optional(saved.text()) : std::nullopt);
  }
}

}  // namespace weir
