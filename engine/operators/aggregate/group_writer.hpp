#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "operators/aggregate/group_table.hpp"
#include "operators/context.hpp"
#include "operators/operator.hpp"

namespace weir {

/// Passes each batch to all its outputs.
class Fanout final : public Operator {
 public:
  void push(const Batch& batch) override { emit(batch); }
};

/// Turns groups into batches of the group frame.
class GroupWriter {
 public:
  GroupWriter(const GroupingPlan& plan, const Timeline& timeline, const OperatorContext& context);

  Fanout output;

  /// Writes a window's groups. Returns whether it is done with the table. Until then, call it again with the same
  /// unchanged table. Small windows share a batch, so the last rows wait for `flush`.
  bool write(GroupTable& table, const Window& window, Work& budget);
  void flush();

  /// The frame of some groups, with a row for each, and 1 for their rows. The output is ready, and no row waits.
  [[nodiscard]] Columns frame_of(GroupTable& table, const Window& window, std::span<GroupTable::Group* const> groups);

  /// This shard writes the one group even while that has no rows.
  [[nodiscard]] bool writes_empty_group() const noexcept { return writes_empty_group_; }
  [[nodiscard]] bool makes_row(GroupTable::Group& group) const noexcept {
    return GroupTable::rows_of(group) > 0 || writes_empty_group_;
  }

  static constexpr std::size_t bound_columns = 2;

 private:
  void add_groups(GroupTable& table, const Window& window, Work& budget);
  /// Behind the waiting rows, all but the last column.
  void fill(GroupTable& table, const Window& window, std::span<GroupTable::Group* const> groups);
  /// Of the rows from this one on.
  [[nodiscard]] bool has_long_text(std::size_t first_row);

  const GroupingPlan& plan_;
  const Timeline& timeline_;
  bool writes_empty_group_;
  ColumnSet frame_;
  std::vector<std::size_t> text_columns_;
  /// In the frame, and not yet pushed.
  std::size_t rows_ = 0;
  std::array<Range, batch_rows> windows_{};
  bool is_writing_ = false;
  GroupTable::Group* next_ = nullptr;
};

}  // namespace weir
