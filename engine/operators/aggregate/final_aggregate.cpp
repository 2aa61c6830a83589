#include "operators/aggregate/final_aggregate.hpp"

#include <cstring>

#include "state/prefetch.hpp"

namespace weir {

std::unique_ptr<FinalAggregate> FinalAggregate::make(const GroupingPlan& plan, const OperatorContext& context) {
  return plan.slides ? make_sliding_aggregate(plan, context) : make_window_aggregate(plan, context);
}

FinalAggregate::FinalAggregate(const GroupingPlan& plan, const OperatorContext& context)
    : plan_(plan),
      timeline_(context.timeline),
      account_(context.pool),
      folds_(plan, context.expressions.nodes),
      writer_(plan, context),
      aligned_(1 + folds_.each.size()) {}

void FinalAggregate::add_output(Operator& output) {
  Operator::add_output(output);
  writer_.output = &output;
}

void FinalAggregate::advance(const Watermark& watermark) {
  watermark_ = watermark;
  closing_ = WindowCursor(watermark.closing);
}

bool FinalAggregate::work(Work& budget) {
  if (!watermark_) return work_outputs(budget);
  for (; !closing_.done(); closing_.next(timeline_), --budget) {
    if (!write(closing_.window(), budget)) return false;
  }
  if ((watermark_->ends_turn && !settle(watermark_->frontier, budget)) || !work_outputs(budget)) return false;
  forward(*watermark_);
  watermark_.reset();
  return work_outputs(budget);
}

void FinalAggregate::push(const Batch& batch) {
  const RecordKind kind = batch.record.kind;
  const std::string_view partials(batch.content, batch.record.size);
  const std::size_t payload_bytes = kind == RecordKind::totals ? folds_.totals_bytes() : sizeof(Total);
  const char* const end = partials.data() + partials.size();
  const char* ahead = partials.data();
  std::size_t lead = 0;
  for (const char* at = partials.data(); at != end; at = skip_cell(at) + payload_bytes, --lead) {
    for (; ahead != end && lead < prefetch_distance; ahead = skip_cell(ahead) + payload_bytes, ++lead)
      foresee(kind, cell_text(ahead));
    std::memcpy(aligned_.data(), skip_cell(at), payload_bytes);
    add_partial(kind, cell_text(at), aligned_.data());
  }
}

}  // namespace weir
