#include "operators/window_scan.hpp"

#include <algorithm>

namespace weir {

WindowScan::WindowScan(const Plan& plan, const Timeline& timeline, const Tables& tables, const StreamStates& streams)
    : plan_(plan),
      timeline_(timeline),
      streams_(streams),
      walker_(plan, timeline, streams, tables),
      stream_(streams.size()) {}

void WindowScan::start(const Window& window) {
  times_ = {window.start, window.end - 1};
  only_key_.reset();
  hidden_ = nullptr;
  open_stream(0);
}

void WindowScan::start_key(const Window& window, JoinKey key, const char* hidden) {
  times_ = {window.start, window.end - 1};
  only_key_ = key;
  hidden_ = hidden;
  open_stream(0);
}

void WindowScan::start_row(const Window& window, std::size_t stream, StoredRow row, JoinKey key) {
  walker_.start_matches(stream, row, key, {window.start, window.end - 1});
}

void WindowScan::open_stream(std::size_t stream) {
  while (stream > 0 && stream < streams_.size() && !keeps_right(plan_.streams[stream].kind)) ++stream;
  stream_ = stream;
  if (stream == streams_.size()) return;
  if (only_key_) {
    rows_of_key_.open(streams_[stream], only_key_->hash, times_);
  } else {
    scan_ = {times_.first, times_.last + 1};
  }
}

void WindowScan::fill(JoinedRows& joined, Work& budget) {
  while (budget > 0 && !joined.full() && !done()) {
    if (!walker_.done()) {
      if (walker_.next(budget)) joined.add(walker_.joined());
    } else if (started_ == row_count_) {
      read_rows(budget);
    } else if (streams_.size() == 1) {
      joined.add({&rows_[started_++], 1});
      --budget;
    } else {
      start_next_row();
      --budget;
    }
  }
}

void WindowScan::read_rows(Work& budget) {
  started_ = row_count_ = 0;
  if (only_key_ ? rows_of_key_.done() : scan_.done()) return open_stream(stream_ + 1);
  if (only_key_) {
    const StoredRow* row = rows_of_key_.next(streams_[stream_], only_key_->cells, budget);
    if (row == nullptr || row->cells == hidden_) return;
    rows_[row_count_++] = *row;
  } else {
    row_count_ =
        streams_[stream_].rows.read(scan_, std::span(rows_).first(std::min<std::size_t>(batch_rows, budget)), budget);
  }
  if (streams_.size() == 1) return;

  if (stream_ > 0) {
    const auto has_matched = [this](const StoredRow& row) {
      return plan_.within ? has_flag(row.cells, matched_ever) : set_flag(row.cells, matched_here, false);
    };
    row_count_ = std::remove_if(rows_.data(), rows_.data() + row_count_, has_matched) - rows_.data();
  }
  for (std::size_t step = 0; step < 3 * prefetch_distance; ++step) prefetch_ahead(step);
}

/// The stages before a row's search, as in `Joiner::index_rows`.
void WindowScan::prefetch_ahead(std::size_t step) {
  if (step < row_count_) keys_[step] = JoinKey::of(rows_[step].cells, plan_.key_cells);
  if (stream_ + 1 == streams_.size()) return;
  const StreamState& next = streams_[stream_ + 1];
  const auto hash = [&](std::size_t i) { return next.index_hash(keys_[i].hash, next.epoch(rows_[i].time)); };
  if (step < row_count_) __builtin_prefetch(&next.index->home(hash(step)));
  if (const std::size_t i = step - prefetch_distance; i < row_count_)
    prefetch_entry(guesses_[i] = next.index->guess(hash(i)));
  if (const std::size_t i = step - (2 * prefetch_distance); i < row_count_ && guesses_[i] != nullptr)
    prefetch_row(guesses_[i]->row);
}

void WindowScan::start_next_row() {
  prefetch_ahead(started_ + (3 * prefetch_distance));
  const StoredRow row = rows_[started_];
  const Range times = plan_.within ? timeline_.reach(stream_, row.time) : times_;
  walker_.start_in_window(stream_, row, keys_[started_++], times, hidden_);
}

}  // namespace weir
