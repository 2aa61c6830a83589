#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "operators/batch.hpp"
#include "operators/join/joined_rows.hpp"

namespace weir {

/// Copies joined rows, for them to outlive the rows that they point to or to go to another shard. A copy has two cells
/// for each stream: its row and its time. Both are null where it is padded.
class FrameCodec {
 public:
  /// `row_cells` is for the first streams of a frame of `frame_streams`.
  FrameCodec(std::span<const std::size_t> row_cells, std::size_t frame_streams)
      : row_cells_(row_cells), frame_streams_(frame_streams), columns_(2 * row_cells.size()) {
    while (rows_.size() < row_cells.size()) rows_.emplace_back(FieldType{Type::string});
  }

  /// What to pack.
  [[nodiscard]] Columns columns_of(const Batch& batch) noexcept {
    for (std::size_t stream = 0; stream < rows_.size(); ++stream) {
      ColumnBuffer& texts = rows_[stream];
      texts.clear();
      for (const std::size_t row : batch.rows) {
        const char* cells = row_at(batch.columns[stream].words()[row]);
        if (cells == nullptr) {
          texts.set_null(row);
        } else {
          texts.texts()[row] = Text::of_padded(leading_cells(cells, row_cells_[stream]));
        }
      }
      columns_[2 * stream] = texts.view();
      columns_[(2 * stream) + 1] = batch.columns[time_column(frame_streams_, stream)];
    }
    return columns_;
  }

  /// Points a row of `to` into a copy of so many streams. Returns those that are padded.
  static JoinedRows::Streams unpack(const char* copy, std::size_t streams, JoinedRows& to, std::size_t row) noexcept {
    JoinedRows::Streams padded = 0;
    for (std::size_t stream = 0; stream < streams; ++stream, copy = skip_cells(copy, 2)) {
      if (is_null_cell(copy)) {
        to.set(row, stream, nullptr, 0);
        padded |= JoinedRows::Streams{1} << stream;
      } else {
        to.set(row, stream, cell_text(copy).data(), cell_number(skip_cell(copy)));
      }
    }
    return padded;
  }

 private:
  std::span<const std::size_t> row_cells_;
  std::size_t frame_streams_;
  std::vector<ColumnBuffer> rows_;
  std::vector<Column> columns_;
};

}  // namespace weir
