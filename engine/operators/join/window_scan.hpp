#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "operators/join/joined_rows.hpp"
#include "operators/join/walker.hpp"

namespace weir {

/// Joins one window on its own, padding and all. Every row in it has been indexed.
class WindowScan {
 public:
  WindowScan(const Plan& plan, const Timeline& timeline, const Tables& tables, const StreamStates& streams);

  void start(const Window& window);
  /// Only the rows of one key, and as if `hidden` were not there.
  void start_key(const Window& window, JoinKey key, const char* hidden);
  /// Only the joined rows that hold this row. All joins are inner.
  void start_row(const Window& window, std::size_t stream, StoredRow row, JoinKey key);

  /// Adds joined rows until `joined` is full or the budget is spent.
  void fill(JoinedRows& joined, Work& budget);
  [[nodiscard]] bool done() const noexcept { return stream_ == streams_.size() && walker_.done(); }

 private:
  void open_stream(std::size_t stream);
  void read_rows(Work& budget);
  void guess_partners();
  void prefetch_partner(std::size_t row) const noexcept;
  void join_guesses(JoinedRows& joined, Work& budget);
  void start_next_row();

  const Plan& plan_;
  const Timeline& timeline_;
  const StreamStates& streams_;
  Walker walker_;
  /// Two streams meet in a window with no further terms, so most rows need no walk.
  bool joins_pairs_;
  Range times_;
  std::optional<JoinKey> only_key_;
  const char* hidden_ = nullptr;

  /// Whose rows come first in the joined rows: the first stream, then each that a right or full join keeps.
  std::size_t stream_;
  PaneStore::Scan scan_;
  Candidates rows_of_key_;
  std::array<StoredRow, batch_rows> rows_{};
  std::array<JoinKey, batch_rows> keys_{};
  /// In the next stream.
  std::array<std::uint32_t, batch_rows> hashes_{};
  std::array<const JoinIndex::Entry*, batch_rows> guesses_{};
  std::size_t row_count_ = 0;
  std::size_t started_ = 0;
};

}  // namespace weir
