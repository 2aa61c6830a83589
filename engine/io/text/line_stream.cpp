#include "io/text/line_stream.hpp"

#include <algorithm>
#include <weir/error.hpp>

#include "io/text/lines.hpp"

namespace weir {

LineStream::LineStream(InputFile& file, const std::string& encoding, bool is_json)
    : file_(file), source_(file), encoding_(encoding) {
  if (!names_utf8(encoding)) transcoder_.emplace(encoding, file.place());
  if (is_json) array_.emplace();
}

bool LineStream::fill(std::size_t size) {
  if (array_ && !array_->fault().empty()) {
    // The rows before the fault go first, so that it does not matter how the input was cut.
    if (whole_ > 0) return true;
    throw Error(ErrorKind::data, file_.place() + ":" + array_->fault());
  }
  const std::size_t old_size = text_.size();
  // Held text is searched again after each read, so a long row is read in growing steps.
  size = std::max(size, old_size / 4);
  if (!source_.read(size, knows_encoding_ && !transcoder_ ? text_ : raw_)) return false;
  ended_ = source_.has_ended();

  if (!knows_encoding_) {
    if (!ended_ && !shows_encoding(raw_.view())) return true;
    settle_encoding();
  }
  if (transcoder_) transcoder_->convert(raw_, !ended_, text_);
  if (array_) split_array(old_size);
  take_in(old_size);
  return true;
}

void LineStream::settle_encoding() {
  const EncodingMark mark = read_encoding_mark(raw_.view(), encoding_, file_.place());
  if (!mark.encoding.empty()) transcoder_.reset();
  if (!names_utf8(mark.encoding)) transcoder_.emplace(std::string(mark.encoding), file_.place());
  raw_.drop_front(mark.size_bytes);
  bytes_consumed_ = mark.size_bytes;
  knows_encoding_ = true;
  if (!transcoder_) std::swap(text_, raw_);
}

void LineStream::split_array(std::size_t from) {
  unsplit_.clear();
  unsplit_.append(text_.view().substr(from));
  text_.truncate(from);
  array_->split(unsplit_.view(), !ended_, text_);
  if (!array_->fault().empty()) ended_ = false;
  if (!array_->is_no_array()) return;
  array_.reset();
  unsplit_ = {};
}

void LineStream::take_in(std::size_t from) {
  const auto drop_until = [&](std::size_t end) {
    text_.commit(std::copy(text_.data() + end, text_.data() + text_.size(), text_.data() + from));
  };
  if (owes_line_feed_ && from < text_.size()) {
    owes_line_feed_ = false;
    if (text_.view()[from] == '\n') drop_until(from + 1);
  }
  if (skipping_ && from < text_.size()) {
    skipping_ = find_line_end(text_.view(), from) == text_.size();
    const std::size_t next = next_line(text_.view(), from);
    owes_line_feed_ = next == text_.size() && text_.view().ends_with('\r');
    drop_until(next);
  }
  if (const std::size_t whole = whole_lines_size(text_.view().substr(from)); whole > 0) whole_ = from + whole;

  const std::size_t open_line = text_.size() - whole_;
  if (open_line > limits::row_bytes) skipping_ = has_cut_ = true;
  if (open_line > 0 && (ended_ || skipping_)) {
    text_.append("\n");
    whole_ = text_.size();
  }
}

void LineStream::consume(std::size_t size) noexcept {
  if (size == text_.size() && text_.view().ends_with('\r')) owes_line_feed_ = true;
  if (array_) array_->forget_lines(std::ranges::count(text_.view().substr(0, size), '\n'));
  text_.drop_front(size);
  whole_ -= size;
  bytes_consumed_ += size;
}

std::optional<std::uint64_t> LineStream::file_offset() const noexcept {
  if (source_.is_compressed() || transcoder_ || array_ || has_cut_ || owes_line_feed_) return std::nullopt;
  return bytes_consumed_;
}

}  // namespace weir
