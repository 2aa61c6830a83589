#include "io/json/json_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "io/text/lines.hpp"
#include "types/text.hpp"

namespace weir {

void JsonArraySplitter::split(std::string_view text, bool more_follows, Bytes& to) {
  if (state_ != State::start) return split_array(text, more_follows, to);
  constexpr std::string_view spaces = " \t\r\n";
  constexpr std::size_t searched_bytes = std::size_t{64} * 1024;
  start_.append(text);
  const std::string_view head = std::string_view(start_).substr(0, searched_bytes);
  const std::size_t first = head.find_first_not_of(spaces);
  const bool has_bracket = first != std::string_view::npos && head[first] == '[';
  // A log's first line may begin with a bracket too.
  const std::size_t telling = has_bracket ? head.find_first_not_of(spaces, first + 1) : first;
  const bool is_told = telling != std::string_view::npos;
  if (!is_told && more_follows && head.size() < searched_bytes) return;
  if (has_bracket && (!is_told || head[telling] == '{' || head[telling] == ']')) {
    state_ = State::outside;
    split_array(start_, more_follows, to);
  } else {
    state_ = State::no_array;
    to.append(start_);
  }
  std::string().swap(start_);
}

void JsonArraySplitter::split_array(std::string_view text, bool more_follows, Bytes& to) {
  // A closing bracket gains a line end.
  char* out = to.room(2 * text.size());
  for (const char letter : text) {
    if (state_ == State::string || state_ == State::escape) {
      out = take_in_string(letter, out);
    } else {
      out = state_ == State::element ? take_in_element(letter, out) : take_between(letter, out);
    }
    if (!fault_.empty()) break;
    if (letter == '\r' || (letter == '\n' && !is_after_return_)) ++line_;
    is_after_return_ = letter == '\r';
  }
  to.commit(out);
  if (more_follows || state_ == State::outside || !fault_.empty()) return;
  const bool is_in_element = state_ == State::element || state_ == State::string || state_ == State::escape;
  fail(std::max<std::uint64_t>(last_.line, 1),
       fmt::format("the JSON array ends early, {}. Copy it again, or wait until its writer has finished.",
                   is_in_element ? "or the object that begins here lacks a closing bracket" : "without its ]"));
}

char* JsonArraySplitter::take_between(char letter, char* out) {
  if (is_blank(letter) || is_line_end(letter)) return out;
  if (state_ == State::outside) {
    // Arrays that were joined with `cat` read as one.
    if (letter != '[') fail(line_, "other text follows the end of the JSON array. Remove it.");
    state_ = State::opened;
  } else if (letter == ']' && state_ != State::after_comma) {
    state_ = State::outside;
  } else if (state_ == State::after_element) {
    if (letter != ',') fail(line_, "malformed JSON: a comma or ] must follow an object of the array. Fix the file.");
    state_ = State::after_comma;
  } else if (letter == ',' || letter == ']' || letter == '}') {
    fail(line_,
         fmt::format("malformed JSON: an object of the array is missing before the \"{}\". Fix the file.", letter));
  } else {
    last_ = {line_, std::max(line_, last_.number + 1), last_.index + 1};
    places_.push_back(last_);
    state_ = State::element;
    return take_in_element(letter, out);
  }
  return out;
}

char* JsonArraySplitter::take_in_element(char letter, char* out) {
  if (is_line_end(letter) || (is_in_indent_ && is_blank(letter))) {
    if (!std::exchange(is_in_indent_, true)) *out++ = ' ';
    return out;
  }
  is_in_indent_ = false;
  const bool closes = letter == '}' || letter == ']';
  if (depth_ == 0 && (closes || letter == ',')) {
    // The element was a scalar.
    *out++ = '\n';
    state_ = State::after_element;
    return take_between(letter, out);
  }
  *out++ = letter;
  if (letter == '"') state_ = State::string;
  if (letter == '{' || letter == '[') ++depth_;
  if (closes && --depth_ == 0) {
    *out++ = '\n';
    state_ = State::after_element;
  }
  return out;
}

char* JsonArraySplitter::take_in_string(char letter, char* out) {
  if (is_line_end(letter)) {
    fail(line_, "malformed JSON: a string does not end on its line. Close it, or write its line break as \\n.");
    return out;
  }
  if (state_ == State::escape) {
    state_ = State::string;
  } else if (letter == '"' || letter == '\\') {
    state_ = letter == '"' ? State::element : State::escape;
  }
  *out++ = letter;
  return out;
}

void JsonArraySplitter::fail(std::uint64_t line, std::string_view reason) {
  fault_ = fmt::format("{}: {}", line, reason);
}

void JsonArraySplitter::forget_lines(std::size_t count) noexcept {
  places_.erase(places_.begin(), places_.begin() + static_cast<std::ptrdiff_t>(count));
}

void restore_lines(std::span<const ElementPlace> places, RowBatch& batch) {
  if (places.empty()) return;
  constexpr std::uint64_t widest = std::numeric_limits<std::uint32_t>::max();
  batch.first_line = std::max(places.front().line, std::max(places.back().number, widest) - widest);
  const auto in_batch = [&](std::uint64_t line) {
    return static_cast<std::uint32_t>(std::max(line, batch.first_line) - batch.first_line);
  };
  for (std::uint32_t& line : std::span(batch.lines).first(batch.rows)) line = in_batch(places[line].number);
  for (BadRow& bad : batch.bad_rows) {
    const ElementPlace& place = places[bad.line];
    bad.line = in_batch(place.line);
    if (place.number != place.line) bad.reason = fmt::format("object {} of the array: {}", place.index, bad.reason);
  }
}

}  // namespace weir
