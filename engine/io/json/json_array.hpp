#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/reader.hpp"
#include "types/bytes.hpp"

namespace weir {

/// Where an element of an array stands in its input.
struct ElementPlace {
  /// On which it begins.
  std::uint64_t line = 0;
  /// Its line or, where elements share lines, one more than the element before has. It orders rows and tells them
  /// apart.
  std::uint64_t number = 0;
  /// From 1.
  std::uint64_t index = 0;
};

/// Turns a JSON array of objects into lines, one for each element, as its text goes by. Text that does not begin like
/// such an array is passed on as it is. What is inside an element is left for the parser to check.
class JsonArraySplitter {
 public:
  /// Takes the next piece of UTF-8, which is not part of `to`.
  void split(std::string_view text, bool more_follows, Bytes& to);

  /// All text so far has been passed on, and the rest needs no splitting.
  [[nodiscard]] bool is_no_array() const noexcept { return state_ == State::no_array; }
  /// Why the array cannot be read on, behind its line and a colon. The elements before that have been given.
  [[nodiscard]] const std::string& fault() const noexcept { return fault_; }

  /// One for each line that has been begun and not forgotten.
  [[nodiscard]] std::span<const ElementPlace> places() const noexcept { return places_; }
  void forget_lines(std::size_t count) noexcept;

 private:
  enum class State : std::uint8_t {
    start,
    no_array,
    outside,
    opened,
    after_comma,
    element,
    string,
    escape,
    after_element
  };

  void split_array(std::string_view text, bool more_follows, Bytes& to);
  // Each of these takes one character, and returns the end of what it wrote.
  [[nodiscard]] char* take_between(char letter, char* out);
  [[nodiscard]] char* take_in_element(char letter, char* out);
  [[nodiscard]] char* take_in_string(char letter, char* out);
  void fail(std::uint64_t line, std::string_view reason);

  State state_ = State::start;
  /// The text that does not yet show whether it is an array.
  std::string start_;
  std::uint64_t line_ = 1;
  bool is_after_return_ = false;
  bool is_in_indent_ = false;
  /// Of the open brackets within the element.
  std::uint64_t depth_ = 0;
  ElementPlace last_;
  std::vector<ElementPlace> places_;
  std::string fault_;
};

/// Gives a batch that was parsed from a splitter's lines the lines of the input. A good row gets its place's `number`.
void restore_lines(std::span<const ElementPlace> places, RowBatch& batch);

}  // namespace weir
