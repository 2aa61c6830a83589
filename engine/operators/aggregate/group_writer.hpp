#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "operators/aggregate/group_table.hpp"
#include "operators/context.hpp"
#include "operators/operator.hpp"

namespace weir {

/// Turns groups into batches of the group frame.
class GroupWriter {
 public:
  GroupWriter(const GroupingPlan& plan, const OperatorContext& context);

  Operator* output = nullptr;

  /// Writes a window's groups. Returns whether it is done with the table. Until then, call it again with the same
  /// unchanged table. Small windows share a batch, so the last rows wait for `flush`.
  bool write(GroupTable& table, const Window& window, Work& budget);
  void flush(int sign = 1);

  /// Appends a group's results as cells. Returns false, and appends nothing, if the group makes no row.
  bool pack_results(GroupTable& table, GroupTable::Group* group, Bytes& results) const;
  /// Writes one row of a correction. The output is ready, and no row waits.
  void write_packed(const Window& window, std::string_view group, std::string_view results, int sign);

 private:
  [[nodiscard]] bool makes_row(GroupTable::Group& group) const noexcept {
    return GroupTable::rows_of(group) > 0 || writes_empty_windows_;
  }
  void add_groups(GroupTable& table, const Window& window, Work& budget);
  void add_rows(const Window& window, std::size_t count);
  /// Of the rows from this one on.
  [[nodiscard]] bool has_long_text(std::size_t first_row);

  const GroupingPlan& plan_;
  const Timeline& timeline_;
  bool writes_empty_windows_;
  ColumnSet frame_;
  std::vector<std::size_t> text_columns_;
  /// In the frame, and not yet pushed.
  std::size_t rows_ = 0;
  std::array<Range, batch_rows> windows_{};
  bool is_writing_ = false;
  GroupTable::Group* next_ = nullptr;
};

}  // namespace weir
