#include "operators/join/window_scan.hpp"

#include <algorithm>

#include "state/prefetch.hpp"

namespace weir {

WindowScan::WindowScan(const Plan& plan, const Timeline& timeline, const Tables& tables, const StreamStates& streams)
    : plan_(plan),
      timeline_(timeline),
      streams_(streams),
      walker_(plan, timeline, streams, tables),
      joins_pairs_(streams.size() == 2 && !plan.within && !streams[1].has_epochs() && !plan.streams[1].condition &&
                   !plan.streams[0].after && !plan.streams[1].after),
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
      if (joins_pairs_ && stream_ == 0 && hidden_ == nullptr) join_guesses(joined, budget);
      if (started_ < row_count_) start_next_row();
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
  guess_partners();
}

/// In the passes of `Joiner::index_rows`.
void WindowScan::guess_partners() {
  const std::size_t count = row_count_;
  const std::size_t key_cells = plan_.key_cells;
  const StreamState* next = stream_ + 1 < streams_.size() ? &streams_[stream_ + 1] : nullptr;
  for (std::size_t i = 0; i < count; ++i) {
    const JoinKey key = keys_[i] = JoinKey::of(rows_[i].cells, key_cells);
    if (next != nullptr)
      prefetch(&next->index->home(hashes_[i] = next->index_hash(key.hash, next->epoch(rows_[i].time))));
  }
  for (std::size_t i = 0; i < count; ++i) {
    guesses_[i] = next != nullptr ? next->index->guess(hashes_[i]) : nullptr;
    if (guesses_[i] != nullptr) prefetch_entry(guesses_[i]);
  }
  for (std::size_t i = 0; i < JoinIndex::Batch::look_ahead; ++i) prefetch_partner(i);
}

inline void WindowScan::prefetch_partner(std::size_t row) const noexcept {
  if (row < row_count_ && guesses_[row] != nullptr) prefetch_row(guesses_[row]->row);
}

/// Most rows have no candidate or one, which is their guess. This stops at a row that needs a walk.
void WindowScan::join_guesses(JoinedRows& joined, Work& budget) {
  const StreamState& other = streams_[1];
  const JoinKind kind = plan_.streams[1].kind;
  const Range times = times_.within({other.expired_before, end_of_time});
  const std::size_t end =
      std::min({row_count_, started_ + batch_rows - joined.size(), started_ + static_cast<std::size_t>(budget)});
  std::size_t size = joined.size();
  std::size_t row = started_;
  for (; row < end; ++row) {
    const JoinIndex::Entry* guess = guesses_[row];
    if (guess != nullptr && (guess->hash != hashes_[row] || other.index->older(*guess) != nullptr)) break;
    prefetch_partner(row + JoinIndex::Batch::look_ahead);
    const std::string_view key = keys_[row].cells;
    const bool matches = guess != nullptr && times.holds(guess->row.time) && starts_with_key(guess->row.cells, key) &&
                         !has_null_cell(key);
    if (!matches && !keeps_left(kind)) continue;
    if (matches && keeps_right(kind)) set_flag(guess->row.cells, matched_here);
    joined.set(size, 0, rows_[row]);
    joined.set(size++, 1, matches ? guess->row : StoredRow{});
  }
  budget -= static_cast<Work>(row - started_);
  started_ = row;
  joined.resize(size);
}

void WindowScan::start_next_row() {
  prefetch_partner(started_ + JoinIndex::Batch::look_ahead);
  const StoredRow row = rows_[started_];
  const Range times = plan_.within ? timeline_.reach(stream_, row.time) : times_;
  walker_.start_in_window(stream_, row, keys_[started_++], times, hidden_);
}

}  // namespace weir
