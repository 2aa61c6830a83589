#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "operators/window/timeline.hpp"
#include "plan/physical/physical_plan.hpp"
#include "state/fixed_vector.hpp"
#include "state/join_index.hpp"
#include "state/key.hpp"
#include "state/pane_store.hpp"
#include "state/prefetch.hpp"
#include "state/work.hpp"
#include "types/limits.hpp"

namespace weir {

/// The bits beside a joined stream's row.
enum RowFlag : std::uint8_t {
  /// It has matched in some window.
  matched_ever,
  /// It has been written as unmatched.
  written_padded,
  /// Grace has let it in, and the closed windows that hold it are still to be corrected.
  uncorrected,
  /// On the first stream's rows, this plus s - 1: it has been joined to stream s.
  joined_to,
};

[[nodiscard]] inline bool has_flag(const char* cells, unsigned flag) noexcept {
  return (load<std::uint8_t>(cells - 1 - (flag / 8)) & (1U << (flag % 8))) != 0;
}

/// Returns what the flag was.
inline bool set_flag(char* cells, unsigned flag, bool on = true) noexcept {
  char* byte = cells - 1 - (flag / 8);
  const unsigned bits = load<std::uint8_t>(byte);
  const unsigned bit = 1U << (flag % 8);
  store(byte, static_cast<std::uint8_t>(on ? bits | bit : bits & ~bit));
  return (bits & bit) != 0;
}

[[nodiscard]] inline bool keeps_left(JoinKind kind) noexcept {
  return kind == JoinKind::left || kind == JoinKind::full;
}
[[nodiscard]] inline bool keeps_right(JoinKind kind) noexcept {
  return kind == JoinKind::right || kind == JoinKind::full;
}

/// Asks for the first and the last line that a search will read. The row may have been freed.
inline void prefetch_row(StoredRow row) noexcept {
  prefetch(row.cells - 1);
  prefetch(row.cells + 15);
}

struct JoinKey {
  std::string_view cells;
  std::uint64_t hash = 0;

  [[nodiscard, gnu::always_inline]] static JoinKey of(const char* row, std::size_t key_cells) noexcept {
    const std::string_view cells = leading_cells(row, key_cells);
    return {cells, hash_key(cells)};
  }
};

/// What one shard holds of one input of a join. All streams share one join index, in which a key's slots for each of
/// them lie side by side: one cache line serves both the search and the insert.
class StreamState {
 public:
  /// `shared_index` is null if nothing searches this stream. With `long_lived` rows, it holds far more than a window.
  StreamState(Pool& pool, std::int64_t span, std::size_t stream, std::size_t streams, const PaneLayout& layout,
              JoinIndex* shared_index, bool long_lived)
      : slab_account(pool),
        rows(slab_account, layout),
        index(shared_index),
        stream_(stream),
        key_bits_(~(std::bit_ceil(streams) - 1)),
        epoch_shift_(long_lived
                         ? std::min(62U, static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(span))) + 4)
                         : 0) {
    static_assert(limits::streams - 1 <= JoinIndex::sibling_bits);
  }

  [[nodiscard]] bool has_epochs() const noexcept { return epoch_shift_ != 0; }
  [[nodiscard]] std::int64_t epoch(std::int64_t time) const noexcept { return has_epochs() ? time >> epoch_shift_ : 0; }

  /// One stream may be pushed hours ahead of another. Mixing the time into the hash keeps a search from walking
  /// through all that a key has seen in those hours.
  [[nodiscard]] std::uint32_t index_hash(std::uint64_t key_hash, std::int64_t epoch) const noexcept {
    return static_cast<std::uint32_t>(((key_hash + (static_cast<std::uint64_t>(epoch) * 0x9E37'79B1U)) & key_bits_) |
                                      stream_);
  }
  /// What turns this stream's hashes into the other's.
  [[nodiscard]] std::uint32_t bits_towards(const StreamState& other) const noexcept {
    return static_cast<std::uint32_t>(stream_ ^ other.stream_);
  }

  /// Whether all rows within `span` of this time have its epoch.
  [[nodiscard]] bool is_inside_epoch(std::int64_t time, std::int64_t span) const noexcept {
    return epoch(time - span) == epoch(time + span);
  }

  Account slab_account;

  PaneStore rows;
  JoinIndex* index;
  /// Rows below this time may have been freed.
  std::int64_t expired_before = start_of_time;
  Counter rows_held;

 private:
  // Wider than a hash, so that a loop that stores hashes need not read them again.
  std::size_t stream_;
  std::size_t key_bits_;
  std::size_t epoch_shift_;
};

using StreamStates = FixedVector<StreamState>;

/// A search for the indexed rows of one key in a range of time. It survives inserts, but not expiry.
class Candidates {
 public:
  void open(const StreamState& stream, std::uint64_t key_hash, Range times) noexcept {
    times_ = {std::max(times.first, stream.expired_before), times.last};
    epochs_ = {stream.epoch(times_.first), stream.epoch(times_.last)};
    key_hash_ = key_hash;
    entry_ = nullptr;
  }
  void close() noexcept {
    entry_ = nullptr;
    epochs_ = {1, 0};
  }

  [[nodiscard]] bool done() const noexcept { return entry_ == nullptr && epochs_.empty(); }

  /// Null when it is done or the budget is spent.
  [[nodiscard]] const StoredRow* next(const StreamState& stream, std::string_view key, Work& budget) noexcept {
    const JoinIndex& index = *stream.index;
    while (budget > 0) {
      if (entry_ == nullptr) {
        if (epochs_.empty()) break;
        entry_ = index.newest(stream.index_hash(key_hash_, epochs_.first++));
        continue;
      }
      --budget;
      const StoredRow& row = entry_->row;
      entry_ = index.older(*entry_);
      if (times_.holds(row.time) && starts_with_key(row.cells, key)) return &row;
    }
    return nullptr;
  }

 private:
  const JoinIndex::Entry* entry_ = nullptr;
  Range epochs_{1, 0};
  Range times_;
  std::uint64_t key_hash_ = 0;
};

}  // namespace weir
