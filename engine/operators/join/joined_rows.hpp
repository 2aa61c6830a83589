#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "state/pane_store.hpp"
#include "vector/batch.hpp"

namespace weir {

/// A packed row in a joined frame. Its cells say where they end, so it needs no size.
[[nodiscard]] inline Value row_value(const char* cells) noexcept { return std::string_view(cells, cells); }

/// A batch of joined rows, as the joined frame of expr/node.hpp. A padded stream has no cells.
class JoinedRows {
 public:
  explicit JoinedRows(std::size_t streams) : columns_(streams + 2), times_(streams) {
    for (const Column& column : columns_) frame_.push_back(column.data());
  }
  JoinedRows(const JoinedRows&) = delete;
  JoinedRows& operator=(const JoinedRows&) = delete;
  ~JoinedRows() = default;

  [[nodiscard]] std::size_t streams() const noexcept { return times_.size(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool full() const noexcept { return size_ == batch_rows; }
  [[nodiscard]] Columns frame() const noexcept { return frame_; }
  void resize(std::size_t size) noexcept { size_ = size; }

  void set(std::size_t row, std::size_t stream, StoredRow stored) noexcept {
    columns_[stream][row] = stored.cells != nullptr ? row_value(stored.cells) : Value();
    times_[stream][row] = stored.time;
  }
  /// Sets one stream of every row, and the size. None is padded.
  void set_all(std::size_t stream, std::span<const StoredRow> stored) noexcept {
    Value* values = columns_[stream].data();
    std::int64_t* times = times_[stream].data();
    for (const StoredRow& row : stored) {
      *values++ = row_value(row.cells);
      *times++ = row.time;
    }
    size_ = stored.size();
  }
  /// `set` for one stream's rows that are not padded, in a form that a loop can keep in registers.
  class Side {
   public:
    Side(JoinedRows& rows, std::size_t stream) noexcept
        : values_(rows.columns_[stream].data()), times_(rows.times_[stream].data()) {}
    void set(std::size_t row, StoredRow stored) const noexcept {
      values_[row] = row_value(stored.cells);
      times_[row] = stored.time;
    }

   private:
    Value* values_;
    std::int64_t* times_;
  };
  /// One row of each stream.
  void add(std::span<const StoredRow> joined) noexcept {
    for (std::size_t stream = 0; stream < joined.size(); ++stream) set(size_, stream, joined[stream]);
    ++size_;
  }
  void add_alone(std::size_t stream, StoredRow stored) noexcept {
    for (std::size_t other = 0; other < streams(); ++other) set(size_, other, other == stream ? stored : StoredRow{});
    ++size_;
  }
  void set_bounds(Value start, Value end) noexcept {
    std::fill_n(columns_[streams()].begin(), size_, start);
    std::fill_n(columns_[streams() + 1].begin(), size_, end);
  }

  /// The flags beside the cells may be changed through it.
  [[nodiscard]] char* cells(std::size_t row, std::size_t stream) const noexcept {
    return const_cast<char*>(columns_[stream][row].raw_text().data());
  }
  [[nodiscard]] std::int64_t time(std::size_t row, std::size_t stream) const noexcept { return times_[stream][row]; }
  [[nodiscard]] const std::int64_t* times(std::size_t stream) const noexcept { return times_[stream].data(); }

 private:
  std::vector<Column> columns_;
  std::vector<std::array<std::int64_t, batch_rows>> times_;
  std::vector<const Value*> frame_;
  std::size_t size_ = 0;
};

}  // namespace weir
