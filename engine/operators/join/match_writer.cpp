#include "operators/join/match_writer.hpp"

#include <algorithm>

#include "operators/join/frame_codec.hpp"
#include "operators/join/match_counts.hpp"

namespace weir {

MatchWriter::MatchWriter(const JoinPlan& plan, const OperatorContext& context)
    : plan_(plan),
      counts_(context.join_counts),
      evaluator_(context.expressions),
      windows_(context.timeline, plan.finds_windows),
      whole_(plan.is_later ? plan.row_cells.size() : 0) {
  // The index knows only the earliest time of an earlier join's result.
  if (plan.is_later) windows_.expect_misfits();
}

void MatchWriter::write(JoinedRows& joined, std::size_t rows, JoinedRows::Streams padded, int sign) {
  if (plan_.is_later) unpack_earlier(joined, rows);
  JoinedRows& whole = plan_.is_later ? whole_ : joined;
  Batch batch{whole.frame(rows, padded), first_rows(rows), sign};
  if (padded == 0 && !plan_.is_later) count_matches(plan_, joined, batch.rows, 0, counts_);
  find_windows(whole, batch);
  if (plan_.is_later) {
    evaluator_.begin(batch.columns, batch.rows);
    evaluator_.keep(plan_.inputs[1].condition);
    batch.rows = evaluator_.selection();
    count_matches(plan_, joined, batch.rows, 0, counts_);
  }
  if (output != nullptr && !batch.rows.empty()) output->push(batch);
}

void MatchWriter::unpack_earlier(JoinedRows& joined, std::size_t rows) {
  const std::size_t stream = plan_.inputs[1].stream;
  for (std::size_t row = 0; row < rows; ++row) {
    FrameCodec::unpack(skip_cells(joined.cells(row, 0), plan_.key_cells), stream, whole_, row);
    whole_.set(row, stream, joined.cells(row, 1), joined.times(1)[row]);
  }
}

void MatchWriter::find_windows(JoinedRows& joined, Batch& batch) {
  const std::size_t last = plan_.inputs.back().stream;
  // An interval join's results go by the time of their first row alone.
  if (last == 1) return windows_.find(joined.times(0), joined.times(plan_.within ? 0 : 1), batch);
  for (const std::size_t row : batch.rows) {
    earliest_[row] = latest_[row] = joined.times(0)[row];
    for (std::size_t stream = 1; stream <= last; ++stream) {
      earliest_[row] = std::min(earliest_[row], joined.times(stream)[row]);
      latest_[row] = std::max(latest_[row], joined.times(stream)[row]);
    }
  }
  windows_.find(earliest_.data(), latest_.data(), batch);
}

}  // namespace weir
