#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "state/pane_store.hpp"
#include "vector/column.hpp"

namespace weir {

class JoinedRows {
 public:
  explicit JoinedRows(std::size_t streams) : cells_(streams), nulls_(streams), frame_(streams + 2), times_(streams) {}

  [[nodiscard]] std::size_t streams() const noexcept { return times_.size(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool full() const noexcept { return size_ == batch_rows; }
  [[nodiscard]] Columns frame() noexcept {
    for (std::size_t stream = 0; stream < streams(); ++stream) {
      for (std::size_t row = 0; row < size_; ++row) nulls_[stream][row] = cells_[stream][row] == 0;
      frame_[stream] = {{Type::integer}, cells_[stream].data(), nulls_[stream].data()};
    }
    return frame_;
  }
  void resize(std::size_t size) noexcept { size_ = size; }
  void set(std::size_t row, std::size_t stream, StoredRow stored) noexcept { Side(*this, stream).set(row, stored); }
  void set_all(std::size_t stream, std::span<const StoredRow> stored) noexcept {
    for (size_ = 0; size_ < stored.size(); ++size_) set(size_, stream, stored[size_]);
  }
  class Side {
   public:
    Side(JoinedRows& rows, std::size_t stream) noexcept
        : cells_(rows.cells_[stream].data()), times_(rows.times_[stream].data()) {}
    void set(std::size_t row, StoredRow stored) const noexcept {
      cells_[row] = std::bit_cast<std::int64_t>(stored.cells);
      times_[row] = stored.time;
    }

   private:
    std::int64_t* cells_;
    std::int64_t* times_;
  };
  void add(std::span<const StoredRow> joined) noexcept {
    for (std::size_t stream = 0; stream < joined.size(); ++stream) set(size_, stream, joined[stream]);
    ++size_;
  }
  void add_alone(std::size_t stream, StoredRow stored) noexcept {
    for (std::size_t other = 0; other < streams(); ++other) set(size_, other, other == stream ? stored : StoredRow{});
    ++size_;
  }
  void set_bounds(Value start, Value end) noexcept {
    for (std::size_t i = 0; i < 2; ++i) {
      std::fill_n(bounds_[i].begin(), size_, (i == 0 ? start : end).raw_bits());
      frame_[streams() + i] = {{start.type(), start.scale()}, bounds_[i].data()};
    }
  }
  [[nodiscard]] char* cells(std::size_t row, std::size_t stream) const noexcept {
    return std::bit_cast<char*>(cells_[stream][row]);
  }
  [[nodiscard]] std::int64_t time(std::size_t row, std::size_t stream) const noexcept { return times_[stream][row]; }
  [[nodiscard]] const std::int64_t* times(std::size_t stream) const noexcept { return times_[stream].data(); }

 private:
  std::vector<std::array<std::int64_t, batch_rows>> cells_;
  std::vector<std::array<std::uint8_t, batch_rows>> nulls_;
  std::array<std::array<std::int64_t, batch_rows>, 2> bounds_{};
  std::vector<Column> frame_;
  std::vector<std::array<std::int64_t, batch_rows>> times_;
  std::size_t size_ = 0;
};

}  // namespace weir
