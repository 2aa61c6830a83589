#include "operators/aggregate/group_writer.hpp"

#include <algorithm>
#include <utility>

namespace weir {

GroupWriter::GroupWriter(const GroupingPlan& plan, const Timeline& timeline, const OperatorContext& context)
    : plan_(plan),
      timeline_(timeline),
      // Such an output has one group, which has no cells.
      writes_empty_group_((plan.empty_windows || (plan.runs && plan.group_by.empty())) &&
                          shard_of_group({}, context.shards) == context.shard) {
  while (frame_.size() < bound_columns) frame_.add(timeline_.bound_type());
  for (const NodeId node : plan.group_by) frame_.add(context.expressions.nodes[node].type);
  for (const AggregatePlan& aggregate : plan.aggregates) frame_.add(aggregate.result);
  frame_.add({Type::integer});
  for (std::size_t column = 0; column < frame_.size(); ++column) {
    if (frame_[column].type().type == Type::string) text_columns_.push_back(column);
  }
}

bool GroupWriter::write(GroupTable& table, const Window& window, Work& budget) {
  if (!is_writing_) {
    if (writes_empty_group_) table.groups().find_or_insert({});
    next_ = table.groups().oldest();
    if (next_ == nullptr) return true;
    is_writing_ = true;
  }
  // The output was ready when the first of the waiting rows was added.
  while (rows_ > 0 || can_push(output, budget)) {
    if (next_ == nullptr) return !(is_writing_ = false);
    if (budget <= 0) break;
    add_groups(table, window, budget);
  }
  return false;
}

void GroupWriter::add_groups(GroupTable& table, const Window& window, Work& budget) {
  const std::size_t first_row = rows_;
  if (first_row == 0) frame_.clear();
  std::array<GroupTable::Group*, batch_rows> groups;
  std::int64_t* const row_counts = frame_[frame_.size() - 1].words() + first_row;
  const std::size_t room = std::min(batch_rows - first_row, static_cast<std::size_t>(budget / 2) + 1);
  std::size_t count = 0;
  GroupTable::Group* group = next_;
  for (std::size_t seen = 0; group != nullptr && seen < room; group = group->newer, ++seen, budget -= 2) {
    KeyMap::prefetch_newer(group);
    groups[count] = group;
    row_counts[count] = GroupTable::rows_of(*group);
    count += makes_row(*group) ? 1 : 0;
  }
  next_ = group;
  fill(table, window, {groups.data(), count});
  std::fill_n(windows_.data() + first_row, count, Range{window.number, window.number});
  rows_ += count;
  // Long text lies in the table, which the next window changes.
  if (rows_ == batch_rows || has_long_text(first_row)) flush();
}

void GroupWriter::fill(GroupTable& table, const Window& window, std::span<GroupTable::Group* const> groups) {
  const std::size_t first_row = rows_;
  const std::size_t count = groups.size();
  const WindowBounds bounds = timeline_.bounds(window);
  std::fill_n(frame_[0].words() + first_row, count, bounds.start);
  std::fill_n(frame_[1].words() + first_row, count, bounds.end);

  std::array<const char*, batch_rows> cells;
  for (std::size_t i = 0; i < count; ++i) cells[i] = groups[i]->key().data();
  std::size_t column = bound_columns;
  for (; column < bound_columns + plan_.group_by.size(); ++column) {
    ColumnBuffer& to = frame_[column];
    const FieldType type = to.type();
    for (std::size_t i = 0; i < count; cells[i] = skip_cell(cells[i]), ++i) {
      if (type.type == Type::string && !is_null_cell(cells[i])) {
        to.texts()[first_row + i] = Text::of(cell_text(cells[i]));
      } else {
        to.set(first_row + i, read_cell(cells[i], type));
      }
    }
  }
  for (std::size_t i = 0; i < plan_.aggregates.size(); ++i) {
    table.read_results(groups, i, timeline_.marks(window).last, frame_[column + i], first_row);
  }
}

bool GroupWriter::has_long_text(std::size_t first_row) {
  return std::ranges::any_of(text_columns_, [&](std::size_t column) {
    return std::ranges::any_of(frame_[column].texts() + first_row, frame_[column].texts() + rows_, &Text::is_long);
  });
}

void GroupWriter::flush() {
  if (rows_ == 0) return;
  const Range* windows = windows_[0].first == windows_[rows_ - 1].first ? nullptr : windows_.data();
  output.push({frame_.view(), first_rows(std::exchange(rows_, 0)), 1, windows_[0], windows});
}

Columns GroupWriter::frame_of(GroupTable& table, const Window& window, std::span<GroupTable::Group* const> groups) {
  frame_.clear();
  fill(table, window, groups);
  std::fill_n(frame_[frame_.size() - 1].words(), groups.size(), 1);
  return frame_.view();
}

}  // namespace weir
