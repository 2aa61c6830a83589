#include "plan/logical/typing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "types/decimal.hpp"
#include "types/numbers.hpp"
#include "types/parse.hpp"

namespace weir {
namespace {

bool is_time(FieldType type) { return type.type == Type::timestamp; }

/// Of two ints or decimals, the type that holds the digits of both.
FieldType wider(FieldType left, FieldType right) {
  return left == right ? left : FieldType{Type::decimal, std::max(left.scale, right.scale)};
}

template <typename Number>
std::optional<Number> read_number(std::string_view digits) {
  Number number{};
  const char* end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(digits.data(), end, number);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(number) : std::nullopt;
}

}  // namespace

NodeId Typing::number(std::string_view digits) {
  const std::size_t point = digits.find('.');
  const std::size_t scale = point == std::string_view::npos ? 0 : digits.size() - point - 1;
  if (digits.find_first_of("eE") == std::string_view::npos && scale <= decimal_digits) {
    if (const auto whole = read_number<std::int64_t>(digits)) return graph_.constant(*whole);
    Int128 units = 0;
    const auto exact = parse_value(digits, {Type::decimal, static_cast<std::uint8_t>(scale)}, &units);
    if (exact) return graph_.constant(*exact);
    if (point == std::string_view::npos) {
      place_.refuse(
          fmt::format("{} has more than {} digits. Add e0 to make it a float.", in_quotes(digits), decimal_digits));
    }
  }
  if (const auto approximate = read_number<double>(digits)) return graph_.constant(*approximate);
  place_.refuse(fmt::format("{} does not fit a 64-bit float. Use a smaller exponent.", in_quotes(digits)));
}

NodeId Typing::arithmetic(Op op, NodeId left, NodeId right) {
  if (graph_[left].op == Op::constant && graph_.type(left) == string_type) left = adapted(left, graph_.type(right));
  if (graph_[right].op == Op::constant && graph_.type(right) == string_type) right = adapted(right, graph_.type(left));
  left = or_typed(left, int_type);
  right = or_typed(right, int_type);
  const FieldType a = graph_.type(left);
  const FieldType b = graph_.type(right);
  if (!(is_number(a) || is_time(a)) || !(is_number(b) || is_time(b))) refuse_types("calculate with", a, b);

  const FieldType type = op == Op::divide ? float_type : op == Op::multiply ? product_type(a, b) : sum_type(op, a, b);
  if (type == float_type) {
    left = as_float(left);
    right = as_float(right);
  }
  return graph_.add({.op = op, .type = type, .arguments = {left, right}, .text = std::string(written_)});
}

NodeId Typing::comparison(Op op, NodeId left, NodeId right, bool mirrored) {
  adapt_both(left, right);
  const FieldType a = graph_.type(left);
  const FieldType b = graph_.type(right);
  if (a.type == Type::null) return graph_.null(bool_type);
  const bool are_numbers = is_number(a) && is_number(b);
  const bool are_ticks = (is_time(a) && b == int_type) || (a == int_type && is_time(b));
  if (a != b && !are_numbers && !are_ticks) refuse_types("compare", a, b);
  if (mirrored) std::swap(left, right);
  if (a == float_type || b == float_type) return graph_.add(op, bool_type, {as_float(left), as_float(right)});
  return graph_.add(op, bool_type, {left, right});
}

NodeId Typing::coalesce(NodeId left, NodeId right) {
  adapt_both(left, right);
  const FieldType a = graph_.type(left);
  const FieldType b = graph_.type(right);
  if (a == b) return graph_.add(Op::coalesce, a, {left, right});
  if (!is_number(a) || !is_number(b)) refuse_types("mix", a, b);
  if (a == float_type || b == float_type)
    return graph_.add(Op::coalesce, float_type, {as_float(left), as_float(right)});
  const FieldType type = wider(a, b);
  return graph_.add(Op::coalesce, type, {as_exact(left, type), as_exact(right, type)});
}

NodeId Typing::condition(NodeId id) {
  id = or_typed(id, bool_type);
  if (graph_.type(id) == bool_type) return id;
  place_.refuse(fmt::format("{} is of type {}, but a condition is needed. Compare it, as in x = 1 or x is not null.",
                            in_quotes(written_), to_string(graph_.type(id))));
}

NodeId Typing::or_typed(NodeId id, FieldType wanted) {
  return graph_.type(id).type == Type::null ? graph_.null(wanted) : id;
}

NodeId Typing::adapted(NodeId id, FieldType wanted) {
  const Node literal = graph_[id];
  if (literal.op != Op::constant || literal.is_null) return or_typed(id, wanted);
  if (wanted == float_type && is_number(literal.type)) return as_float(id);
  if (!is_time(wanted)) return id;
  if (literal.type == int_type) return graph_.constant(Value::from_bits(wanted, literal.bits));
  if (literal.type != string_type) return id;
  const std::optional<Value> time = parse_value(literal.text, wanted);
  if (!time || time->is_null()) {
    place_.refuse(
        fmt::format("in {}, {} is not a time. Write it as '2024-03-01T06:00:00Z' or as an epoch number, and "
                    "a duration as a number of ticks (milliseconds by default).",
                    in_quotes(written_), in_quotes(literal.text)));
  }
  return graph_.constant(*time);
}

void Typing::adapt_both(NodeId& left, NodeId& right) {
  left = adapted(left, graph_.type(right));
  right = adapted(right, graph_.type(left));
}

FieldType Typing::sum_type(Op op, FieldType left, FieldType right) const {
  if (is_number(left) && is_number(right)) {
    return left == float_type || right == float_type ? float_type : wider(left, right);
  }
  if (right == int_type) return left;
  if (op == Op::add && left == int_type) return right;
  if (op == Op::subtract && left == right) return int_type;
  refuse_types(op == Op::add ? "add" : "subtract", left, right);
}

FieldType Typing::product_type(FieldType left, FieldType right) const {
  if (is_time(left) || is_time(right)) refuse_types("multiply", left, right);
  if (left == float_type || right == float_type) return float_type;
  if (left == int_type && right == int_type) return int_type;
  const int scale = left.scale + right.scale;
  if (scale > Value::max_scale) {
    place_.refuse(
        fmt::format("{} has {} digits after the point, and a decimal holds {}. Start with 1e0 * to use floats.",
                    in_quotes(written_), scale, Value::max_scale));
  }
  return {Type::decimal, static_cast<std::uint8_t>(scale)};
}

NodeId Typing::as_float(NodeId id) {
  const Node node = graph_[id];
  if (node.type == float_type) return id;
  if (node.is_null) return graph_.null(float_type);
  if (node.op != Op::constant) return graph_.add(Op::convert, float_type, {id});
  return graph_.constant(to_float(node.value().raw_units(), is_time(node.type) ? 0 : node.type.scale));
}

NodeId Typing::as_exact(NodeId id, FieldType wanted) {
  const Node node = graph_[id];
  if (node.type == wanted) return id;
  if (node.is_null) return graph_.null(wanted);
  if (node.op == Op::constant) {
    if (const auto units = rescale_exactly(node.value().raw_units(), node.type.scale, wanted)) {
      return graph_.constant(exact_value(wanted, *units));
    }
  }
  return graph_.add({.op = Op::convert, .type = wanted, .arguments = {id}, .text = std::string(written_)});
}

void Typing::refuse_types(std::string_view verb, FieldType left, FieldType right) const {
  const std::string_view advice =
      left == string_type || right == string_type
          ? "Text goes in 'single quotes' and numbers do not; a field has the type that `fields` gives it."
      : is_time(left) || is_time(right) ? "A timestamp can be compared, moved by an int, or taken from another."
                                        : "A bool is true or false; a field has the type that `fields` gives it.";
  place_.refuse(fmt::format("cannot {} {} and {} in {}. {}", verb, to_string(left), to_string(right),
                            in_quotes(written_), advice));
}

}  // namespace weir
