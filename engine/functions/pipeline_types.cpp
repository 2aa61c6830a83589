#include "functions/pipeline_types.hpp"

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

/// Of two numbers, the type that holds both.
FieldType wider(FieldType left, FieldType right) {
  if (left == float_type || right == float_type) return float_type;
  return left == right ? left : FieldType{Type::decimal, std::max(left.scale, right.scale)};
}

template <typename Number>
std::optional<Number> read_number(std::string_view digits) {
  Number number{};
  const char* end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(digits.data(), end, number);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(number) : std::nullopt;
}

Typed with_own_type(const Site& site, NodeId id) { return {id, sql_type(site.graph().type(id))}; }

[[noreturn]] void refuse_field_types(const Site& site, std::string_view verb, FieldType left, FieldType right) {
  const std::string_view advice =
      left == string_type || right == string_type
          ? "Text goes in 'single quotes' and numbers do not; a field has the type that `fields` gives it."
      : is_time(left) || is_time(right) ? "A timestamp can be compared, moved by an int, or taken from another."
                                        : "A bool is true or false; a field has the type that `fields` gives it.";
  site.refuse(fmt::format("cannot {} {} and {} in {}. {}", verb, to_string(left), to_string(right),
                          in_quotes(site.written), advice));
}

/// A number as a float, or as an exact type with no fewer digits after the point.
NodeId widened(const Site& site, NodeId id, FieldType wanted) {
  Graph& graph = site.graph();
  const Node node = graph[id];
  if (node.type == wanted) return id;
  if (node.is_null) return graph.null(wanted);
  if (node.op == Op::constant) {
    const Int128 own = node.value().raw_units();
    if (wanted == float_type) return graph.constant(to_float(own, is_time(node.type) ? 0 : node.type.scale));
    if (const auto units = rescale_exactly(own, node.type.scale, wanted))
      return graph.constant(exact_value(wanted, *units));
  }
  return site.apply(Op::convert, sql_type(wanted), {id}, wanted != float_type).node;
}

FieldType sum_type(const Site& site, Op op, FieldType left, FieldType right) {
  if (is_number(left) && is_number(right)) return wider(left, right);
  if (right == int_type) return left;
  if (op == Op::add && left == int_type) return right;
  if (op == Op::subtract && left == right) return int_type;
  refuse_field_types(site, op == Op::add ? "add" : "subtract", left, right);
}

FieldType product_type(const Site& site, FieldType left, FieldType right) {
  if (is_time(left) || is_time(right)) refuse_field_types(site, "multiply", left, right);
  if (wider(left, right).type != Type::decimal) return wider(left, right);
  const int scale = left.scale + right.scale;
  if (scale > Value::max_scale) {
    site.refuse(fmt::format("{} has {} digits after the point, and a decimal holds {}. Start with 1e0 * to use floats.",
                            in_quotes(site.written), scale, Value::max_scale));
  }
  return {Type::decimal, static_cast<std::uint8_t>(scale)};
}

}  // namespace

Typed pipeline_number(const Site& site, std::string_view digits) {
  const auto constant = [&](const Value& value) { return with_own_type(site, site.graph().constant(value)); };
  const std::size_t point = digits.find('.');
  const std::size_t scale = point == std::string_view::npos ? 0 : digits.size() - point - 1;
  if (digits.find_first_of("eE") == std::string_view::npos && scale <= decimal_digits) {
    if (const auto whole = read_number<std::int64_t>(digits)) return constant(*whole);
    Int128 units = 0;
    const auto exact = parse_value(digits, {Type::decimal, static_cast<std::uint8_t>(scale)}, &units);
    if (exact) return constant(*exact);
    if (point == std::string_view::npos) {
      site.refuse(
          fmt::format("{} has more than {} digits. Add e0 to make it a float.", in_quotes(digits), decimal_digits));
    }
  }
  if (const auto approximate = read_number<double>(digits)) return constant(*approximate);
  site.refuse(fmt::format("{} does not fit a 64-bit float. Use a smaller exponent.", in_quotes(digits)));
}

Typed pipeline_arithmetic(const Site& site, Op op) {
  Graph& graph = site.graph();
  NodeId left = site[0].node;
  NodeId right = site[1].node;
  if (graph.type(left) == string_type) left = adapted_literal(site, left, graph.type(right));
  if (graph.type(right) == string_type) right = adapted_literal(site, right, graph.type(left));
  if (graph.type(left).type == Type::null) left = graph.null(int_type);
  if (graph.type(right).type == Type::null) right = graph.null(int_type);
  const FieldType a = graph.type(left);
  const FieldType b = graph.type(right);
  if (!(is_number(a) || is_time(a)) || !(is_number(b) || is_time(b))) refuse_field_types(site, "calculate with", a, b);

  const FieldType type = op == Op::divide     ? float_type
                         : op == Op::multiply ? product_type(site, a, b)
                                              : sum_type(site, op, a, b);
  if (type == float_type) {
    left = widened(site, left, type);
    right = widened(site, right, type);
  }
  return site.apply(op, sql_type(type), {left, right}, true);
}

Typed pipeline_comparison(const Site& site, Op op, bool is_mirrored) {
  Graph& graph = site.graph();
  NodeId left = adapted_literal(site, site[0].node, graph.type(site[1].node));
  NodeId right = adapted_literal(site, site[1].node, graph.type(left));
  const FieldType a = graph.type(left);
  const FieldType b = graph.type(right);
  if (a.type == Type::null) return site.null(sql_boolean);
  const bool are_numbers = is_number(a) && is_number(b);
  const bool are_ticks = (is_time(a) && b == int_type) || (a == int_type && is_time(b));
  if (a != b && !are_numbers && !are_ticks) refuse_field_types(site, "compare", a, b);
  if (is_mirrored) std::swap(left, right);
  if (a != float_type && b != float_type) return site.apply(op, sql_boolean, {left, right});
  return site.apply(op, sql_boolean, {widened(site, left, float_type), widened(site, right, float_type)});
}

void pipeline_unify(const Site& site, std::span<Typed> values) {
  Graph& graph = site.graph();
  const auto time = std::ranges::find_if(values, [](const Typed& value) { return value.type.is_time(); });
  const SqlType first = values.front().type;
  const bool are_alike = std::ranges::all_of(values, [&](const Typed& value) { return value.type == first; });
  FieldType common;
  for (Typed& value : values) {
    if (time != values.end()) value.node = adapted_literal(site, value.node, graph.type(time->node));
    const FieldType own = graph.type(value.node);
    if (own.type == Type::null || own == common) continue;
    if (common.type != Type::null && (!is_number(common) || !is_number(own)))
      refuse_field_types(site, "mix", common, own);
    common = common.type == Type::null ? own : wider(common, own);
  }
  for (Typed& value : values) value = {widened(site, value.node, common), are_alike ? first : sql_type(common)};
}

NodeId adapted_literal(const Site& site, NodeId id, FieldType wanted) {
  Graph& graph = site.graph();
  const Node literal = graph[id];
  if (literal.type.type == Type::null) return graph.null(wanted);
  if (literal.op != Op::constant || literal.is_null) return id;
  if (wanted == float_type && is_number(literal.type)) return widened(site, id, wanted);
  if (!is_time(wanted)) return id;
  if (literal.type == int_type) return graph.constant(Value::from_bits(wanted, literal.bits));
  if (literal.type != string_type) return id;
  const std::optional<Value> time = parse_value(literal.text, wanted);
  if (!time || time->is_null()) {
    site.refuse(
        fmt::format("in {}, {} is not a time. Write it as '2024-03-01T06:00:00Z' or as an epoch number, and "
                    "a duration as a number of ticks (milliseconds by default).",
                    in_quotes(site.written), in_quotes(literal.text)));
  }
  return graph.constant(*time);
}

}  // namespace weir
