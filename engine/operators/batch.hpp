#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "operators/messages.hpp"
#include "vector/column.hpp"

namespace weir {

/// Some windows in a row that are joined together. A row's *mask* has a bit for each of them that holds it.
///
/// A step that corrects for late rows has two sets of bits: the low half of a mask is the windows as they were written,
/// and the high half as they are now. Joins and dedup treat all bits alike, and the halves' difference is the change.
struct Step {
  static constexpr unsigned half = 32;

  Window first;
  std::int64_t count = 1;
  bool corrects = false;

  [[nodiscard]] bool has_masks() const noexcept { return count > 1 || corrects; }
};

/// A `packed_rows` record: the rows' cells, and behind them three arrays.
class PackedBatch {
 public:
  PackedBatch(const Record& record, const char* content) noexcept
      : rows_(record.rows),
        origin_(content - record.number),
        begin_(static_cast<std::uint32_t>(record.number)),
        arrays_(content + record.size - array_bytes(rows_)) {}

  [[nodiscard]] static constexpr std::size_t array_bytes(std::size_t rows) noexcept {
    return rows * (sizeof(std::int64_t) + sizeof(std::uint32_t) + 1);
  }

  [[nodiscard]] std::size_t size() const noexcept { return rows_; }
  /// `wide_copy_bytes` from its start may be read.
  [[nodiscard]] std::string_view cells(std::size_t row) const noexcept {
    return {origin_ + (row == 0 ? begin_ : end(row - 1)), origin_ + end(row)};
  }
  /// Its time, mask or window.
  [[nodiscard]] std::int64_t word(std::size_t row) const noexcept {
    return load<std::int64_t>(arrays_ + (row * sizeof(std::int64_t)));
  }
  /// See `partition_byte`.
  [[nodiscard]] std::uint8_t partition(std::size_t row) const noexcept {
    return load<std::uint8_t>(arrays_ + array_bytes(rows_) - rows_ + row);
  }

 private:
  [[nodiscard]] std::uint32_t end(std::size_t row) const noexcept {
    return load<std::uint32_t>(arrays_ + (rows_ * sizeof(std::int64_t)) + (row * sizeof(std::uint32_t)));
  }

  std::size_t rows_;
  /// The ends count from the start of the buffer that the rows were packed into.
  const char* origin_;
  std::uint32_t begin_;
  const char* arrays_;
};

/// Up to `batch_rows` rows on their way from one operator to the next. It owns nothing.
struct Batch {
  Columns columns{};
  RowNumbers rows{};
  /// -1 takes the rows back.
  int sign = 1;

  /// The windows that hold every row, unless one of the next two says it by row.
  Range window{};
  const Range* windows = nullptr;
  const std::uint64_t* masks = nullptr;
  /// Set where the rows come from joining windows.
  const Step* step = nullptr;
  /// It has no rows, and says that none of this step's later rows has a join key of those so far.
  bool ends_keys = false;

  // On both sides of an exchange, a batch is a record in place of columns.
  Record record{};
  const char* content = nullptr;
  std::size_t shard = 0;

  [[nodiscard]] PackedBatch packed() const noexcept { return {record, content}; }
};

}  // namespace weir
