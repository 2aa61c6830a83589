#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory_resource>
#include <span>
#include <string_view>

#include "state/pool.hpp"
#include "state/prefetch.hpp"
#include "state/work.hpp"
#include "types/cell.hpp"
#include "types/divisor.hpp"
#include "types/numbers.hpp"

namespace weir {

/// A row in a slab. Its flag bytes lie just before its cells.
struct StoredRow {
  char* cells;
  std::int64_t time;
};

/// How time is cut into panes, and what a row keeps beside its cells.
struct PaneLayout {
  /// Panes begin at `origin` plus a multiple of `width`.
  std::int64_t origin = 0;
  std::int64_t width = 1;
  /// Times within a pane are rounded down to this. If it is the width, a row keeps no time at all.
  std::int64_t unit = 1;
  std::size_t flag_bytes = 0;

  [[nodiscard]] std::size_t offset_bytes() const noexcept {
    return (std::bit_width(static_cast<std::uint64_t>((width / unit) - 1)) + 7) / 8;
  }
  /// What a row takes beyond its cells, if they are under 254 bytes.
  [[nodiscard]] std::size_t row_overhead() const noexcept { return 1 + offset_bytes() + flag_bytes; }
};

/// The rows of one stream in one shard. Each pane has a *run* of append-only slabs for each partition of the keys, and
/// they are freed together. A stored row is its size, its time within the pane, its flags and its cells.
/// Not thread-safe.
class PaneStore {
  struct Slab;
  struct Pane;
  using Panes = std::pmr::map<std::int64_t, Pane>;

  /// A place in a run, which stays valid while rows are appended.
  struct Cursor {
    Slab* slab = nullptr;
    char* at = nullptr;
  };

 public:
  /// A pass over one partition of some panes, none of which may be dropped meanwhile.
  class Scan {
   public:
    /// Of the rows last read.
    std::int64_t pane_start = 0;

   private:
    friend PaneStore;
    Panes::const_iterator pane_;
    std::int64_t last_pane_ = 0;
    std::size_t partition_ = 0;
    Cursor cursor_;
  };

  /// A follower is handed each row once, when its limit has reached the row's pane. Panes ahead of it cost nothing.
  /// A store that is followed has one partition.
  enum Follower : std::uint8_t { joining, padding };

  /// Gives the byte whose highest bits are a row's partition.
  using PartitionOf = std::function<std::uint8_t(const char* cells)>;
  static constexpr unsigned most_partition_bits = 8;

  PaneStore(Account& account, const PaneLayout& layout);
  PaneStore(const PaneStore&) = delete;
  PaneStore& operator=(const PaneStore&) = delete;
  ~PaneStore();

  [[nodiscard]] const PaneLayout& layout() const noexcept { return layout_; }
  [[nodiscard]] std::uint64_t rows() const noexcept { return rows_; }
  /// About the most rows that a pane has had.
  [[nodiscard]] std::uint64_t fullest_pane_rows() const noexcept { return fullest_pane_rows_; }

  /// `cells` has `wide_copy_bytes` from its start that may be read. The row's flags are zero.
  StoredRow append(std::int64_t time, std::string_view cells, std::uint8_t partition = 0);
  /// The same for up to 256 rows. `Rows` has `size()`, and by row `word()`, its time, `cells()` and `partition()`.
  template <typename Rows>
  [[gnu::always_inline]] inline void append_all(const Rows& rows);

  /// Gives every pane 2^`bits` partitions, which moves its rows. Returns whether it is done.
  bool partition(unsigned bits, const PartitionOf& partition_of, Work& budget);

  /// Lets a follower go on to the pane that holds `time`.
  void follow_to(Follower follower, std::int64_t time) noexcept;
  [[nodiscard]] bool has_next(Follower follower) const noexcept { return queues_[follower].first != nullptr; }
  /// The time of the next row for that follower, or `highest_int`.
  [[nodiscard]] std::int64_t next_time(Follower follower) const noexcept;
  /// The follower's next rows, from one pane. It stops at a row whose time is not below `before`.
  std::size_t take(Follower follower, std::span<StoredRow> rows, std::int64_t before = highest_int) noexcept;
  /// It is empty: the followers start again from the beginning of time.
  void rewind() noexcept { queues_ = {}; }

  /// Over the whole panes that hold these times.
  [[nodiscard]] Scan scan(std::int64_t first_time, std::int64_t last_time, std::size_t partition) const noexcept;
  /// Calls `visit(i, cells, offset)` for up to `most` rows of one pane, and returns how many: 0 at the scan's end.
  /// A row's time is `scan.pane_start` plus `offset` units.
  template <typename Visit>
  [[gnu::always_inline]] inline std::size_t read(Scan& scan, std::size_t most, Visit visit) const;
  /// Calls `visit(time, flags, cells)` for every row.
  void each_row(const std::function<void(std::int64_t, std::string_view, std::string_view)>& visit) const;

  /// Whether there is a pane that ends at or before `time`.
  [[nodiscard]] bool has_pane_before(std::int64_t time) const noexcept {
    return retired_ != nullptr || time >= oldest_end_;
  }
  void drop_before(std::int64_t time, Work& budget) noexcept;

 private:
  /// The longest size, time and flags, and the whole of a short copy, which also leaves the cells their padding.
  static constexpr std::size_t most_overhead = 5 + 17 + wide_copy_bytes;

  struct Slab {
    Slab* next;
    std::uint32_t size_bytes;
    /// Set once the run has moved on to the next slab.
    std::uint32_t used_bytes;

    [[nodiscard]] char* begin() noexcept { return reinterpret_cast<char*>(this + 1); }
  };

  struct Run {
    char* end = nullptr;
    /// A row fits if its cells, put at `end`, would stay below this.
    char* limit = nullptr;
    Slab* first = nullptr;
    Slab* last = nullptr;

    [[nodiscard]] const char* end_of(Slab* slab) const noexcept {
      return slab == last ? end : slab->begin() + slab->used_bytes;
    }
  };

  struct Pane {
    explicit Pane(Account& account) : runs(&account) {}

    std::int64_t start = 0;
    std::pmr::vector<Run> runs;
    std::uint64_t rows = 0;
    /// What turns a partition byte into a run.
    std::uint8_t shift = most_partition_bits;
    /// A bit for each follower that has had all its rows and wants to hear of the next.
    std::uint8_t caught_up = 0;
    std::uint32_t slabs = 0;
    std::array<Cursor, 2> cursors{};
    std::array<Pane*, 2> next_in_queue{};
  };

  /// The panes in which a follower has rows to take.
  struct Queue {
    Pane* first = nullptr;
    Pane* last = nullptr;
    std::int64_t reached = lowest_int;
  };

  struct Recent {
    std::int64_t number = lowest_int;
    Pane* pane = nullptr;
  };

  [[nodiscard]] std::int64_t pane_of(std::int64_t time) const noexcept {
    return by_width_.floor_divide(time - layout_.origin);
  }
  [[nodiscard]] Recent& recent(std::int64_t number) noexcept {
    return recent_[static_cast<std::size_t>(number) % recent_.size()];
  }
  Pane& pane_numbered(std::int64_t number) {
    return recent(number).number == number ? *recent(number).pane : open_pane(number);
  }
  Pane& open_pane(std::int64_t number);
  char* append_to(Pane& pane, Run& run, std::uint64_t offset, std::string_view cells);
  void add_slab(Pane& pane, Run& run, std::size_t cell_bytes);
  void retire_slabs(Pane& pane) noexcept;
  void free_retired_slab() noexcept;
  void wake_followers(Pane& pane) noexcept;
  void enqueue(Follower follower, Pane& pane) noexcept;
  void leave_queues(const Pane& pane) noexcept;
  /// Calls `visit(i, cells, offset)` until it returns false, or `most` rows have been read.
  template <typename Visit>
  [[gnu::always_inline]] inline std::size_t read_run(const Run& run, Cursor& cursor, std::size_t most,
                                                     Visit visit) const;

  Account& account_;
  PaneLayout layout_;
  Divisor by_width_;
  Divisor by_unit_;
  std::uint64_t offset_mask_;
  /// The time and the flags.
  std::size_t prefix_bytes_;
  unsigned partition_bits_ = 0;
  std::uint64_t rows_ = 0;
  std::uint64_t fullest_pane_rows_ = 0;
  std::int64_t oldest_end_ = highest_int;
  Panes panes_;
  /// Slabs that belong to no pane, and are still to be freed.
  Slab* retired_ = nullptr;
  std::array<Recent, 128> recent_{};
  std::array<Queue, 2> queues_{};
};

template <typename Rows>
void PaneStore::append_all(const Rows& rows) {
  // Finding all the runs first keeps each row from waiting for the one before.
  std::array<Run*, 256> runs;
  std::array<std::uint64_t, 256> offsets;
  const std::size_t count = rows.size();
  const std::size_t overhead = 1 + prefix_bytes_;
  const bool has_offsets = offset_mask_ != 0;
  const Divisor by_width = by_width_;
  const std::int64_t origin = layout_.origin;
  for (std::size_t row = 0; row < count; ++row) {
    Pane& pane = pane_numbered(by_width.floor_divide(rows.word(row) - origin));
    if (pane.caught_up != 0) [[unlikely]] {
      wake_followers(pane);
    }
    runs[row] = &pane.runs[rows.partition(row) >> pane.shift];
    offsets[row] = has_offsets ? by_unit_.floor_divide(rows.word(row) - pane.start) : 0;
    ++pane.rows;
  }
  // Such a row's size, time and flags are one word.
  const std::size_t short_row = overhead <= sizeof(std::uint64_t) ? null_cell : 0;
  for (std::size_t row = 0; row < count; ++row) {
    Run& run = *runs[row];
    const std::string_view cells = rows.cells(row);
    char* const at = run.end;
    if (cells.size() >= short_row || static_cast<std::ptrdiff_t>(cells.size()) >= run.limit - at) [[unlikely]] {
      append_to(pane_numbered(pane_of(rows.word(row))), run, offsets[row], cells);
      continue;
    }
    run.end = at + overhead + cells.size();
    prefetch_next_lines(at);
    store(at, (offsets[row] << 8U) | cells.size());
    copy_wide(at + overhead, cells);
  }
  rows_ += count;
}

template <typename Visit>
std::size_t PaneStore::read_run(const Run& run, Cursor& cursor, std::size_t most, Visit visit) const {
  if (cursor.slab == nullptr) {
    if (run.first == nullptr) return 0;
    cursor = {run.first, run.first->begin()};
  }
  const std::uint64_t offset_mask = offset_mask_;
  const std::size_t prefix_bytes = prefix_bytes_;
  std::size_t count = 0;
  for (;; cursor = {cursor.slab->next, cursor.slab->next->begin()}) {
    const char* const end = run.end_of(cursor.slab);
    char* at = cursor.at;
    // Slabs are short and were written long ago, so the next one is fetched while this one is read.
    const std::uintptr_t ahead = cursor.slab == run.last ? 0
                                                         : reinterpret_cast<std::uintptr_t>(cursor.slab->next) -
                                                               reinterpret_cast<std::uintptr_t>(cursor.slab);
    for (; at != end && count != most; ++count) {
      prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + ahead));
      const std::string_view sized = cell_text(at);
      char* const prefix = at + (sized.data() - at);
      if (!visit(count, prefix + prefix_bytes, load<std::uint64_t>(prefix) & offset_mask)) break;
      at = prefix + prefix_bytes + sized.size();
    }
    cursor.at = at;
    if (at != end || cursor.slab == run.last) return count;
  }
}

template <typename Visit>
std::size_t PaneStore::read(Scan& scan, std::size_t most, Visit visit) const {
  for (; scan.pane_ != panes_.end() && scan.pane_->first <= scan.last_pane_; ++scan.pane_, scan.cursor_ = {}) {
    const Pane& pane = scan.pane_->second;
    scan.pane_start = pane.start;
    const std::size_t count =
        read_run(pane.runs[scan.partition_], scan.cursor_, most, [&](std::size_t i, char* cells, std::uint64_t offset) {
          visit(i, cells, offset);
          return true;
        });
    if (count > 0) return count;
  }
  return 0;
}

}  // namespace weir
