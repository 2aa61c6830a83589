#include "io/text/range_decoder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <weir/error.hpp>

#include "io/checksum.hpp"
#include "io/text/lines.hpp"

namespace weir {
namespace {

/// How far past its range a chunk reads at first, for the rest of its last row.
std::size_t first_reach(std::uint64_t range_bytes) noexcept {
  return std::clamp<std::size_t>(range_bytes / 64, 4, 4096);
}

/// Past this, any row that started in the range is too long.
constexpr std::size_t last_reach = limits::row_bytes + 4;

}  // namespace

Claim RangeDecoder::claim() {
  if (cursor_.claimed >= file_size_) return Claim::ended;
  begin_ = cursor_.claimed;
  end_ = cursor_.claimed = std::min(begin_ - (begin_ % cursor_.chunk_bytes) + cursor_.chunk_bytes, file_size_);
  return Claim::chunk;
}

void RangeDecoder::decode(RowBatch& batch) {
  // The byte before the range says whether a line starts with it.
  const std::uint64_t before = begin_ == 0 ? 0 : begin_ - 1;
  // The kernel copies a sixth faster between equal places in their cache lines.
  const std::uint64_t shift = (before - std::bit_cast<std::uintptr_t>(text_.data())) % 64;
  text_begin_ = loaded_end_ = before - std::min(before, shift);
  load_until(end_ + first_reach(end_ - begin_));
  if (cursor_.checksums != nullptr && begin_ % cursor_.chunk_bytes == 0)
    cursor_.checksums->set(begin_, checksum(text_.view().substr(begin_ - text_begin_, end_ - begin_)));
  decode_from(begin_ == 0 ? 0 : text_begin_ + next_line(text_.view(), before - text_begin_), batch);
}

void RangeDecoder::settle(RowBatch& batch) {
  if (rows_begin_ != cursor_.next_row) decode_from(cursor_.next_row, batch);
  batch.first_line = cursor_.next_line;
  batch.input_bytes = end_ - cursor_.accounted;
  cursor_.next_row = rows_end_;
  cursor_.next_line += lines_;
  cursor_.accounted = end_;
  settle_rows(batch, end_ == file_size_);
}

void RangeDecoder::decode_from(std::uint64_t first_row, RowBatch& batch) {
  rows_begin_ = rows_end_ = first_row;
  lines_ = 0;
  if (first_row >= end_) return clear(batch);

  const std::size_t stop = end_ - first_row;
  for (std::size_t reach = first_reach(end_ - begin_);; reach = std::min(reach * 8, last_reach)) {
    load_until(end_ + reach);
    const bool at_end = loaded_end_ == file_size_;
    const bool more_follows = !at_end && reach < last_reach;
    const auto rows_text = [&] { return text_.view().substr(first_row - text_begin_); };
    // A CR at the edge may be half of a CRLF.
    const std::size_t edge = !at_end && text_.view().ends_with('\r') ? 1 : 0;
    std::size_t whole = whole_lines_size(rows_text().substr(0, rows_text().size() - edge));
    if (whole < stop && more_follows) continue;

    const bool cuts_line = whole < stop && !at_end;
    if (cuts_line || (at_end && whole < rows_text().size())) {
      text_.append("\n");
      whole = rows_text().size();
    }
    if (const auto progress = parse({rows_text().substr(0, whole), more_follows}, stop, batch)) {
      rows_end_ = cuts_line ? find_next_line(loaded_end_ - 1) : first_row + progress->bytes;
      lines_ = progress->lines;
      return;
    }
  }
}

void RangeDecoder::load_until(std::uint64_t offset) {
  text_.truncate(loaded_end_ - text_begin_);
  offset = std::min(offset, file_size_);
  if (offset <= loaded_end_) return;
  const std::size_t size = offset - loaded_end_;
  char* room = text_.room(size);
  if (file_.read_at(loaded_end_, room, size) != size) {
    throw Error(ErrorKind::io, file_.place() + ": the file shrank while it was read. Run again once it is complete.");
  }
  text_.commit(room + size);
  loaded_end_ = offset;
}

std::uint64_t RangeDecoder::find_next_line(std::uint64_t offset) const {
  std::array<char, 16384> block{};
  for (;; offset += block.size() - 1) {
    const std::string_view text(block.data(), file_.read_at(offset, block.data(), block.size()));
    // Blocks overlap by a byte, so that one of them holds a CRLF whole.
    if (text.size() < block.size() || find_line_end(text, 0) < text.size() - 1) return offset + next_line(text, 0);
  }
}

}  // namespace weir
