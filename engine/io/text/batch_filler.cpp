#include "io/text/batch_filler.hpp"

#include <algorithm>

#include "io/text/lines.hpp"
#include "plan/input_rules.hpp"

namespace weir {

BatchFiller::BatchFiller(const InputPlan& input) : fields_(input.fields) {
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    if (is_parsed(input, field)) used_fields_.push_back(field);
  }
}

void BatchFiller::start(RowBatch& batch) {
  batch_ = &batch;
  batch.clear(fields_);
  capacity_ = std::min(starts_.size(), batch.lines.size());
  for (const std::size_t field : used_fields_) capacity_ = std::min(capacity_, batch.columns[field].capacity());
}

void BatchFiller::grow(std::size_t rows) {
  // The spare room saves the next, slightly fuller chunk from growing again.
  capacity_ = rows + (rows / 4);
  const auto grow_one = [&](auto& column) { column.resize(std::max(column.size(), capacity_)); };
  grow_one(starts_);
  grow_one(batch_->lines);
  for (const std::size_t field : used_fields_) column(field).reserve(capacity_);
}

void BatchFiller::reject(std::uint32_t line, std::string reason, std::string_view text) {
  // Until `finish`, `after_rows` holds the order of the calls.
  batch_->bad_rows.push_back({batch_->bad_rows.size(), line, std::move(reason), std::string(text)});
}

void BatchFiller::reject_too_long(std::uint32_t line, std::string_view text) {
  constexpr std::size_t kept_bytes = 1024;
  reject(line, "the row is longer than the limit of " + row_limit_text(), text.substr(0, kept_bytes));
}

void BatchFiller::move_rows(std::size_t from, std::size_t end, std::size_t to) {
  if (from == to) return;
  const auto move_one = [&](auto& column) { std::copy(column.data() + from, column.data() + end, column.data() + to); };
  move_one(starts_);
  move_one(batch_->lines);
  if (!batch_->changes.empty()) move_one(batch_->changes);
  for (const std::size_t field : used_fields_) {
    const Column values = column(field).view();
    for (std::size_t row = from; row < end; ++row) column(field).copy(row - from + to, values, row);
  }
}

void BatchFiller::finish() {
  std::vector<BadRow>& bad_rows = batch_->bad_rows;
  if (bad_rows.empty()) return;
  std::ranges::sort(bad_rows, {}, [](const BadRow& bad) { return std::pair(bad.line, bad.after_rows); });
  bad_rows.erase(std::ranges::unique(bad_rows, {}, &BadRow::line).begin(), bad_rows.end());
  std::erase_if(batch_->nulled, [&](const NulledValue& value) {
    return std::ranges::binary_search(bad_rows, value.line, {}, &BadRow::line);
  });

  std::size_t kept = 0;
  std::size_t row = 0;
  for (BadRow& bad : bad_rows) {
    const std::size_t from = row;
    while (row < batch_->rows && batch_->lines[row] < bad.line) ++row;
    move_rows(from, row, kept);
    kept += row - from;
    bad.after_rows = kept;
    if (row < batch_->rows && batch_->lines[row] == bad.line) ++row;
  }
  move_rows(row, batch_->rows, kept);
  batch_->rows -= row - kept;
  std::erase_if(bad_rows, [](const BadRow& bad) { return bad.reason.empty(); });
}

}  // namespace weir
