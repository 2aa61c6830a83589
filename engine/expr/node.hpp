#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>
#include <weir/value.hpp>

// Typed expressions, as a graph in which equal subexpressions are one node. Arguments come before their users.
//
// A node is evaluated over a frame, which is a set of columns. There are three kinds:
//   input   the declared fields of one source or table, then the row's arrival number (an int)
//   joined  each stream's packed row (a word that points to it, null where padded), then windowStart and windowEnd,
//           then each stream's time
//   group   windowStart, windowEnd, the `group_by` values, then the aggregates
// The window bounds are timestamps, or ints where counts are used. The joined frame has them only in the `values`
// and `where` of per-window outputs.

namespace weir {

using NodeId = std::uint32_t;

/// A null argument gives null, unless said otherwise. "Exact" is int, decimal or timestamp, computed on their units.
enum class Op : std::uint8_t {
  /// `bits`, or `text` for a string or a wide decimal. Null if `is_null`.
  constant,
  /// The frame's column number `index`.
  column,
  /// Cell number `index` of the packed row in argument 0.
  cell,
  /// The packed row that table number `index` holds for the key in the arguments, or null. For a timed table, the last
  /// argument is the time.
  lookup,

  /// Two floats, or two exact numbers of any scales, which are brought to the node's. A timestamp counts as scale 0.
  /// A float may become infinite if the node has no `text`.
  add,
  subtract,
  /// Two floats, or two exact numbers whose scales add up to the node's.
  multiply,
  /// Two floats. Null for a zero divisor.
  divide,
  /// An exact number as a float, or as an exact type of the same or a larger scale.
  convert,
  /// An int or decimal as the two parts of a `SplitNumber`, each a decimal(0).
  whole_part,
  fraction_part,

  /// Two floats, strings or bools, or two exact numbers of any scales.
  equal,
  not_equal,
  less,
  less_equal,

  /// SQL's three-valued logic, on two bools. If `index` is 1, the second is computed only for the rows that the first
  /// leaves open. `Graph` sets that.
  both,
  either,
  negation,
  /// Never null.
  is_null,
  /// The first that is not null of two arguments of the node's type.
  coalesce,
  /// Argument 1 where argument 0 is true, else argument 2. Both are of the node's type.
  choose,

  /// What `kernel` computes from any number of arguments. It has its own rule for nulls.
  call,
};

class Kernel;

struct Node {
  Op op = Op::constant;
  FieldType type;
  std::vector<NodeId> arguments{};
  std::size_t index = 0;
  bool is_null = false;
  std::int64_t bits = 0;
  /// A constant's `raw_text()`. For a node that can fail: the expression as written, for the message.
  std::string text{};
  std::shared_ptr<const Kernel> kernel{};

  /// Of a constant. It may point into the node.
  [[nodiscard]] Value value() const noexcept {
    if (is_null) return {};
    return type.type == Type::string || !text.empty() ? Value::from_text(type, text) : Value::from_bits(type, bits);
  }
};

}  // namespace weir
