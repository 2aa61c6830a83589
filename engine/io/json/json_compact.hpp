#pragma once

#include <cstddef>
#include <string_view>

#include "io/json/json_outline.hpp"
#include "types/bytes.hpp"

namespace weir {

/// No text grows by more than this: `1e6,` becomes `1000000.0,`.
inline constexpr std::size_t compact_json_growth = 3;

/// Appends an object or array of a good line as Flink spells it in a STRING: with no spaces, the fewest escapes, and
/// fractions as Java writes a double.
void append_compact_json(std::string_view json, JsonOutlines& outlines, Bytes& out);

}  // namespace weir
