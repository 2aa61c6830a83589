#include <algorithm>
#include <numeric>
#include <span>

#include "random/generate.hpp"

// Outputs, and the expressions in them.

namespace weir::reference {
namespace {

constexpr int finest_scale = 8;

Datum any_number(Dice& dice) { return any_value(dice, dice.pick<Domain>({{Kind::integer}, {Kind::decimal, 1}})); }

Aggregate any_aggregate(Dice& dice, ExpressionMaker& maker) {
  Aggregate made{dice.pick({"count", "count", "count_distinct", "sum", "sum", "min", "max", "avg"})};
  if (made.function == "sum" || made.function == "avg") {
    made.argument = maker.number(dice.pick({0, 0, 1, 2}));
  } else if (made.function != "count" || dice.chance(40)) {
    made.argument = maker.any();
  }
  if (dice.chance(20)) made.filter = maker.condition(1);
  return made;
}

/// Empty for a result that depends on the order of rounding, and so must not decide which rows are written.
std::optional<Domain> firm_domain(const Aggregate& aggregate) {
  if (aggregate.function.starts_with("count")) return Domain{Kind::integer};
  const Expression& argument = *aggregate.argument;
  if (aggregate.function == "min" || aggregate.function == "max") return argument.domain;
  if (argument.domain.kind == Kind::real && argument.op != "field") return std::nullopt;
  if (aggregate.function == "sum") return argument.domain;
  return argument.domain.kind == Kind::decimal ? std::nullopt : std::optional(Domain{Kind::real});
}

Top any_top(Dice& dice, std::size_t column) { return {dice.between(1, 4), column, dice.chance(40)}; }

void make_aggregate(Dice& dice, ExpressionMaker& maker, Output& output) {
  std::vector<Expression> firm;
  const auto add_firm = [&](Domain domain) {
    const std::size_t column = output.columns.size() + output.aggregates.size() - 1;
    firm.push_back(Expression::of_field("c" + std::to_string(column), domain, 0, column));
  };
  for (int i = dice.pick({0, 0, 1, 1, 2}); i > 0; --i) add_firm(output.columns.emplace_back(maker.field()).domain);
  for (int i = dice.pick({1, 2, 3, 5}); i > 0; --i) {
    if (const auto domain = firm_domain(output.aggregates.emplace_back(any_aggregate(dice, maker)))) add_firm(*domain);
  }
  for (int i = dice.pick({0, 0, 0, 0, 0, 1, 1, 2}); i > 0; --i) output.dedup.push_back(maker.field());
  output.empty_windows = output.columns.empty() && dice.chance(45);
  if (firm.empty()) return;
  if (dice.chance(20)) output.having = ExpressionMaker(dice, firm).condition(0);
  if (dice.chance(15)) output.top = any_top(dice, dice.pick(firm).field);
}

/// If the last row enters no window, the empty windows before it are written only where the engine looks at the clock
/// ahead of that row.
bool clock_can_outrun_windows(const Scenario& scenario) {
  if (scenario.event_time || !scenario.window) return false;
  const auto sources = std::span(scenario.inputs).first(scenario.sources);
  return scenario.window->slide > scenario.window->length ||
         std::ranges::any_of(sources, [](const Input& source) { return !source.key.empty(); });
}

bool can_emit_once(const Scenario& scenario) {
  const bool outer = std::ranges::any_of(
      scenario.joins, [&](const Join& join) { return join.input < scenario.sources && join.kind != "inner"; });
  return scenario.window && !scenario.window->counts() && (!outer || scenario.sources == 2);
}

void make_select(Dice& dice, const Scenario& scenario, ExpressionMaker& maker, Output& output) {
  output.once = can_emit_once(scenario) && dice.chance(scenario.has_several_keys ? 65 : 35);
  const bool per_window = scenario.window && !output.once;
  output.distinct = per_window && dice.chance(15);
  if (!output.distinct && dice.chance(60)) {
    for (std::size_t i = 0; i < scenario.sources; ++i) output.columns.push_back(scenario.field(i, id));
  }
  for (std::int64_t i = dice.between(1, 3); i > 0; --i) output.columns.push_back(maker.any());
  if (!per_window) return;
  if (dice.chance(15)) output.top = any_top(dice, dice.below(output.columns.size()));

  const Domain domain{scenario.window->counts() ? Kind::integer : Kind::time};
  const Expression start = Expression::of_field("windowStart", domain, scenario.inputs.size(), 0);
  const Expression end = Expression::of_field("windowEnd", domain, scenario.inputs.size(), 1);
  if (dice.chance(50)) output.columns.insert(output.columns.end(), {start, end});
  if (domain.kind != Kind::time) return;
  const Expression age = Expression::of("-", {end, scenario.field(0, moment)});
  if (!output.distinct && dice.chance(10)) output.columns.push_back(age);
  if (!output.where && !output.distinct && !output.top && dice.chance(8)) {
    output.where = Expression::of(">", {scenario.field(0, moment), start});
  }
}

}  // namespace

std::vector<Expression> fields_of(const Scenario& scenario, const std::vector<std::size_t>& inputs) {
  std::vector<Expression> fields;
  for (const std::size_t input : inputs) {
    for (std::size_t column = 0; column < column_count; ++column) {
      if (column != unused) fields.push_back(scenario.field(input, column));
    }
  }
  return fields;
}

Expression ExpressionMaker::any() {
  Expression first = field();
  switch (dice_.below(12)) {
    case 0: return number(1);
    case 1: return number(2);
    case 2: return condition(1);
    case 3: return Expression::of("coalesce", {first, like(first)});
    case 4: return first.domain.kind == Kind::time ? Expression::of("-", {first, like(first)}) : first;
    default: return first;
  }
}

Expression ExpressionMaker::number(int depth) {
  if (depth == 0) {
    // Keys are left out, because they can be large.
    std::vector<Expression> numbers;
    std::ranges::copy_if(fields_, std::back_inserter(numbers),
                         [](const Expression& any) { return any.domain.is_number() && any.field > key2; });
    return dice_.pick(numbers);
  }
  Expression left = number(depth - 1);
  const Expression right = dice_.chance(60) ? number(depth - 1) : Expression::of_constant(any_number(dice_));
  Expression made = Expression::of(dice_.pick({"+", "-", "*", "/", "coalesce"}), {left, right});
  return made.domain.scale <= finest_scale ? made : left;
}

/// A field or a constant that can be compared with the other.
Expression ExpressionMaker::like(const Expression& other) {
  std::vector<Expression> fitting;
  std::ranges::copy_if(fields_, std::back_inserter(fitting), [&](const Expression& any) {
    return other.domain.is_number() ? any.domain.is_number() : any.domain.kind == other.domain.kind;
  });
  const bool has_constants = other.domain.is_number() || other.domain.kind == Kind::text;
  if (!has_constants || dice_.chance(50)) return dice_.pick(fitting);
  return Expression::of_constant(other.domain.is_number() ? any_number(dice_) : any_value(dice_, other.domain));
}

Expression ExpressionMaker::comparison() {
  Expression left = field();
  if (dice_.chance(15)) return Expression::of(dice_.pick({"is null", "is not null", "is not null"}), {left});
  if (left.domain.kind == Kind::truth && dice_.chance(60)) return left;
  if (left.domain.is_number() && dice_.chance(25)) {
    left = Expression::of(dice_.pick({"+", "-", "/", "coalesce"}), {left, like(left)});
  }
  const bool equal = may_equate_ && dice_.chance(12);
  const std::string op = equal                             ? "="
                         : left.domain.kind == Kind::truth ? "!="
                                                           : dice_.pick({"!=", "<", "<=", ">", ">="});
  return Expression::of(op, {left, like(left)});
}

Expression ExpressionMaker::condition(int depth) {
  if (depth == 0 || dice_.chance(50)) return comparison();
  const std::string op = dice_.pick({"and", "or", "or", "not"});
  if (op == "not") return Expression::of(op, {condition(depth - 1)});
  return Expression::of(op, {condition(depth - 1), condition(depth - 1)});
}

Expression ExpressionMaker::join_condition() {
  may_equate_ = false;
  return condition(1);
}

Output generate_output(Dice& dice, const Scenario& scenario) {
  std::vector<std::size_t> inputs(scenario.inputs.size());
  std::iota(inputs.begin(), inputs.end(), 0);
  ExpressionMaker maker(dice, fields_of(scenario, inputs));

  Output output;
  if (dice.chance(15)) {
    output.where = maker.condition(2);
  } else if (dice.chance(20)) {
    // One that reads a single input may be moved ahead of the join.
    output.where = ExpressionMaker(dice, fields_of(scenario, {dice.pick(inputs)})).condition(1);
  }
  if (scenario.window && dice.chance(55)) {
    make_aggregate(dice, maker, output);
  } else {
    make_select(dice, scenario, maker, output);
  }
  if (scenario.grace) output.top.reset();
  if (clock_can_outrun_windows(scenario)) output.empty_windows = false;
  return output;
}

}  // namespace weir::reference
