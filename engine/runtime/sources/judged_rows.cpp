#include "runtime/sources/judged_rows.hpp"

#include <algorithm>

namespace weir {

Columns JudgedRows::begin(Evaluator& evaluator, const Arrival& arrival, std::size_t first, bool with_arrivals) {
  const RowBatch& batch = *arrival.batch;
  const InputPlan& input = *arrival.feed->input;
  const std::size_t count = std::min(batch_rows, rows - first);
  const std::size_t fields = input.fields.size();
  for (std::size_t field = 0; field < fields; ++field) {
    frame_[field] = input.used[field] ? batch.columns[field].view(first) : Column{input.fields[field].type};
  }
  for (std::size_t row = 0; with_arrivals && row < count; ++row) {
    arrivals_.words()[row] = arrival.feed->arrival(Feed::position(batch, first + row));
  }
  frame_[fields] = arrivals_.view();
  const Columns frame(frame_.data(), fields + 1);
  evaluator.begin(frame, count);
  if (!all_accepted) evaluator.selection().keep_if([&](std::size_t row) { return is_accepted(first + row); });
  return frame;
}

void JudgedRows::spend_before(std::int64_t time) noexcept {
  for (std::size_t row = 0; row < rows; ++row)
    verdicts[row] = is_accepted(row) && times[row] < time ? Verdict::spent : verdict(row);
  all_accepted = false;
}

}  // namespace weir
