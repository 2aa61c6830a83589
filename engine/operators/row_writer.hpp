#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "operators/batch.hpp"
#include "types/bytes.hpp"
#include "vector/column.hpp"

namespace weir {

/// Gathers packed rows, or pairs of them, and makes a batch of columns of them, a column at a time.
///
/// Long text is not copied. So a row stays in place, and nothing is added, until the output has finished with the
/// batch.
class RowWriter {
 public:
  using Types = std::span<const FieldType>;

  static constexpr std::size_t full_bytes = std::size_t{64} * 1024;

  /// The batch has the columns of the first row, those of the second, and then `words`. A row may have further cells.
  explicit RowWriter(Types first, Types second = {}, Types words = {});

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] bool is_full() const noexcept { return size_ == batch_rows || bytes_ >= full_bytes; }

  // It is not full. Each returns the row's number in the batch.
  std::size_t add(const char* first, const char* second, std::size_t bytes) noexcept {
    cells_[0][size_] = first;
    cells_[1][size_] = second;
    bytes_ += bytes;
    return size_++;
  }
  std::size_t add(std::string_view row) noexcept { return add(row.data(), nulls(), row.size()); }
  /// For a row that does not stay in place.
  std::size_t add_copy(std::string_view row) { return add(copy(row), nulls(), row.size()); }

  /// A copy that lasts as long as the batch. It is for the row that is added next.
  [[nodiscard]] const char* copy(std::string_view row);
  /// A row of either layout, all null.
  [[nodiscard]] const char* nulls() const noexcept { return nulls_.data(); }
  /// One of the last columns, by row. The caller fills it.
  [[nodiscard]] std::int64_t* words(std::size_t number) noexcept {
    return columns_[widths_[0] + widths_[1] + number].words();
  }

  /// It is empty afterwards.
  [[nodiscard]] Batch take(int sign = 1);

 private:
  std::array<std::size_t, 2> widths_;
  ColumnSet columns_;
  std::array<std::array<const char*, batch_rows>, 2> cells_;
  std::size_t size_ = 0;
  std::size_t bytes_ = 0;
  std::vector<char> nulls_;
  /// The last one is being filled. None of them grows, so the copies stay in place.
  std::vector<Bytes> copies_;
  bool copies_are_spent_ = false;
};

}  // namespace weir
