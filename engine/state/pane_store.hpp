#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory_resource>
#include <span>
#include <string_view>

#include "state/pool.hpp"
#include "state/prefetch.hpp"
#include "state/row_header.hpp"
#include "state/saved.hpp"
#include "state/work.hpp"
#include "types/cell.hpp"
#include "types/numbers.hpp"

namespace weir {

/// A row in a slab. Its flag bytes lie just before its cells.
struct StoredRow {
  char* cells;
  std::int64_t time;
};

/// The rows of one stream in one shard. Time is cut into panes, and each pane has its own append-only slabs, which are
/// freed together. A stored row is its size, its time within the pane, its flags and its cells. Not thread-safe.
class PaneStore {
  struct Slab;
  struct Pane;

 public:
  /// A place in a pane, which stays valid while rows are appended.
  struct Cursor {
    Slab* slab = nullptr;
    char* at = nullptr;
  };

  /// A pass over a range of time.
  struct Scan {
    std::int64_t from = 0;
    std::int64_t before = 0;
    Cursor cursor{};

    [[nodiscard]] bool done() const noexcept { return from >= before; }
  };

  /// A follower is handed each row once, when its limit has reached the row's pane. Panes ahead of it cost nothing.
  enum Follower : std::uint8_t { joining, padding };

  /// Panes are 2^`pane_shift` wide.
  PaneStore(Account& account, unsigned pane_shift, std::size_t flag_bytes);
  PaneStore(const PaneStore&) = delete;
  PaneStore& operator=(const PaneStore&) = delete;
  ~PaneStore();

  /// Sixteen to thirty-two panes to a span.
  [[nodiscard]] static unsigned pane_shift_for(std::int64_t span) noexcept;
  /// What a row takes beyond its cells, if they are under 254 bytes.
  [[nodiscard]] static std::size_t row_overhead(unsigned pane_shift, std::size_t flag_bytes) noexcept;

  /// `cells` has `wide_copy_bytes` from its start that may be read.
  StoredRow append(std::int64_t time, std::string_view cells) {
    const StoredRow row = append_to(pane_numbered(time >> pane_shift_), time, cells);
    ++rows_;
    return row;
  }

  /// The same for rows that each have a `RowHeader`, up to the first of another stream. Returns where it stopped.
  const char* append_run(const char* rows, const char* end);

  [[nodiscard]] std::uint64_t rows() const noexcept { return rows_; }

  /// Lets a follower go on to the pane that holds `time`.
  void follow_to(Follower follower, std::int64_t time) noexcept;
  [[nodiscard]] bool has_next(Follower follower) const noexcept { return queues_[follower].first != nullptr; }
  /// The time of the next row for that follower, or `highest_int`.
  [[nodiscard]] std::int64_t next_time(Follower follower) const noexcept {
    const Pane* pane = queues_[follower].first;
    return pane == nullptr ? highest_int : peek_time(*pane, pane->cursors[follower]);
  }
  /// The follower's next rows, from one pane. It stops at a row whose time is not below `before`.
  std::size_t take(Follower follower, std::span<StoredRow> rows, std::int64_t before = highest_int) noexcept;

  /// Looks at up to `rows.size()` rows, and returns how many of them were in the range. No pane in it may be dropped.
  std::size_t read(Scan& scan, std::span<StoredRow> rows, Work& budget) const noexcept;

  /// Whether there is a pane that ends at or before `time`.
  [[nodiscard]] bool has_pane_before(std::int64_t time) const noexcept { return oldest_ < (time >> pane_shift_); }
  void drop_before(std::int64_t time, Work& budget) noexcept;
  /// It is empty: the followers start again from the beginning of time.
  void rewind() noexcept { queues_ = {}; }

  /// A row of a checkpoint, in the checkpoint's bytes.
  struct SavedRow {
    std::int64_t time;
    std::string_view flags;
    std::string_view cells;
  };
  /// Copies the slabs as they are, so the form of a stored row is also part of the checkpoint format.
  void save(Bytes& to) const;
  static void read_saved(Saved& saved, const std::function<void(const SavedRow&)>& take);
  void restore(const SavedRow& row);

 private:
  /// The longest size, time and flags, and the whole of a short copy, which also leaves the cells their padding.
  static constexpr std::size_t most_overhead = 5 + 17 + wide_copy_bytes;

  struct Slab {
    Slab* next;
    std::uint32_t size_bytes;
    /// Set once the pane has moved on to the next slab.
    std::uint32_t used_bytes;

    [[nodiscard]] char* begin() noexcept { return reinterpret_cast<char*>(this + 1); }
  };

  struct Pane {
    std::int64_t number = 0;
    char* end = nullptr;
    char* limit = nullptr;
    std::uint64_t rows = 0;
    /// A bit for each follower that has had all its rows and wants to hear of the next.
    std::uint8_t caught_up = 0;
    std::uint32_t slabs = 0;
    Slab* first = nullptr;
    Slab* last = nullptr;
    std::array<Cursor, 2> cursors{};
    std::array<Pane*, 2> next_in_queue{};
  };

  /// The panes in which a follower has rows to take.
  struct Queue {
    Pane* first = nullptr;
    Pane* last = nullptr;
    std::int64_t reached = lowest_int;
  };

  [[nodiscard]] std::size_t recent_slot(std::int64_t number) const noexcept {
    return static_cast<std::size_t>(number) % recent_.size();
  }

  Pane& pane_numbered(std::int64_t number) {
    Pane* pane = recent_[recent_slot(number)];
    return pane != nullptr && pane->number == number ? *pane : *open_pane(number);
  }

  StoredRow append_to(Pane& pane, std::int64_t time, std::string_view cells) {
    if (static_cast<std::size_t>(pane.limit - pane.end) < cells.size() + most_overhead) [[unlikely]] {
      add_slab(pane, cells.size());
    }
    if (pane.caught_up != 0) [[unlikely]] {
      wake_followers(pane);
    }
    char* at = pane.end;
    const std::size_t prefix_bytes = prefix_bytes_;
    const std::uint64_t offset = static_cast<std::uint64_t>(time) & offset_mask_;
    ++pane.rows;
    prefetch_further_on(at);
    at = write_cell_size(at, cells.size());
    store(at, offset);
    if (prefix_bytes > sizeof offset) std::memset(at + sizeof offset, 0, prefix_bytes - sizeof offset);
    pane.end = copy_wide(at + prefix_bytes, cells);
    return {at + prefix_bytes, time};
  }

  Pane* open_pane(std::int64_t number);
  void add_slab(Pane& pane, std::size_t cell_bytes);
  void wake_followers(Pane& pane) noexcept;
  void enqueue(Follower follower, Pane& pane) noexcept;
  void leave_queues(const Pane& pane) noexcept;
  [[nodiscard]] std::int64_t peek_time(const Pane& pane, Cursor cursor) const noexcept;
  std::size_t read_pane(const Pane& pane, Cursor& cursor, std::span<StoredRow> rows,
                        std::int64_t before) const noexcept;

  Account& account_;
  unsigned pane_shift_;
  std::uint64_t offset_mask_;
  /// The time and the flags.
  std::size_t prefix_bytes_;
  std::uint64_t rows_ = 0;
  std::int64_t oldest_ = highest_int;
  std::pmr::map<std::int64_t, Pane> panes_;
  std::array<Pane*, 128> recent_{};
  std::array<Queue, 2> queues_{};
};

}  // namespace weir
