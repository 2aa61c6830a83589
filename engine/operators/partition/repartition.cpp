#include "operators/partition/repartition.hpp"

#include <algorithm>

namespace weir {

Repartition::Repartition(const RepartitionPlan& plan, const OperatorContext& context)
    : Partitioning(context.shards), plan_(plan), evaluator_(context.expressions) {
  if (!plan.row_cells.empty()) codec_.emplace(plan.row_cells, plan.frame_streams);
}

std::int64_t Repartition::word_of(const Batch& batch, std::size_t row) const noexcept {
  if (!codec_) return batch.window.first;
  if (batch.step != nullptr) return batch.masks != nullptr ? static_cast<std::int64_t>(batch.masks[row]) : 1;
  std::int64_t earliest = end_of_time;
  for (const Column& times : batch.columns.subspan(time_column(plan_.frame_streams, 0), plan_.row_cells.size())) {
    earliest = std::min(earliest, times.words()[row]);
  }
  return earliest;
}

void Repartition::push(const Batch& batch) {
  if (batch.rows.empty()) return;
  evaluator_.begin(batch.columns, batch.rows);
  const Columns key = evaluator_.evaluate(plan_.key);
  const Columns rest = codec_ ? codec_->columns_of(batch) : batch.columns;
  columns_.assign(key.begin(), key.end());
  columns_.insert(columns_.end(), rest.begin(), rest.end());
  for (const std::size_t row : batch.rows) words_[row] = word_of(batch, row);
  begin(columns_, key.size(), evaluator_.selection(), words_.data(), 0);
}

}  // namespace weir
