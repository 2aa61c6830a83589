#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontend/expression/token_reader.hpp"
#include "functions/sql_type.hpp"

namespace weir {

/// A type as it was written.
struct TypeSyntax {
  SqlType type{};
  /// CHAR(n), to whose length a cast pads.
  bool is_padded = false;
  bool is_not_null = false;
  /// Of a ROW.
  std::vector<TypeSyntax> members{};
  /// Of a member.
  std::string name{};
  std::string_view written_name{};
};

/// In a pipeline file, `int`, `float` and `decimal(S)` mean what they do in its `fields`.
[[nodiscard]] TypeSyntax read_type(TokenReader& reader);

}  // namespace weir
