#include "plan/logical/binder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "plan/logical/typing.hpp"
#include "types/limits.hpp"
#include "types/numbers.hpp"

namespace weir {
namespace {

using Kind = Syntax::Kind;

/// Columns and table joins can build on one another, each within the limit on what is written.
constexpr std::size_t deepest_node = 4 * limits::expression_depth;

FieldType result_type(Function function, FieldType argument) {
  if (function == Function::count || function == Function::count_distinct) return int_type;
  return function == Function::avg ? float_type : argument;
}

}  // namespace

NodeId Binder::value(const Syntax& syntax) {
  return Typing(query_.graph, place_, syntax.written).or_typed(bind(syntax), string_type);
}

NodeId Binder::condition(const Syntax& syntax) {
  return Typing(query_.graph, place_, syntax.written).condition(bind(syntax));
}

NodeId Binder::bind(const Syntax& syntax) {
  Graph& graph = query_.graph;
  NodeId id = 0;
  switch (syntax.kind) {
    case Kind::star: place_.refuse("* stands only on its own in `select`, or in count(*). Name a field here.");
    case Kind::number: return Typing(graph, place_, syntax.written).number(syntax.value);
    case Kind::text: return graph.constant(syntax.value);
    case Kind::keyword: return graph.constant(syntax.value == "null" ? Value() : Value(syntax.value == "true"));
    case Kind::name: id = name(syntax); break;
    case Kind::operation: id = operation(syntax); break;
    case Kind::call: id = call(syntax); break;
    case Kind::filtered: id = aggregate(syntax); break;
  }
  if (graph.facts(id).depth > deepest_node) {
    place_.refuse(
        fmt::format("with the columns and joins that it builds on, {} is past the limit on an expression's "
                    "depth. Shorten them.",
                    in_quotes(syntax.written)));
  }
  return id;
}

NodeId Binder::name(const Syntax& syntax) {
  const std::string& name = syntax.value;
  if (scope_.columns != nullptr) {
    if (const auto column = scope_.columns->find(name); column != scope_.columns->end()) return column->second;
  }
  const std::vector<FieldRef> fields = query_.fields_named(name);
  const bool is_field = !fields.empty();
  if (name == "windowStart" || name == "windowEnd") {
    if (scope_.without_bounds.empty()) {
      if (is_field) {
        query_.plan.notes.push_back(
            place_.describe(fmt::format("{} is this pipeline's window bound. The field of that name is {}.", name,
                                        query_.full_name(fields.front()))));
      }
      return query_.bound(name == "windowStart" ? 0 : 1);
    }
    if (!is_field) place_.refuse(fmt::format("{} cannot be used here. {}", name, scope_.without_bounds));
  }
  if (scope_.columns != nullptr && !is_field) {
    std::vector<std::string> known;
    for (const auto& column : *scope_.columns) known.push_back(column.first);
    place_.refuse(fmt::format("unknown column {}. {}", in_quotes(name), suggest(name, known)));
  }
  return query_.value_of(query_.resolve(name, scope_.visible, place_), scope_.joined);
}

NodeId Binder::operation(const Syntax& syntax) {
  Graph& graph = query_.graph;
  const std::string& symbol = syntax.value;
  const Syntax& first = syntax.arguments.front();
  const Syntax& last = syntax.arguments.back();
  if (symbol == "not") return graph.add(Op::negation, bool_type, {condition(first)});
  if (symbol == "is null") return graph.add(Op::is_null, bool_type, {value(first)});
  if (symbol == "is not null") return graph.is_not_null(value(first));
  if (symbol == "and") return graph.add(Op::both, bool_type, {condition(first), condition(last)});
  if (symbol == "or") return graph.add(Op::either, bool_type, {condition(first), condition(last)});

  const NodeId left = bind(first);
  const NodeId right = bind(last);
  Typing typing(graph, place_, syntax.written);
  if (symbol == "+") return typing.arithmetic(Op::add, left, right);
  if (symbol == "-") return typing.arithmetic(Op::subtract, left, right);
  if (symbol == "*") return typing.arithmetic(Op::multiply, left, right);
  if (symbol == "/") return typing.arithmetic(Op::divide, left, right);
  if (symbol == "=") return typing.comparison(Op::equal, left, right);
  if (symbol == "!=" || symbol == "<>") return typing.comparison(Op::not_equal, left, right);
  const Op op = symbol.ends_with('=') ? Op::less_equal : Op::less;
  return typing.comparison(op, left, right, symbol.starts_with('>'));
}

NodeId Binder::call(const Syntax& syntax) {
  if (syntax.value == "coalesce") return coalesce(syntax);
  if (syntax.value != "arrival") return aggregate(syntax);
  if (!syntax.arguments.empty()) place_.refuse("arrival() takes no argument. Remove it.");
  // Where time matters, a replay in time order must give the same answer, and would number the rows anew.
  const PipelineSpec& spec = query_.plan.spec;
  const bool has_timed_table = std::ranges::any_of(spec.tables, [](const TableSpec& one) { return !one.time.empty(); });
  if (spec.sources.size() > 1 || spec.window || has_timed_table) {
    place_.refuse("arrival() needs a pipeline with one source, no window and no timed table. Use a field instead.");
  }
  return query_.arrival(0);
}

NodeId Binder::coalesce(const Syntax& syntax) {
  if (syntax.arguments.empty()) place_.refuse("coalesce() has no arguments. Write coalesce(field, fallback).");
  Typing typing(query_.graph, place_, syntax.written);
  NodeId result = bind(syntax.arguments.front());
  for (std::size_t i = 1; i < syntax.arguments.size(); ++i) result = typing.coalesce(result, bind(syntax.arguments[i]));
  return result;
}

Function Binder::function_of(const Syntax& call) const {
  // In the order of `Function`.
  const std::vector<std::string> names{"count", "count_distinct", "sum", "min", "max", "avg", "coalesce"};
  if (call.value == "coalesce") place_.refuse("`filter` follows an aggregate. Move it inside the coalesce.");
  const auto found = std::ranges::find(names, call.value);
  if (found == names.end()) {
    place_.refuse(fmt::format("unknown function {}. {}", in_quotes(call.value), suggest(call.value, names)));
  }
  return static_cast<Function>(found - names.begin());
}

NodeId Binder::aggregate(const Syntax& syntax) {
  const Syntax& call = syntax.kind == Kind::filtered ? syntax.arguments.front() : syntax;
  const Function function = function_of(call);
  if (scope_.aggregating == nullptr) {
    place_.refuse(fmt::format("{} is an aggregate. Put it in `aggregate` or `having`, and not inside another.",
                              in_quotes(syntax.written)));
  }
  Graph& graph = query_.graph;
  const Scope rows{scope_.joined, scope_.visible, "Use it outside the aggregate, as in max(time) - windowStart."};
  Binder inner(query_, rows, place_);
  NodeId argument = inner.aggregate_argument(call, function);
  const FieldType type = graph.type(argument);
  if (syntax.kind == Kind::filtered) {
    const NodeId wanted = inner.condition(syntax.arguments.back());
    argument = graph.choose(wanted, argument, graph.null(type));
  }

  std::vector<AggregatePlan>& aggregates = scope_.aggregating->aggregates;
  std::size_t index = 0;
  while (index < aggregates.size() &&
         (aggregates[index].function != function || aggregates[index].argument != argument)) {
    ++index;
  }
  const FieldType result = result_type(function, type);
  if (index == aggregates.size()) aggregates.push_back({function, argument, result, std::string(syntax.written)});
  return query_.leaf({Leaf::Kind::group_column, 0, 2 + scope_.aggregating->group_by.size() + index}, result, {});
}

NodeId Binder::aggregate_argument(const Syntax& call, Function function) {
  if (call.arguments.size() != 1) {
    place_.refuse(fmt::format("{} needs one argument. Write {}({}).", in_quotes(call.written), call.value,
                              function == Function::count ? "*" : "field"));
  }
  Graph& graph = query_.graph;
  const Syntax& written = call.arguments.front();
  if (function == Function::count && written.kind == Kind::star && written.value.empty()) return graph.constant(1);
  const NodeId argument = Typing(graph, place_, written.written).or_typed(bind(written), int_type);
  if ((function == Function::sum || function == Function::avg) && !is_number(graph.type(argument))) {
    place_.refuse(
        fmt::format("{} needs a number, but {} is of type {}. Declare it as int, decimal(S) or float, or "
                    "count rows with count(*) filter (where ...).",
                    call.value, in_quotes(written.written), to_string(graph.type(argument))));
  }
  return function == Function::count_distinct ? graph.canonical(argument) : argument;
}

void check_key_types(const Syntax& equality, FieldType left, FieldType right, const Place& place) {
  if (left == right || (is_int_or_decimal(left) && is_int_or_decimal(right))) return;
  place.refuse(fmt::format("the keys cannot match: {} is of type {} and {} of type {}. Give both one type in `fields`.",
                           in_quotes(equality.arguments.front().written), to_string(left),
                           in_quotes(equality.arguments.back().written), to_string(right)));
}

}  // namespace weir
