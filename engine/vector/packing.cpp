#include "vector/packing.hpp"

#include <algorithm>
#include <utility>

#include "types/multiversion.hpp"

namespace weir {
namespace {

/// Writes cells row by row, each with one wide store that the next overwrites in part.
class CellWriter {
 public:
  CellWriter(Bytes& out, std::size_t cells, std::size_t limit_bytes)
      : out_(out), room_bytes_(cells * sizeof(Text)), limit_bytes_(limit_bytes), at_(out.room(room_bytes_)) {}

  [[gnu::always_inline]] void write(const Column& column, std::size_t row) {
    if (column.is_text()) {
      const Text text = column.texts()[row];
      if (text.is_long()) return write_long(text.view());
      store(at_, text);
      at_ += text.is_null() ? 1 : 1 + text.size_byte();
      return;
    }
    char* const end = write_number_cell(at_, column.words()[row]);
    if (column.nulls == nullptr) {
      at_ = end;
      return;
    }
    const bool is_null = column.nulls[row] != 0;
    *at_ = is_null ? static_cast<char>(null_cell) : *at_;
    at_ = is_null ? at_ + 1 : end;
  }

  [[nodiscard]] std::uint32_t size() const noexcept { return static_cast<std::uint32_t>(at_ - begin_); }
  [[nodiscard]] bool is_full() const noexcept { return is_full_; }
  void finish() noexcept { out_.commit(at_); }

 private:
  [[gnu::always_inline]] void write_long(std::string_view text) {
    out_.commit(at_);
    at_ = write_text_cell(out_.room(room_bytes_ + text.size()), text);
    begin_ = out_.data();
    is_full_ = size() > limit_bytes_;
  }

  Bytes& out_;
  /// For all cells but long text.
  std::size_t room_bytes_;
  std::size_t limit_bytes_;
  char* at_;
  const char* begin_ = out_.data();
  bool is_full_ = false;
};

/// `ColumnList` is an array for the usual widths, which gives each column registers and branches of its own.
template <typename ColumnList>
[[gnu::always_inline]] inline std::size_t pack_list(const ColumnList columns, RowNumbers rows, Bytes& out,
                                                    std::uint32_t* ends, std::size_t limit_bytes) {
  CellWriter writer(out, columns.size() * rows.size(), limit_bytes);
  std::size_t count = 0;
  for (; count < rows.size() && !writer.is_full(); ++count) {
    const std::size_t row = rows[count];
#pragma GCC unroll 3
    for (const Column& column : columns) writer.write(column, row);
    ends[count] = writer.size();
  }
  writer.finish();
  return count;
}

[[gnu::noinline]] std::size_t pack_wide_rows(Columns columns, RowNumbers rows, Bytes& out, std::uint32_t* ends,
                                             std::size_t limit_bytes) {
  std::size_t count = 0;
  for (bool is_full = false; count < rows.size() && !is_full; ++count) {
    for (const Column& column : columns) {
      append_cell(out, column[rows[count]]);
      is_full |= column.is_text() && column.texts()[rows[count]].is_long() && out.size() > limit_bytes;
    }
    ends[count] = static_cast<std::uint32_t>(out.size());
  }
  return count;
}

}  // namespace

WEIR_MULTIVERSION std::size_t pack_rows(Columns columns, RowNumbers rows, Bytes& out, std::uint32_t* ends,
                                        std::size_t limit_bytes) {
  for (const Column& column : columns) {
    if (column.wides != nullptr) return pack_wide_rows(columns, rows, out, ends, limit_bytes);
  }
  switch (columns.size()) {
    case 1: return pack_list(std::array{columns[0]}, rows, out, ends, limit_bytes);
    case 2: return pack_list(std::array{columns[0], columns[1]}, rows, out, ends, limit_bytes);
    case 3: return pack_list(std::array{columns[0], columns[1], columns[2]}, rows, out, ends, limit_bytes);
    default: return pack_list(columns, rows, out, ends, limit_bytes);
  }
}

RowNumbers rows_within(Columns columns, RowNumbers rows, std::size_t limit_bytes) noexcept {
  const auto long_bytes = [](const Text& text) { return text.is_long() ? text.view().size() : 0; };
  std::size_t bytes = 0;
  for (const Column& column : columns) {
    if (column.is_text()) each_row(rows, [&](std::size_t row) { bytes += long_bytes(column.texts()[row]); });
  }
  while (bytes > limit_bytes && rows.size() > 1) {
    for (const Column& column : columns) bytes -= column.is_text() ? long_bytes(column.texts()[rows.back()]) : 0;
    rows = rows.first(rows.size() - 1);
  }
  return rows;
}

}  // namespace weir
