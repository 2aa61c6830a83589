#include "operators/over/ordered_aggregate.hpp"

namespace weir {

OrderedAggregate::OrderedAggregate(const Layout& layout, const OperatorContext& context)
    : account_(context.pool),
      held_(account_.ledger()),
      evaluator_(context.expressions),
      accumulators_(layout.aggregates, context.expressions.nodes, account_, layout.slides, layout.extra_bytes),
      key_columns_(layout.key_columns),
      aggregates_at_(layout.aggregates_at),
      delay_(layout.delay),
      writer_(layout.cells) {
  for (const AggregatePlan& aggregate : layout.aggregates) results_.add(aggregate.result);
}

void OrderedAggregate::push(const Batch& batch) {
  if (batch.rows.empty()) return;
  evaluator_.begin(batch.columns, batch.rows);
  accumulators_.evaluate(evaluator_);
  keys_.pack(batch.columns.first(key_columns_), batch.rows);
  begin(batch);
  rows_ = evaluator_.selection();
  taken_ = 0;
}

bool OrderedAggregate::work(Work& budget) {
  for (; taken_ < rows_.size(); ++taken_, --budget) {
    if (budget <= 0 || !take(taken_, rows_[taken_], budget)) return false;
  }
  if (!watermark_) return work_outputs(budget);
  held_.report();
  if (watermark_->ends_turn && !end_turn(watermark_->frontier.watermark, budget)) return false;
  if (!writer_.empty()) flush();
  if (!work_outputs(budget)) return false;
  passed_on_ = *watermark_;
  std::int64_t& time = passed_on_.frontier.watermark;
  if (time > start_of_time && time < end_of_time) time -= delay_;
  forward(passed_on_);
  watermark_.reset();
  held_.report();
  return work_outputs(budget);
}

bool OrderedAggregate::has_room(Work& budget) {
  if (!writer_.empty() && (writer_.is_full() || accumulators_.text_bytes() >= RowWriter::full_bytes)) flush();
  if (!writer_.empty()) return budget > 0;
  // The outputs then stay ready until the batch is done.
  if (!can_emit(budget)) return false;
  results_.clear();
  accumulators_.release_text();
  return true;
}

void OrderedAggregate::write(std::string_view cells, Accumulators::Group* group, std::int64_t first_kept) {
  const std::size_t row = writer_.add_copy(cells);
  if (results_.size() > 0) accumulators_.read(*group, first_kept, results_, 0, row);
}

void OrderedAggregate::flush() {
  batch_ = writer_.take();
  const Columns results = results_.view();
  columns_.assign(batch_.columns.begin(), batch_.columns.end());
  columns_.insert(columns_.begin() + static_cast<std::ptrdiff_t>(aggregates_at_), results.begin(), results.end());
  batch_.columns = columns_;
  emit(batch_);
}

}  // namespace weir
