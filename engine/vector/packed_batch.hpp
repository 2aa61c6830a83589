#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "types/numbers.hpp"

namespace weir {

/// A view of rows as they cross an exchange: their cells, and behind them an array each of words, ends and partitions.
class PackedBatch {
 public:
  /// The ends count from the start of the buffer that the rows were packed into, where they began at `begin`.
  PackedBatch(std::size_t rows, std::string_view bytes, std::uint32_t begin) noexcept
      : rows_(rows),
        begin_(begin),
        cells_(bytes.data()),
        words_(bytes.data() + bytes.size() - array_bytes(rows)),
        ends_(words_ + (rows * sizeof(std::int64_t))),
        partitions_(ends_ + (rows * sizeof(std::uint32_t))) {}

  [[nodiscard]] static constexpr std::size_t array_bytes(std::size_t rows) noexcept {
    return rows * (sizeof(std::int64_t) + sizeof(std::uint32_t) + 1);
  }

  [[nodiscard]] std::size_t size() const noexcept { return rows_; }
  /// Where the first row begins. Each other one begins where the one before it ends.
  [[nodiscard]] const char* first_cells() const noexcept { return cells_; }
  [[nodiscard]] std::size_t end(std::size_t row) const noexcept {
    return load<std::uint32_t>(ends_ + (row * sizeof(std::uint32_t))) - begin_;
  }
  /// `wide_copy_bytes` from its start may be read.
  [[nodiscard]] std::string_view cells(std::size_t row) const noexcept {
    return {cells_ + (row == 0 ? 0 : end(row - 1)), cells_ + end(row)};
  }
  /// Its time, mask or window.
  [[nodiscard]] std::int64_t word(std::size_t row) const noexcept {
    return load<std::int64_t>(words_ + (row * sizeof(std::int64_t)));
  }
  /// See `partition_byte`.
  [[nodiscard]] std::uint8_t partition(std::size_t row) const noexcept { return load<std::uint8_t>(partitions_ + row); }

 private:
  std::size_t rows_;
  std::uint32_t begin_;
  const char* cells_;
  const char* words_;
  const char* ends_;
  const char* partitions_;
};

}  // namespace weir
