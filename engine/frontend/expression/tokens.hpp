#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/expression/syntax.hpp"
#include "plan/place.hpp"

namespace weir {

struct Token {
  enum class Kind : std::uint8_t { word, quoted_name, text, number, symbol, end };

  Kind kind = Kind::end;
  /// A part of the text.
  std::string_view written;
  /// A word in lower case, what stood between quotes, or else as written.
  std::string value;

  /// A keyword, in lower case, or a symbol.
  [[nodiscard]] bool is(std::string_view word) const noexcept {
    return (kind == Kind::word || kind == Kind::symbol) && value == word;
  }
  [[nodiscard]] bool is_name() const noexcept { return kind == Kind::word || kind == Kind::quoted_name; }
};

/// Throws the `Error` for a mistake in that part of the text.
using RefuseText = std::function<void(std::string_view written, const std::string& message)>;

/// The last token is `end`. Only Flink's dialect has comments. A hint is its tokens between the symbols `/*+` and `*/`.
[[nodiscard]] std::vector<Token> split_into_tokens(std::string_view text, Dialect dialect, const RefuseText& refuse);
/// Of a pipeline file's expression. Checkpoints hold a fingerprint of these tokens, so their bounds must not change.
[[nodiscard]] std::vector<Token> split_into_tokens(std::string_view expression, const Place& place);

}  // namespace weir
