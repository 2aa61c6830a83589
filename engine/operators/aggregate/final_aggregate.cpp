#include "operators/aggregate/final_aggregate.hpp"

#include <algorithm>
#include <array>

#include "operators/aggregate/word_set.hpp"
#include "state/prefetch.hpp"

namespace weir {
namespace {

Timeline timeline_of(const GroupingPlan& plan, const Timeline& of_pipeline) {
  if (plan.windows) return {plan.windows->grid, of_pipeline.resolution()};
  // Both bounds of window 0 are 0.
  if (plan.runs) return {{.length = {0}, .slide = {1}}, of_pipeline.resolution()};
  return of_pipeline;
}

}  // namespace

std::unique_ptr<FinalAggregate> FinalAggregate::make(const GroupingPlan& plan, const OperatorContext& context) {
  if (plan.runs) return make_running_aggregate(plan, context);
  return plan.slides && !plan.retracts ? make_sliding_aggregate(plan, context) : make_window_aggregate(plan, context);
}

FinalAggregate::FinalAggregate(const GroupingPlan& plan, const OperatorContext& context)
    : plan_(plan),
      timeline_(timeline_of(plan, context.timeline)),
      account_(context.pool),
      folds_(plan, context.expressions.nodes),
      writer_(plan, timeline_, context) {}

void FinalAggregate::add_output(Operator& output) {
  Operator::add_output(output);
  writer_.output.add_output(output);
}

void FinalAggregate::advance(const Watermark& watermark) {
  watermark_ = watermark;
  if (!plan_.windows && !plan_.runs) closing_ = WindowCursor(watermark.closing);
}

bool FinalAggregate::work(Work& budget) {
  if (!watermark_) return work_outputs(budget);
  const bool are_written = plan_.windows ? write_own_windows(budget) : write_windows(budget);
  writer_.flush();
  if (!are_written) return false;
  // A turn may have many steps, and the groups of one need not be held while those of the next come.
  const bool settles = watermark_->ends_turn || (plan_.slides && timeline_.is_regular());
  if ((settles && !settle(watermark_->frontier, budget)) || !work_outputs(budget)) return false;
  forward(*watermark_);
  watermark_.reset();
  return work_outputs(budget);
}

bool FinalAggregate::write_windows(Work& budget) {
  for (; !closing_.done(); closing_.next(timeline_), --budget) {
    if (budget <= 0 || !write(closing_.window(), budget)) return false;
  }
  return true;
}

bool FinalAggregate::write_own_windows(Work& budget) {
  const std::int64_t first_open = watermark_->frontier.first_open;
  for (;; --budget) {
    const std::int64_t window = writing_ ? *writing_ : first_with_rows();
    if (window >= first_open) break;
    writing_ = window;
    if (budget <= 0 || !write(timeline_.grid().window(window), budget)) return false;
    writing_.reset();
    first_unwritten_ = window + 1;
  }
  first_unwritten_ = std::max(first_unwritten_, first_open);
  return true;
}

void FinalAggregate::push(const Batch& batch) {
  const std::size_t payload_bytes = folds_.payload_bytes(batch.record.kind);
  const bool has_sets = batch.record.kind == RecordKind::totals && !folds_.sets.empty();
  const char* const end = batch.content + batch.record.size;
  constexpr std::ptrdiff_t ahead_bytes = 24 * cache_line;
  const char* fetched = batch.content;
  std::array<const Partial*, partials_at_once> some;
  for (const char* at = batch.content; at != end;) {
    std::size_t count = 0;
    for (; at != end && count < some.size(); ++count) {
      // Another core may have written them, and each says where the next one is.
      for (const char* wanted = at + std::min<std::ptrdiff_t>(end - at, ahead_bytes); fetched < wanted;) {
        prefetch(fetched);
        fetched += std::min<std::ptrdiff_t>(end - fetched, cache_line);
      }
      some[count] = reinterpret_cast<const Partial*>(at);
      at += Partial::payload_offset(some[count]->key_size) + payload_bytes;
      if (!has_sets) continue;
      for (const SharedSet& set : folds_.sets) {
        at += WordSet::record_bytes(static_cast<std::size_t>(some[count]->totals()[set.at()].count));
      }
      fetched = std::max(fetched, at);
    }
    add_partials(batch.record.kind, {some.data(), count});
  }
}

}  // namespace weir
