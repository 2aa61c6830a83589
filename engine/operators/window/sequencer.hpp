#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include "operators/packer.hpp"
#include "operators/window/reorder_buffer.hpp"
#include "operators/window/timeline.hpp"
#include "state/pool.hpp"
#include "state/saved.hpp"

namespace weir {

/// For windows that count rows: holds rows until no earlier one can come, numbers them, and says where windows end.
class Sequencer {
 public:
  Sequencer(const Plan& plan, const Timeline& timeline, Account& account);

  /// A row that a filter has dropped has no cells, and is numbered all the same. `release` follows in the same turn.
  void add(RowOrder order, std::size_t stream, std::optional<std::string_view> cells) {
    waiting_.add({order, stream, cells});
  }

  /// Routes the rows up to `limit`, whose time is the watermark, and appends the windows that close.
  /// Returns whether it has got that far.
  bool release(RowOrder limit, Packer& packer, std::vector<WindowRun>& closing, Work& budget);

  /// Sets all that depends on row numbers.
  void describe(Frontier& frontier) const noexcept;
  /// Rows from before this time are in no open window. It is at most `watermark`.
  [[nodiscard]] std::int64_t oldest_needed_time(std::int64_t watermark) const noexcept;
  /// The watermark at which something next happens.
  [[nodiscard]] std::optional<std::int64_t> next_event() const noexcept;

  void save(Bytes& to) const;
  void restore(Saved& saved);

 private:
  /// The first row with a time.
  struct Milestone {
    std::int64_t time;
    std::int64_t number;
  };

  void number_row(const ReorderBuffer::Row& row, Packer& packer, std::vector<WindowRun>& closing);
  void close_window(std::vector<WindowRun>& closing);
  [[nodiscard]] std::int64_t first_needed() const noexcept;

  const WindowPlan& window_;
  const Timeline& timeline_;
  std::size_t streams_;
  /// Where the slide is a duration: its intervals.
  Grid intervals_;
  ReorderBuffer waiting_;
  std::pmr::deque<Milestone> milestones_;
  std::int64_t rows_ = 0;
  std::int64_t rows_in_closed_ = 0;
  std::int64_t windows_closed_ = 0;
  /// Of the slide interval that holds the last row.
  std::int64_t interval_end_ = start_of_time;
  bool ended_ = false;
};

}  // namespace weir
