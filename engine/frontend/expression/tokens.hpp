#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plan/place.hpp"

namespace weir {

struct Token {
  enum class Kind : std::uint8_t { word, quoted_name, text, number, symbol, end };

  Kind kind = Kind::end;
  /// A part of the expression.
  std::string_view written;
  /// A word in lower case, what stood between quotes, or else as written.
  std::string value;
};

/// The last token is `end`. Throws `Error` for a quote that is never closed.
[[nodiscard]] std::vector<Token> split_into_tokens(std::string_view expression, const Place& place);

}  // namespace weir
