#include "vector/packing.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "types/multiversion.hpp"
#include "vector/short_cell.hpp"

namespace weir {
namespace {

/// Writes cells row by row, each with one wide store that the next overwrites in part.
class CellWriter {
 public:
  CellWriter(Bytes& out, std::size_t cells, std::size_t limit_bytes)
      : out_(out), room_bytes_(cells * sizeof(Text)), limit_bytes_(limit_bytes), at_(out.room(room_bytes_)) {}

  [[gnu::always_inline]] void write(const Column& column, std::size_t row) {
    if (column.is_text()) {
      const Text& text = column.texts()[row];
      const std::size_t bytes = short_cell_bytes[text.size_byte()];
      if (bytes == 0) return write_long(text.view());
      std::memcpy(at_, &text, sizeof text);
      at_ += bytes;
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

/// Returns false, and leaves `at` anywhere, for long text.
[[gnu::always_inline]] inline bool write_short(char*& at, const Text* texts, std::size_t row) noexcept {
  const std::size_t bytes = short_cell_bytes[load<std::uint8_t>(reinterpret_cast<const char*>(texts + row))];
  std::memcpy(at, texts + row, sizeof(Text));
  at += bytes;
  return bytes != 0;
}

[[gnu::always_inline]] inline bool write_short(char*& at, const std::int64_t* words, std::size_t row) noexcept {
  at = write_number_cell(at, words[row]);
  return true;
}

/// Has a loop for each order of up to three text and number columns. It stops at long text, and does not start on a
/// number that may be null. Returns how many rows it has packed.
template <typename... Values>
[[gnu::always_inline]] inline std::size_t pack_short_rows(Columns columns, RowNumbers rows, Bytes& out,
                                                          std::uint32_t* ends, const Values*... values) {
  if (columns.size() > sizeof...(Values)) {
    if constexpr (sizeof...(Values) < 3) {
      const Column& next = columns[sizeof...(Values)];
      if (next.is_text()) return pack_short_rows(columns, rows, out, ends, values..., next.texts());
      if (next.nulls == nullptr) return pack_short_rows(columns, rows, out, ends, values..., next.words());
    }
    return 0;
  }
  char* at = out.room(sizeof...(Values) * rows.size() * sizeof(Text));
  char* const begin = out.data();
  std::size_t count = 0;
  for (; count != rows.size(); ++count) {
    [[maybe_unused]] const std::size_t row = rows[count];
    if (!(write_short(at, values, row) && ...)) break;
    ends[count] = static_cast<std::uint32_t>(at - begin);
  }
  if (count > 0) out.commit(begin + ends[count - 1]);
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
  const std::size_t done = pack_short_rows(columns, rows, out, ends);
  if (done == rows.size()) return done;
  rows = rows.subspan(done);
  ends += done;
  switch (columns.size()) {
    case 2: return done + pack_list(std::array{columns[0], columns[1]}, rows, out, ends, limit_bytes);
    case 3: return done + pack_list(std::array{columns[0], columns[1], columns[2]}, rows, out, ends, limit_bytes);
    default: return done + pack_list(columns, rows, out, ends, limit_bytes);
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
