#include "frontend/expression/expression_parser.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "types/limits.hpp"

namespace weir {
namespace {

ExpressionParser::Level tighter_than(ExpressionParser::Level level) {
  return static_cast<ExpressionParser::Level>(static_cast<int>(level) + 1);
}

std::size_t nodes_in(const Syntax& syntax) {
  std::size_t count = 1 + (syntax.value.size() / sizeof(Syntax));
  for (const Syntax& argument : syntax.arguments) count += nodes_in(argument);
  return count + syntax.parts.size();
}

/// How many levels a node adds. A long call is bound as a chain, such as coalesce(a, coalesce(b, c)).
std::size_t levels_of(const std::string& function, std::size_t arguments) {
  if (function == "in" || function == "row" || function.starts_with("json_")) return 1;
  return std::max<std::size_t>(function == "case" ? (arguments / 2) + 1 : arguments, 2) - 1;
}

}  // namespace

Syntax ExpressionParser::expression(Level loosest) {
  // An operand within the limit may be within as many brackets again.
  if (++nesting_ > 2 * limits::expression_depth) refuse_depth();
  const std::size_t start = position();
  Syntax left = sees({"-", "+"}) || (loosest <= Level::negation && sees({"not"})) ? prefixed() : value();
  for (auto level = next_operator(); level && *level >= loosest; level = next_operator()) extend(start, *level, left);
  --nesting_;
  return left;
}

std::vector<Syntax> ExpressionParser::expressions() {
  std::vector<Syntax> all;
  do {
    all.push_back(expression());
  } while (take(","));
  return all;
}

std::optional<ExpressionParser::Level> ExpressionParser::next_operator() {
  if (is_one_of(peek(), {",", ")"})) return std::nullopt;
  if (sees({"or"})) return Level::any;
  if (sees({"and"})) return Level::conjunction;
  if (sees({"is"})) return peek(peek(1).is("not") ? 2 : 1).is("distinct") ? Level::comparison : Level::test;
  if (sees({"=", "!=", "<>", "<", "<=", ">", ">="})) return Level::comparison;
  const Words predicates{"in", "between", "like", "similar"};
  if (sees(predicates) || (peek().is("not") && is_one_of(peek(1), predicates))) return Level::predicate;
  if (sees({"+", "-"})) return Level::sum;
  if (sees({"*", "/", "%", "||"})) return Level::product;
  const std::string_view next = peek().written;
  if (peek().is("[")) refuse_feature(next, "ARRAY or MAP", "Use a ROW's members, SPLIT_INDEX or JSON_VALUE.");
  if (peek().is("overlaps"))
    refuse_feature(next, "OVERLAPS", "Compare the ends: a_start <= b_end AND b_start <= a_end.");
  if (peek().is("at") && peek(1).is("time")) {
    refuse_feature(next, "AT TIME ZONE", "Use CONVERT_TZ, or SET 'table.local-time-zone'.");
  }
  return std::nullopt;
}

void ExpressionParser::extend(std::size_t start, Level level, Syntax& left) {
  if (level <= Level::conjunction) return connect(level, left);
  if (level == Level::predicate) return predicate(start, left);
  if (take("is")) return test(start, left);
  std::string symbol = advance().value;
  if (symbol == "<>") symbol = "!=";
  if (level == Level::comparison && is_one_of(peek(), {"any", "some", "all"}) && opens_query(1)) {
    return compare_with_query(start, symbol, left);
  }
  std::vector<Syntax> sides = list(std::move(left));
  sides.push_back(expression(tighter_than(level)));
  left = make(start, Kind::operation, std::move(symbol), std::move(sides));
}

void ExpressionParser::connect(Level level, Syntax& left) {
  const std::string word = peek().value;
  std::vector<Syntax> terms = list(std::move(left));
  while (peek().is(word)) {
    advance();
    terms.push_back(expression(tighter_than(level)));
  }
  left = balanced(terms, word);
}

// AND and OR are associative, so a thousand terms need only ten levels.
Syntax ExpressionParser::balanced(std::span<Syntax> terms, const std::string& word) {
  if (terms.size() == 1) return std::move(terms.front());
  const std::string_view last = terms.back().written;
  const std::string_view written(terms.front().written.data(), last.data() + last.size());
  const std::size_t half = (terms.size() + 1) / 2;
  Syntax both = make(position(), Kind::operation, word,
                     list(balanced(terms.first(half), word), balanced(terms.subspan(half), word)));
  both.written = written;
  return both;
}

void ExpressionParser::negate(std::size_t start, Syntax& condition) {
  condition = make(start, Kind::operation, "not", list(std::move(condition)));
}

void ExpressionParser::test(std::size_t start, Syntax& left) {
  const bool is_negated = take("not");
  std::vector<Syntax> operands = list(std::move(left));
  if (take("null") || take("unknown")) {
    left = make(start, Kind::operation, is_negated ? "is not null" : "is null", std::move(operands));
    return;
  }
  if (!sees({"true", "false", "distinct", "json"})) refuse_token(is_job() ? "NULL" : "\"null\"");
  const std::string function = "is_" + advance().value;
  if (function == "is_distinct") {
    expect("from");
    operands.push_back(expression(Level::predicate));
  } else if (function == "is_json" && !take("value") && sees({"object", "array", "scalar"})) {
    const std::string& shape = advance().value;
    operands.push_back(make(position() - 1, Kind::text, shape));
  }
  left = make(start, Kind::call, function, std::move(operands));
  if (is_negated) negate(start, left);
}

void ExpressionParser::compare_with_query(std::size_t start, const std::string& symbol, Syntax& left) {
  const Token& quantifier = advance();
  if (symbol != (quantifier.is("all") ? "!=" : "=")) {
    refuse_feature(quantifier.written, fmt::format("{} {}", symbol, as_keyword(quantifier.value)),
                   "Use EXISTS, or compare with the subquery's MIN or MAX.");
  }
  left = subquery(start, "in", list(std::move(left)));
  if (quantifier.is("all")) negate(start, left);
}

void ExpressionParser::predicate(std::size_t start, Syntax& left) {
  const bool is_negated = take("not");
  const std::string& word = advance().value;
  if (word == "between") {
    between(start, left);
  } else if (word == "in" && opens_query(0)) {
    left = subquery(start, word, list(std::move(left)));
  } else {
    std::vector<Syntax> operands = list(std::move(left));
    if (word == "in") {
      expect("(");
      do {
        operands.push_back(expression());
      } while (take(","));
      expect(")");
    } else {
      if (word == "similar") expect("to");
      operands.push_back(expression(Level::sum));
      if (take("escape")) operands.push_back(expression(Level::sum));
    }
    left = make(start, Kind::call, word, std::move(operands));
  }
  if (is_negated) negate(start, left);
}

void ExpressionParser::between(std::size_t start, Syntax& left) {
  const bool has_order = is_one_of(peek(), {"symmetric", "asymmetric"}) && (is_job() || begins_value(1));
  const bool is_symmetric = has_order && advance().is("symmetric");
  std::vector<Syntax> operands = list(std::move(left));
  operands.push_back(expression(Level::sum));
  expect("and");
  operands.push_back(expression(Level::sum));
  left = make(start, Kind::call, "between", std::move(operands));
  if (!is_symmetric) return;
  std::vector<Syntax> orders = list(copy_of(left));
  std::swap(left.arguments[1], left.arguments[2]);
  orders.push_back(std::move(left));
  left = make(start, Kind::operation, "or", std::move(orders));
}

Syntax ExpressionParser::prefixed() {
  const std::size_t start = position();
  const std::string& sign = advance().value;
  Syntax operand = expression(sign == "not" ? Level::negation : Level::sign);
  if (sign == "not") {
    negate(start, operand);
  } else if (operand.kind == Kind::interval ||
             (sign == "-" && operand.kind == Kind::number && operand.value[0] != '-')) {
    if (sign == "-") operand.value = operand.value.starts_with('-') ? operand.value.substr(1) : "-" + operand.value;
    operand.written = written_since(start);
  } else {
    operand = make(start, Kind::operation, sign, list(make(start, Kind::number, "0"), std::move(operand)));
  }
  return operand;
}

bool ExpressionParser::begins_value(std::size_t ahead) const {
  const Token& token = peek(ahead);
  if (token.kind == Token::Kind::symbol || token.kind == Token::Kind::end) return token.is("(");
  return !is_one_of(token,
                    {"and", "or", "not", "is", "as", "in", "between", "like", "similar", "then", "else", "from"});
}

Syntax ExpressionParser::value() {
  const Token& token = peek();
  if (token.is("(")) return bracketed();
  if (token.kind == Token::Kind::number || token.kind == Token::Kind::text ||
      is_one_of(token, {"*", "true", "false", "null"})) {
    return literal();
  }
  if (sees_special_form()) return special_form();
  const bool is_clause =
      is_one_of(token, {"select", "from", "where", "having", "union", "join", "on", "when", "then", "else"}) ||
      (is_one_of(token, {"group", "order"}) && peek(1).is("by"));
  if (is_job() && is_clause) {
    refuse(token.written, fmt::format("found {} in place of a column or a value. Remove a comma before it, add the "
                                      "value, or put a column of this name in `backticks`.",
                                      as_keyword(token.value)));
  }
  if (!token.is_name() || is_one_of(token, {"and", "or", "not", "is", "as"})) {
    refuse_token(is_job() ? "a column or a value" : "a field or a value");
  }
  return peek(1).is("(") && (is_job() || token.kind == Token::Kind::word) ? call() : name();
}

Syntax ExpressionParser::literal() {
  const std::size_t start = position();
  const Token& token = advance();
  if (token.is("*")) return make(start, Kind::star, "");
  if (token.kind != Token::Kind::text) {
    return make(start, token.kind == Token::Kind::number ? Kind::number : Kind::keyword, token.value);
  }
  std::string text = token.value;
  // Text goes on in new quotes on a later line.
  while (is_job() && peek().kind == Token::Kind::text) {
    const std::string_view before = written_since(position() - 1);
    if (std::string_view(before.data() + before.size(), peek().written.data()).find('\n') == std::string_view::npos)
      break;
    text += advance().value;
  }
  return make(start, Kind::text, std::move(text));
}

Syntax ExpressionParser::bracketed() {
  const std::size_t start = position();
  if (opens_query(0)) return subquery(start, "scalar");
  advance();
  std::vector<Syntax> inner = expressions();
  expect(")");
  if (inner.size() > 1) return make(start, Kind::call, "row", std::move(inner));
  members(start, inner.front());
  return std::move(inner.front());
}

Syntax ExpressionParser::name() {
  const std::size_t start = position();
  Syntax result = make(start, Kind::name, take_name("a name"));
  result.parts.push_back(result.value);
  members(start, result);
  if (is_job() && peek().is("(") && result.parts.size() > 1) {
    refuse(result.written, fmt::format("functions have no catalog here. Write {}(...).", result.parts.back()));
  }
  return result;
}

void ExpressionParser::members(std::size_t start, Syntax& row) {
  while (row.kind != Kind::star && take(".")) {
    if (row.kind == Kind::name && take("*")) {
      row.kind = Kind::star;
    } else if (row.kind == Kind::name) {
      row.parts.push_back(take_name("a field's name"));
      row.value += "." + row.parts.back();
    } else {
      const std::string member = take_name("a member's name");
      row = make(start, Kind::call, "member", list(std::move(row), make(position() - 1, Kind::text, member)));
    }
  }
  row.written = written_since(start);
}

Syntax ExpressionParser::subquery(std::size_t start, std::string use, std::vector<Syntax> arguments) {
  const std::size_t outer = std::exchange(deepest_, 0);
  std::shared_ptr<const QuerySyntax> query = bracketed_query();
  const std::size_t inner = std::exchange(deepest_, outer);
  Syntax result = make(start, Kind::subquery, std::move(use), std::move(arguments));
  result.query = std::move(query);
  deepen(result, inner + 1);
  return result;
}

std::shared_ptr<const OverSyntax> ExpressionParser::over() {
  refuse(peek().written, "a pipeline file has no OVER. Use [window], or write the job in SQL.");
}

// Copies within copies would double at each level.
Syntax ExpressionParser::copy_of(const Syntax& original) {
  copied_nodes_ += nodes_in(original);
  if (copied_nodes_ > limits::sql_tokens) {
    refuse(original.written,
           fmt::format("with this value written out for each comparison, the text is past the limit of "
                       "{} words, values and signs. Give the value a name first.",
                       limits::sql_tokens));
  }
  return original;
}

void ExpressionParser::deepen(Syntax& syntax, std::size_t depth) {
  syntax.depth = std::max(syntax.depth, depth);
  if (syntax.depth > limits::expression_depth) refuse_depth();
  deepest_ = std::max(deepest_, syntax.depth);
}

Syntax ExpressionParser::make(std::size_t start, Kind kind, std::string value, std::vector<Syntax> arguments) {
  std::size_t depth = 1;
  const std::size_t levels = levels_of(value, arguments.size());
  for (const Syntax& argument : arguments) depth = std::max(depth, argument.depth + levels);
  Syntax result{kind, std::move(value), std::move(arguments), written_since(start)};
  deepen(result, depth);
  return result;
}

}  // namespace weir
