#include "operators/aggregate/group_writer.hpp"

#include <algorithm>
#include <utility>

namespace weir {
namespace {

constexpr std::size_t bound_columns = 2;

}  // namespace

GroupWriter::GroupWriter(const GroupingPlan& plan, const OperatorContext& context)
    : plan_(plan),
      timeline_(context.timeline),
      // Such an output has one group, which has no cells.
      writes_empty_windows_(plan.empty_windows && shard_of_group({}, context.shards) == context.shard) {
  while (frame_.size() < bound_columns) frame_.add(timeline_.bound_type());
  for (const NodeId node : plan.group_by) frame_.add(context.expressions.nodes[node].type);
  for (const AggregatePlan& aggregate : plan.aggregates) frame_.add(aggregate.result);
  frame_.add({Type::integer});
}

bool GroupWriter::write(GroupTable& table, const Window& window, Work& budget) {
  if (!std::exchange(is_writing_, true)) {
    if (writes_empty_windows_) table.groups().find_or_insert({});
    next_ = table.groups().oldest();
  }
  while (can_push(*output, budget)) {
    if (next_ == nullptr) return !(is_writing_ = false);
    write_groups(table, window, budget);
  }
  return false;
}

void GroupWriter::write_groups(GroupTable& table, const Window& window, Work& budget) {
  const std::size_t first_result = bound_columns + plan_.group_by.size();
  const std::int64_t first_kept = timeline_.marks(window).last;
  std::size_t rows = 0;
  frame_.clear();
  for (; next_ != nullptr && rows < batch_rows && budget > 0; next_ = next_->newer, budget -= 2) {
    if (!makes_row(*next_)) continue;
    frame_.unpack(rows, next_->key().data(), bound_columns, plan_.group_by.size());
    for (std::size_t i = 0; i < plan_.aggregates.size(); ++i) {
      frame_[first_result + i].set(rows, table.result(*next_, i, first_kept));
    }
    frame_[frame_.size() - 1].words()[rows++] = GroupTable::rows_of(*next_);
  }
  if (rows > 0) write_frame(window, rows, 1);
}

void GroupWriter::write_frame(const Window& window, std::size_t rows, int sign) {
  const WindowBounds bounds = timeline_.bounds(window);
  std::fill_n(frame_[0].words(), rows, bounds.start);
  std::fill_n(frame_[1].words(), rows, bounds.end);
  output->push({frame_.view(), first_rows(rows), sign, {window.number, window.number}});
}

bool GroupWriter::pack_results(GroupTable& table, GroupTable::Group* group, Bytes& results) const {
  if (group == nullptr || !makes_row(*group)) return false;
  for (std::size_t i = 0; i < plan_.aggregates.size(); ++i) append_cell(results, table.result(*group, i, lowest_int));
  return true;
}

void GroupWriter::write_packed(const Window& window, std::string_view group, std::string_view results, int sign) {
  frame_.clear();
  frame_.unpack(0, group.data(), bound_columns, plan_.group_by.size());
  frame_.unpack(0, results.data(), bound_columns + plan_.group_by.size(), plan_.aggregates.size());
  write_frame(window, 1, sign);
}

}  // namespace weir
