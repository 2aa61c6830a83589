#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "operators/aggregate/group_table.hpp"
#include "operators/context.hpp"
#include "operators/operator.hpp"

namespace weir {

/// Turns groups into batches of the group frame.
class GroupWriter {
 public:
  GroupWriter(const GroupingPlan& plan, const OperatorContext& context);

  Operator* output = nullptr;

  /// Writes a window's groups. Returns whether it is done, and the output has finished with them. Until then, call it
  /// again with the same unchanged table.
  bool write(GroupTable& table, const Window& window, Work& budget);

  /// Appends a group's results as cells. Returns false, and appends nothing, if the group makes no row.
  bool pack_results(GroupTable& table, GroupTable::Group* group, Bytes& results) const;
  /// Writes one row of a correction. The output is ready.
  void write_packed(const Window& window, std::string_view group, std::string_view results, int sign);

 private:
  [[nodiscard]] bool makes_row(GroupTable::Group& group) const noexcept {
    return GroupTable::rows_of(group) > 0 || writes_empty_windows_;
  }
  void write_groups(GroupTable& table, const Window& window, Work& budget);
  void write_frame(const Window& window, std::size_t rows, int sign);

  const GroupingPlan& plan_;
  const Timeline& timeline_;
  bool writes_empty_windows_;
  ColumnSet frame_;
  bool is_writing_ = false;
  GroupTable::Group* next_ = nullptr;
};

}  // namespace weir
