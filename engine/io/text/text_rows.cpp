#include "io/text/text_rows.hpp"

namespace weir {

void TextRows::make_room(Columns columns, RowNumbers rows, Bytes& out, Places& begins) const {
  std::array<std::size_t, lines_at_once> long_bytes;
  std::fill_n(long_bytes.begin(), rows.size(), 0);
  std::size_t all_long_bytes = 0;
  for (const Column& column : columns) {
    for (std::size_t line = 0; column.is_text() && line < rows.size(); ++line) {
      const Text& text = column.texts()[rows[line]];
      if (!text.is_long()) continue;
      long_bytes[line] += text.view().size();
      all_long_bytes += text.view().size();
    }
  }
  char* at = out.room((rows.size() * line_bytes_) + (growth_ * all_long_bytes));
  for (std::size_t line = 0; line < rows.size(); ++line) {
    begins[line] = at;
    at += line_bytes_ + (growth_ * long_bytes[line]);
  }
}

void TextRows::close_gaps(const Places& begins, const Places& ends, std::size_t lines, Bytes& out) const noexcept {
  const std::array<char, 2> line_end{line_end_.front(), line_end_.back()};
  const std::size_t end_bytes = line_end_.size();
  char* to = store(ends[0], line_end) - line_end.size() + end_bytes;
  for (std::size_t line = 1; line < lines; ++line) {
    const char* const from = begins[line];
    const auto size = static_cast<std::size_t>(ends[line] - from);
    // Each gap is as wide as this block, which therefore overlaps nothing.
    using Block = std::array<char, Bytes::padding>;
    size <= sizeof(Block) ? std::memcpy(to, from, sizeof(Block)) : std::memmove(to, from, size);
    to = store(to + size, line_end) - line_end.size() + end_bytes;
  }
  out.commit(to);
}

}  // namespace weir
