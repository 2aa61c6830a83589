#include "runtime/sources/gate/judged_rows.hpp"

#include <algorithm>

namespace weir {

JudgedRows::JudgedRows(const Plan& plan) : verdicts(most_pushed_rows) {
  std::size_t fields = 0;
  for (const StreamPlan& stream : plan.streams) fields = std::max(fields, stream.input.fields.size());
  for (const TablePlan& table : plan.tables) fields = std::max(fields, table.input.fields.size());
  frame_.resize(fields + 1);
  if (!plan.event_time || !plan.tables.empty()) clock_times_.reserve(most_pushed_rows);
}

void JudgedRows::begin_verdicts() {
  if (verdicts.size() < rows) verdicts.resize(rows);
  all_accepted = false;
  time_range = {end_of_time, start_of_time};
}

const std::int64_t* JudgedRows::same_time(std::int64_t time) {
  clock_times_.assign(rows, time);
  return clock_times_.data();
}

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

void JudgedRows::spend_before(std::int64_t time) {
  if (verdicts.size() < rows) verdicts.resize(rows);
  for (std::size_t row = 0; row < rows; ++row)
    verdicts[row] = is_accepted(row) && times[row] < time ? Verdict::spent : verdict(row);
  all_accepted = false;
}

}  // namespace weir
