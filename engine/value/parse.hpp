#pragma once

#include <optional>
#include <string_view>
#include <weir/value.hpp>

namespace weir {

/// A value in its plain spelling, such as a table's default. A timestamp is ISO 8601, or a number in the type's unit.
/// A string points into `text`. Empty if the text is no such value.
[[nodiscard]] std::optional<Value> parse_value(std::string_view text, FieldType type);

}  // namespace weir
