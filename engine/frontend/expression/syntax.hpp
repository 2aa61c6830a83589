#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/place.hpp"

namespace weir {

/// An expression as it was written: names are not yet resolved, nor types known.
struct Syntax {
  enum class Kind : std::uint8_t {
    /// `value` is its parts, unquoted, with dots between them.
    name,
    /// `*`, or `input.*` with the input in `value`.
    star,
    number,
    text,
    /// `value` is "true", "false" or "null".
    keyword,
    /// `value` is an operator, or "not", "is null" or "is not null".
    operation,
    /// `value` is the function in lower case.
    call,
    /// A call, then the condition of its `filter (where ...)`.
    filtered,
  };

  Kind kind = Kind::name;
  std::string value{};
  std::vector<Syntax> arguments{};
  /// A part of the text that was parsed.
  std::string_view written{};
  std::size_t depth = 1;

  [[nodiscard]] bool is_operation(std::string_view symbol) const noexcept {
    return kind == Kind::operation && value == symbol;
  }
};

/// One entry of `select`, `group_by` or `aggregate`.
struct ColumnSyntax {
  Syntax expression;
  std::optional<std::string> alias;
};

// Both throw `Error`. The result points into `text`.
[[nodiscard]] Syntax parse_expression(std::string_view text, const Place& place);
[[nodiscard]] ColumnSyntax parse_column(std::string_view text, const Place& place);

/// The parts between the outermost `and`s.
[[nodiscard]] std::vector<const Syntax*> terms_of(const Syntax& condition);

}  // namespace weir
