#pragma once

#include <span>
#include <string_view>

#include "functions/site.hpp"

// A pipeline file's rules for literals and operators. They go by `FieldType`: an int has 64 bits, a decimal 38 digits.

namespace weir {

[[nodiscard]] Typed pipeline_number(const Site& site, std::string_view digits);
// These two take the site's two arguments.
/// `op` is add, subtract, multiply or divide.
[[nodiscard]] Typed pipeline_arithmetic(const Site& site, Op op);
[[nodiscard]] Typed pipeline_comparison(const Site& site, Op op, bool is_mirrored);
void pipeline_unify(const Site& site, std::span<Typed> values);
/// Reads a literal as the type it meets: a null as any, a number as a float, ISO text or an int as a timestamp.
[[nodiscard]] NodeId adapted_literal(const Site& site, NodeId id, FieldType wanted);

}  // namespace weir
