#include "frontend/expression/syntax.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "frontend/expression/tokens.hpp"
#include "types/limits.hpp"

namespace weir {
namespace {

using Kind = Syntax::Kind;
using Words = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view word, Words words) { return std::ranges::find(words, word) != words.end(); }

/// What to write in place of a form that other languages have.
std::string_view advice_on_word(std::string_view word) {
  if (word == "==") return " Write = to compare.";
  if (word == "&&" || word == "&") return " Write \"and\".";
  if (word == "||" || word == "|") return " Write \"or\".";
  if (word == "!") return " Write \"not\".";
  if (word == "in") return " Write it out: x = 1 or x = 2.";
  if (word == "between") return " Write it out: x >= 1 and x <= 2.";
  if (word == ",") return " Give each column an entry of its own in the list.";
  return " A name with spaces or signs goes in `backticks`, text in 'single quotes', and a new name after \"as\".";
}

/// Recursive descent, with one function for each level of precedence, the loosest first.
class Parser {
 public:
  Parser(std::string_view text, const Place& place)
      : text_(text), place_(place), tokens_(split_into_tokens(text, place)) {
    if (tokens_.size() == 1) place.refuse("this is empty. Write a field or an expression.");
  }

  Syntax expression() {
    if (++nesting_ > limits::expression_depth) refuse_depth();
    Syntax result = chain({"or"}, &Parser::conjunction);
    --nesting_;
    return result;
  }

  std::optional<std::string> alias() {
    if (!take("as")) return std::nullopt;
    if (!is_name(next()) || next().value.empty()) refuse_token("a name");
    return name_part();
  }

  void finish() const {
    if (next().kind != Token::Kind::end) refuse_token("an operator or the end");
  }

 private:
  Syntax conjunction() { return chain({"and"}, &Parser::negation); }

  Syntax negation() {
    const std::size_t first = at_;
    while (take("not")) {
    }
    std::size_t start = at_;
    Syntax result = null_test();
    while (start > first) result = wrap(--start, "not", std::move(result));
    return result;
  }

  Syntax null_test() {
    const std::size_t start = at_;
    Syntax result = comparison();
    while (take("is")) {
      const bool negated = take("not");
      expect("null");
      result = wrap(start, negated ? "is not null" : "is null", std::move(result));
    }
    return result;
  }

  Syntax comparison() { return chain({"=", "!=", "<>", "<", "<=", ">", ">="}, &Parser::sum); }
  Syntax sum() { return chain({"+", "-"}, &Parser::product); }
  Syntax product() { return chain({"*", "/"}, &Parser::signed_value); }

  Syntax signed_value() {
    const std::size_t first = at_;
    while (take("-") || take("+")) {
    }
    std::size_t start = at_;
    Syntax result = value();
    while (start > first) {
      const std::string& sign = tokens_[--start].value;
      if (sign == "-" && result.kind == Kind::number && !result.value.starts_with('-')) {
        result = make(start, Kind::number, "-" + result.value);
      } else {
        result = combine(start, Kind::operation, sign, make(start, Kind::number, "0"), std::move(result));
      }
    }
    return result;
  }

  Syntax value() {
    const std::size_t start = at_;
    const Token& token = next();
    if (take("(")) {
      Syntax inner = expression();
      expect(")");
      inner.written = written_since(start);
      return inner;
    }
    if (take("*")) return make(start, Kind::star, "");
    if (take("true") || take("false") || take("null")) return make(start, Kind::keyword, token.value);
    if (token.kind == Token::Kind::number || token.kind == Token::Kind::text) {
      ++at_;
      return make(start, token.kind == Token::Kind::number ? Kind::number : Kind::text, token.value);
    }
    if (!is_name(token) || sees({"and", "or", "not", "is", "as"})) refuse_token("a field or a value");
    return token.kind == Token::Kind::word && tokens_[at_ + 1].written == "(" ? call() : name();
  }

  Syntax name() {
    const std::size_t start = at_;
    std::string parts = name_part();
    while (take(".")) {
      if (take("*")) return make(start, Kind::star, parts);
      if (!is_name(next())) refuse_token("a field's name");
      parts += "." + name_part();
    }
    return make(start, Kind::name, parts);
  }

  Syntax call() {
    const std::size_t start = at_;
    at_ += 2;
    if (sees({"distinct"}) && is_name(tokens_[at_ + 1])) {
      place_.refuse(fmt::format("cannot read {}. Write count_distinct(field).", in_quotes(text_)));
    }
    std::vector<Syntax> arguments;
    if (!sees({")"})) {
      do {
        arguments.push_back(expression());
      } while (take(","));
    }
    expect(")");
    Syntax result = make(start, Kind::call, tokens_[start].value, std::move(arguments));
    if (!take("filter")) return result;
    expect("(");
    expect("where");
    Syntax condition = expression();
    expect(")");
    return combine(start, Kind::filtered, "", std::move(result), std::move(condition));
  }

  Syntax chain(Words operators, Syntax (Parser::*operand)()) {
    const std::size_t start = at_;
    Syntax left = (this->*operand)();
    while (sees(operators)) {
      const std::string& symbol = tokens_[at_++].value;
      Syntax right = (this->*operand)();
      left = combine(start, Kind::operation, symbol, std::move(left), std::move(right));
    }
    return left;
  }

  [[nodiscard]] Syntax make(std::size_t start, Kind kind, std::string value, std::vector<Syntax> arguments = {}) const {
    // Each argument past the second is one more step of a chain, as in coalesce(a, coalesce(b, c)).
    const std::size_t steps = std::max<std::size_t>(arguments.size(), 2) - 1;
    std::size_t depth = 1;
    for (const Syntax& argument : arguments) depth = std::max(depth, argument.depth + steps);
    if (depth > limits::expression_depth) refuse_depth();
    return {kind, std::move(value), std::move(arguments), written_since(start), depth};
  }

  [[nodiscard]] Syntax wrap(std::size_t start, std::string operation, Syntax argument) const {
    std::vector<Syntax> arguments;
    arguments.push_back(std::move(argument));
    return make(start, Kind::operation, std::move(operation), std::move(arguments));
  }

  [[nodiscard]] Syntax combine(std::size_t start, Kind kind, std::string value, Syntax left, Syntax right) const {
    std::vector<Syntax> arguments;
    arguments.push_back(std::move(left));
    arguments.push_back(std::move(right));
    return make(start, kind, std::move(value), std::move(arguments));
  }

  [[nodiscard]] std::string_view written_since(std::size_t start) const {
    const std::string_view last = tokens_[at_ - 1].written;
    return {tokens_[start].written.data(), last.data() + last.size()};
  }

  static bool is_name(const Token& token) {
    return token.kind == Token::Kind::word || token.kind == Token::Kind::quoted_name;
  }

  std::string name_part() {
    const Token& token = tokens_[at_++];
    return token.kind == Token::Kind::word ? std::string(token.written) : token.value;
  }

  [[nodiscard]] const Token& next() const { return tokens_[at_]; }

  [[nodiscard]] bool sees(Words words) const {
    return (next().kind == Token::Kind::word || next().kind == Token::Kind::symbol) && is_one_of(next().value, words);
  }

  bool take(std::string_view word) {
    if (!sees({word})) return false;
    ++at_;
    return true;
  }

  void expect(std::string_view word) {
    if (!take(word)) refuse_token(in_quotes(word));
  }

  [[noreturn]] void refuse_token(std::string_view wanted) const {
    if (next().kind == Token::Kind::end) place_.refuse(fmt::format("{} ends early. Add {}.", in_quotes(text_), wanted));
    place_.refuse(fmt::format("cannot read {}: found {} in place of {}.{}", in_quotes(text_), in_quotes(next().written),
                              wanted, advice_on_word(next().value)));
  }

  [[noreturn]] void refuse_depth() const {
    place_.refuse(
        fmt::format("{} is past the limit on an expression's depth, {} levels of operators or brackets. "
                    "Shorten it, or put a long list of values in a [[table]].",
                    in_quotes(text_), limits::expression_depth));
  }

  std::string_view text_;
  const Place& place_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  std::size_t nesting_ = 0;
};

void collect_terms(const Syntax& condition, std::vector<const Syntax*>& terms) {
  if (!condition.is_operation("and")) return terms.push_back(&condition);
  for (const Syntax& argument : condition.arguments) collect_terms(argument, terms);
}

}  // namespace

Syntax parse_expression(std::string_view text, const Place& place) {
  Parser parser(text, place);
  Syntax expression = parser.expression();
  parser.finish();
  return expression;
}

ColumnSyntax parse_column(std::string_view text, const Place& place) {
  Parser parser(text, place);
  ColumnSyntax column{parser.expression(), parser.alias()};
  parser.finish();
  return column;
}

std::vector<const Syntax*> terms_of(const Syntax& condition) {
  std::vector<const Syntax*> terms;
  collect_terms(condition, terms);
  return terms;
}

}  // namespace weir
