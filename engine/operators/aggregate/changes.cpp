#include "operators/aggregate/changes.hpp"

#include <algorithm>
#include <utility>

#include "vector/packing.hpp"

namespace weir {

Changes::Changes(const GroupingPlan& plan, const Timeline& timeline, GroupWriter& writer, Account& account)
    : plan_(plan),
      timeline_(timeline),
      writer_(writer),
      first_result_(GroupWriter::bound_columns + plan.group_by.size()),
      changes_(&account),
      results_(&account) {
  for (const AggregatePlan& aggregate : plan.aggregates) old_results_.add(aggregate.result);
}

void Changes::note(GroupTable& table, std::int64_t window, std::span<Group* const> groups) {
  std::array<Group*, batch_rows> written;
  std::size_t count = 0;
  for (Group* group : groups) {
    if (std::exchange(GroupTable::mark_of(*group), 1) != 0) continue;
    const bool had_row = writer_.makes_row(*group);
    changes_.push_back({group, &table, window, had_row});
    written[count] = group;
    count += had_row ? 1 : 0;
  }
  if (count == 0 || plan_.aggregates.empty()) return;

  old_results_.clear();
  for (std::size_t i = 0; i < old_results_.size(); ++i) {
    table.read_results({written.data(), count}, i, lowest_int, old_results_[i], 0);
  }
  std::array<std::uint32_t, batch_rows> ends;
  packed_.clear();
  pack_rows(old_results_.view(), first_rows(count), packed_, ends.data());
  const std::size_t size = results_.empty() ? 0 : results_.size() - Bytes::padding;
  results_.resize(size + packed_.size() + Bytes::padding);
  std::ranges::copy(packed_.view(), results_.data() + size);
}

void Changes::note_new(GroupTable& table, std::int64_t window, Group& group) {
  GroupTable::mark_of(group) = 1;
  changes_.push_back({&group, &table, window, false});
}

bool Changes::write(Work& budget) {
  while (!changes_.empty()) {
    if (!can_push(writer_.output, budget)) return false;
    if (added_.size > 0) {
      const std::int64_t window = changes_[begin_].window;
      writer_.output.push({new_frame_, added_, 1, {window, window}});
      added_.size = 0;
      continue;
    }
    forget_some();
    if (changes_.empty()) break;
    compare_some();
    budget -= static_cast<Work>(4 * (end_ - begin_));
    const std::int64_t window = changes_[begin_].window;
    if (taken_back_.size > 0) writer_.output.push({old_frame_, taken_back_, -1, {window, window}});
  }
  return true;
}

void Changes::compare_some() {
  // Corrections go one by one: their windows differ, and each `+` follows its `-`.
  end_ = plan_.runs ? std::min(begin_ + batch_rows, changes_.size()) : begin_ + 1;
  const std::span some(changes_.data() + begin_, end_ - begin_);
  GroupTable& table = *some.front().table;
  std::array<Group*, batch_rows> groups;
  old_results_.clear();
  const char* cells = results_.data() + results_read_;
  for (std::size_t row = 0; row < some.size(); ++row) {
    table.groups().prefetch_content(groups[row] = some[row].group);
    if (some[row].had_row) cells = old_results_.unpack(row, cells, 0, old_results_.size());
  }
  results_read_ = static_cast<std::size_t>(cells - results_.data());

  new_frame_ = writer_.frame_of(table, timeline_.grid().window(some.front().window), {groups.data(), some.size()});
  old_frame_.assign(new_frame_.begin(), new_frame_.end());
  std::ranges::copy(old_results_.view(), old_frame_.data() + first_result_);
  taken_back_.size = 0;
  for (std::size_t row = 0; row < some.size(); ++row) {
    const bool has_row = writer_.makes_row(*groups[row]);
    if (has_row && some[row].had_row && has_same_results(row)) continue;
    if (some[row].had_row) taken_back_.rows[taken_back_.size++] = static_cast<std::uint16_t>(row);
    if (has_row) added_.rows[added_.size++] = static_cast<std::uint16_t>(row);
  }
}

bool Changes::has_same_results(std::size_t row) const noexcept {
  for (std::size_t column = first_result_; column < first_result_ + old_results_.size(); ++column) {
    const Column& before = old_frame_[column];
    const Column& now = new_frame_[column];
    const bool is_same = now.is_text() ? now.texts()[row] == before.texts()[row]
                                       : now.units(row) == before.units(row) && now.is_null(row) == before.is_null(row);
    if (!is_same) return false;
  }
  return true;
}

void Changes::forget_some() noexcept {
  for (; begin_ < end_; ++begin_) {
    const Change& change = changes_[begin_];
    GroupTable::mark_of(*change.group) = 0;
    if (plan_.runs && !writer_.makes_row(*change.group)) change.table->erase(*change.group);
  }
  if (end_ < changes_.size()) return;
  // One turn of very many changes does not keep its room for good.
  constexpr std::size_t kept_room = 16 * batch_rows;
  const bool shrinks = changes_.capacity() > 8 * std::max(changes_.size(), kept_room);
  changes_.clear();
  results_.clear();
  if (shrinks) {
    changes_.shrink_to_fit();
    results_.shrink_to_fit();
  }
  begin_ = end_ = results_read_ = 0;
}

}  // namespace weir
