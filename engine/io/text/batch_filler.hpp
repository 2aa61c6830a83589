#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/reader.hpp"

namespace weir {

/// Fills a batch from text, and remembers where each row starts. A parser may add rows first and find them bad later,
/// column by column. Owned by one decoder.
class BatchFiller {
 public:
  explicit BatchFiller(const InputPlan& input);

  [[nodiscard]] const std::vector<std::size_t>& used_fields() const noexcept { return used_fields_; }

  /// Empties the batch.
  void start(RowBatch& batch);
  /// Makes room for `more` rows. The three calls after it say where the next row goes.
  void reserve(std::size_t more) {
    if (batch_->rows + more > capacity_) grow(batch_->rows + more);
  }
  [[nodiscard]] std::size_t next_row() const noexcept { return batch_->rows; }
  [[nodiscard]] std::uint32_t* next_lines() noexcept { return batch_->lines.data() + batch_->rows; }
  [[nodiscard]] std::uint32_t* next_starts() noexcept { return starts_.data() + batch_->rows; }
  [[nodiscard]] ColumnBuffer& column(std::size_t field) noexcept { return batch_->columns[field]; }
  void commit(std::size_t rows) noexcept { batch_->rows += rows; }
  /// In place of `commit`, for all rows of the batch or for none.
  void commit_change(RowChange change) {
    batch_->changes.push_back(change);
    commit(1);
  }

  /// In any order of lines. The first reason given for a line stands.
  void reject(std::uint32_t line, std::string reason, std::string_view text);
  /// In place of `reject`, for a bad value that has become null.
  void note_nulled(std::uint32_t line, std::string reason) { batch_->nulled.push_back({line, std::move(reason)}); }
  void reject_too_long(std::uint32_t line, std::string_view text);
  /// Before `finish`. One whose reason is emptied is no row at all: it leaves the batch and is not counted.
  [[nodiscard]] std::vector<BadRow>& rejected() noexcept { return batch_->bad_rows; }
  /// Takes the rejected rows out of the columns.
  void finish();

  /// After `finish`: the row's offset in the parsed text.
  [[nodiscard]] std::size_t start_of(std::size_t row) const noexcept { return starts_[row]; }

 private:
  void grow(std::size_t rows);
  void move_rows(std::size_t from, std::size_t end, std::size_t to);

  std::span<const Field> fields_;
  std::vector<std::size_t> used_fields_;
  RowBatch* batch_ = nullptr;
  std::size_t capacity_ = 0;
  std::vector<std::uint32_t> starts_;
};

}  // namespace weir
