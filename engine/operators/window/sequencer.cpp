#include "operators/window/sequencer.hpp"

#include <algorithm>

namespace weir {

Sequencer::Sequencer(const Plan& plan, const Timeline& timeline, Account& account)
    : window_(*plan.window),
      timeline_(timeline),
      streams_(plan.streams.size()),
      intervals_(window_.slide.size, window_.slide.size, window_.closed, window_.offset),
      waiting_(plan.streams.size(), account),
      milestones_(&account) {}

bool Sequencer::release(RowOrder limit, Packer& packer, std::vector<WindowRun>& closing, Work& budget) {
  const auto has_due_row = [&] { return !waiting_.empty() && waiting_.first_order() <= limit; };
  waiting_.commit();
  for (; budget > 0 && has_due_row(); waiting_.pop()) {
    const ReorderBuffer::Row row = waiting_.first();
    number_row(row, packer, closing);
    // Long rows cost more, which bounds the bytes that a turn sends.
    budget -= std::max<Work>(4, row.cells ? static_cast<Work>(row.cells->size() / 16) : 0);
  }
  waiting_.trim();
  if (has_due_row()) return false;
  ended_ = limit.time == end_of_time;
  const bool is_due = ended_ || (!window_.slide.counts_rows && limit.time >= interval_end_);
  if (is_due) close_window(closing);
  return true;
}

void Sequencer::number_row(const ReorderBuffer::Row& row, Packer& packer, std::vector<WindowRun>& closing) {
  const std::int64_t time = row.order.time;
  if (!window_.slide.counts_rows && time >= interval_end_) {
    close_window(closing);
    interval_end_ = intervals_.end(intervals_.last(time));
  }
  ++rows_;
  if (row.cells) packer.route(row.stream, rows_, *row.cells);
  if (milestones_.empty() || milestones_.back().time != time) milestones_.push_back({time, rows_});
  if (!window_.length.counts_rows) {
    while (milestones_.front().time <= time - window_.length.size) milestones_.pop_front();
  }
  if (window_.slide.counts_rows && rows_ - rows_in_closed_ == window_.slide.size) close_window(closing);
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
  return waiting_.empty() ? watermark : std::min(watermark, waiting_.first_order().time);
}

std::optional<std::int64_t> Sequencer::next_event() const noexcept {
  std::int64_t next = waiting_.empty() ? end_of_time : waiting_.first_order().time + 1;
  if (!window_.slide.counts_rows && rows_ > rows_in_closed_) next = std::min(next, interval_end_);
  return next == end_of_time ? std::nullopt : std::optional(next);
}

void Sequencer::save(Bytes& to) const {
  save_numbers(to, rows_, rows_in_closed_, windows_closed_, interval_end_, ended_, milestones_.size());
  for (const Milestone& milestone : milestones_) save_numbers(to, milestone.time, milestone.number);
  save_numbers(to, waiting_.size());
  waiting_.each([&to](const ReorderBuffer::Row& row) {
    save_numbers(to, row.order.time, row.order.source, row.order.arrival, row.stream, row.cells.has_value());
    if (row.cells) save_text(to, *row.cells);
  });
}

void Sequencer::restore(Saved& saved) {
  saved.read(rows_, rows_in_closed_, windows_closed_, interval_end_, ended_);
  milestones_.resize(saved.number<std::size_t>());
  for (Milestone& milestone : milestones_) saved.read(milestone.time, milestone.number);
  for (auto count = saved.number(); count > 0; --count) {
    RowOrder order;
    std::size_t stream = 0;
    saved.read(order.time, order.source, order.arrival, stream);
    Saved::require(stream < streams_);
    add(order, stream, saved.number<bool>() ? std::optional(saved.text()) : std::nullopt);
  }
  waiting_.commit();
}

}  // namespace weir
