#pragma once

#include <string_view>
#include <weir/value.hpp>

#include "expr/node.hpp"
#include "vector/batch.hpp"

namespace weir {

struct Operand {
  const Value* values = nullptr;
  FieldType type;
};

/// Applies a node of one or two arguments to the selected rows. With one argument, `right` is the same as `left`.
void run_kernel(const Node& node, Operand left, Operand right, const Selection& selection, Value* out);

/// Throws the `Error` for a result that does not fit its type.
[[noreturn]] void refuse_overflow(std::string_view expression, FieldType type);

}  // namespace weir
