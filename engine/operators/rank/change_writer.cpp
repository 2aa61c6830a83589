#include "operators/rank/change_writer.hpp"

#include <utility>

namespace weir {

ChangeWriter::ChangeWriter(const RowLayout& rows, bool writes_place, const OperatorContext& context)
    : account_(context.pool),
      held_(account_.ledger()),
      writes_place_(writes_place),
      writer_(rows.columns, {}, std::vector<FieldType>(writes_place ? 1 : 0, {Type::integer})),
      lists_{std::pmr::vector<Listed>(&account_), std::pmr::vector<Listed>(&account_)} {}

void ChangeWriter::advance(const Watermark& watermark) {
  const Frontier& frontier = watermark.frontier;
  watermark_ = watermark;
  is_writing_ = watermark.ends_turn && !(frontier.may_defer && prefers_to_wait());
  may_expire_ = is_writing_ && frontier.watermark > start_of_time && frontier.watermark < end_of_time;
}

bool ChangeWriter::work(Work& budget) {
  while (is_writing_) {
    held_.report();
    if (!write_lists(budget)) return false;
    if (std::exchange(is_last_round_, false)) {
      end_rounds();
      changed_bytes_ = 0;
      is_writing_ = false;
    } else {
      is_last_round_ = list_round(budget);
    }
  }
  if (!watermark_) return work_outputs(budget);
  if ((may_expire_ && !expire(watermark(), budget)) || !work_outputs(budget)) return false;
  forward(*watermark_);
  watermark_.reset();
  held_.report();
  return work_outputs(budget);
}

/// Returns whether the outputs have finished with all of them.
bool ChangeWriter::write_lists(Work& budget) {
  while (can_emit(budget)) {
    const bool takes_back = !lists_[0].empty();
    std::pmr::vector<Listed>& rows = lists_[takes_back ? 0 : 1];
    if (rows.empty()) return true;
    for (; written_ < rows.size() && !writer_.is_full(); ++written_) {
      const Listed& listed = rows[written_];
      prefetch(listed.cells);
      const std::size_t row = writer_.add({listed.cells, listed.size});
      if (writes_place_) writer_.words(0)[row] = listed.place;
    }
    if (written_ == rows.size()) {
      rows.clear();
      written_ = 0;
    }
    budget -= static_cast<Work>(writer_.size());
    emit(batch_ = writer_.take(takes_back ? -1 : 1));
  }
  return false;
}

}  // namespace weir
