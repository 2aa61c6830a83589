#include "operators/aggregate/group_writer.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace weir {
namespace {

constexpr std::size_t bound_columns = 2;

Type ranked_type(const Plan& plan, const OutputPlan& output) noexcept {
  return output.top ? plan.nodes[output.values[output.top->column]].type.type : Type::null;
}

bool wants_highest(const OutputPlan& output) noexcept { return output.top && !output.top->ascending; }

}  // namespace

GroupWriter::GroupWriter(const Plan& plan, const OutputPlan& output, const Timeline& timeline, const Tables& tables,
                         const RowEncoder& encoder, RowsOut out, Account& account)
    : output_(output),
      timeline_(timeline),
      encoder_(encoder),
      out_(std::move(out)),
      evaluator_({plan.nodes, tables}),
      results_(plan.grace.has_value()),
      ranker_(ranked_type(plan, output), wants_highest(output)),
      top_(BestFirst(ranked_type(plan, output), wants_highest(output)), &account) {
  const Value bound = timeline.bound_value(0);
  while (frame_.size() < bound_columns) frame_.add({bound.type(), bound.scale()});
  for (const NodeId node : output.group_by) frame_.add(plan.nodes[node].type);
  for (const AggregatePlan& aggregate : output.aggregates) frame_.add(aggregate.result);
}

bool GroupWriter::write(GroupTable& table, const Window& window, Work& budget) {
  if (phase_ == Phase::idle) {
    if (output_.empty_windows) table.groups().find_or_insert({});
    phase_ = output_.top ? Phase::ranking : Phase::writing;
    next_ = table.groups().oldest();
  }
  while (next_ != nullptr) {
    if (budget <= 0) return false;
    load_groups(table, window, budget);
    if (phase_ == Phase::writing) {
      if (output_.top) keep_top_rows();
      write_rows(1);
      continue;
    }
    rank_rows();
    if (next_ != nullptr) continue;
    phase_ = Phase::writing;
    next_ = table.groups().oldest();
  }
  phase_ = Phase::idle;
  top_.clear();
  top_rows_ = 0;
  return true;
}

void GroupWriter::load_groups(GroupTable& table, const Window& window, Work& budget) {
  const std::size_t first_result = bound_columns + output_.group_by.size();
  const std::int64_t first_kept = timeline_.marks(window).last;
  std::size_t rows = 0;
  frame_.clear();
  for (; next_ != nullptr && rows < batch_rows && budget > 0; next_ = next_->newer, budget -= 2) {
    if (!makes_row(*next_)) continue;
    frame_.unpack(rows, next_->key().data(), bound_columns, output_.group_by.size());
    for (std::size_t i = 0; i < output_.aggregates.size(); ++i) {
      frame_[first_result + i].set(rows, table.result(*next_, i, first_kept));
    }
    copies_[rows++] = output_.repeats_groups ? GroupTable::rows_of(*next_) : 1;
  }
  begin_frame(window, rows);
}

void GroupWriter::begin_frame(const Window& window, std::size_t rows) {
  const WindowBounds bounds = timeline_.bounds(window);
  std::fill_n(frame_[0].words(), rows, bounds.start);
  std::fill_n(frame_[1].words(), rows, bounds.end);
  evaluator_.begin(frame_.view(), rows);
  evaluator_.keep(output_.having);
}

void GroupWriter::rank_rows() {
  const Column values = evaluator_.evaluate(output_.values[output_.top->column]);
  for (const std::size_t row : evaluator_.selection()) {
    if (values[row].is_null()) continue;
    Int128 storage = 0;
    const std::string_view value = sort_bytes(values[row], ranker_, storage);
    if (top_rows_ >= output_.top->n && top_.key_comp()(top_.rbegin()->first, value)) continue;
    top_.emplace(value, 0).first->second += copies_[row];
    top_rows_ += copies_[row];
    while (top_rows_ - top_.rbegin()->second >= output_.top->n) {
      top_rows_ -= top_.rbegin()->second;
      top_.erase(std::prev(top_.end()));
    }
  }
}

void GroupWriter::keep_top_rows() {
  if (top_rows_ < output_.top->n) return;
  const Column values = evaluator_.evaluate(output_.values[output_.top->column]);
  const std::string_view worst = top_.rbegin()->first;
  evaluator_.selection().keep_if([&](std::size_t row) {
    Int128 storage = 0;
    return !values[row].is_null() && !top_.key_comp()(worst, sort_bytes(values[row], ranker_, storage));
  });
}

void GroupWriter::write_rows(int sign) {
  Selection& selection = evaluator_.selection();
  while (selection.size > 0) {
    encoded_.clear();
    encoder_.encode(results_.of(evaluator_.evaluate(output_.values), sign), selection, encoded_);
    out_(encoded_.view(), selection.size);
    selection.keep_if([this](std::size_t row) { return --copies_[row] > 0; });
  }
}

bool GroupWriter::pack_results(GroupTable& table, GroupTable::Group* group, Bytes& results) const {
  if (group == nullptr || !makes_row(*group)) return false;
  for (std::size_t i = 0; i < output_.aggregates.size(); ++i) append_cell(results, table.result(*group, i, lowest_int));
  return true;
}

void GroupWriter::write_packed(const Window& window, std::string_view group, std::string_view results, int sign) {
  frame_.unpack(0, group.data(), bound_columns, output_.group_by.size());
  frame_.unpack(0, results.data(), bound_columns + output_.group_by.size(), output_.aggregates.size());
  copies_[0] = 1;
  begin_frame(window, 1);
  write_rows(sign);
}

}  // namespace weir
