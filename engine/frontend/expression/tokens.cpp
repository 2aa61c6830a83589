#include "frontend/expression/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "types/text.hpp"

namespace weir {
namespace {

bool is_word_byte(char c) {
  return is_letter(c) || static_cast<unsigned char>(c) >= 0x80 || is_digit(c) || c == '_' || c == '$' || c == '@';
}

std::size_t skip(std::string_view text, std::size_t from, bool (*wanted)(char)) {
  while (from < text.size() && wanted(text[from])) ++from;
  return from;
}

Token word_at(std::string_view rest) {
  const std::string_view written = rest.substr(0, skip(rest, 0, is_word_byte));
  return {Token::Kind::word, written, in_lower_case(written)};
}

Token number_at(std::string_view rest) {
  std::size_t end = skip(rest, 0, is_digit);
  if (rest.substr(end).starts_with('.')) end = skip(rest, end + 1, is_digit);
  if (end + 1 < rest.size() && (rest[end] == 'e' || rest[end] == 'E')) {
    const std::size_t digits = end + (rest[end + 1] == '+' || rest[end + 1] == '-' ? 2 : 1);
    if (const std::size_t after = skip(rest, digits, is_digit); after > digits) end = after;
  }
  // A name may start with digits, as "5xx" does.
  if (skip(rest, 0, is_word_byte) > end) return word_at(rest);
  return {Token::Kind::number, rest.substr(0, end), std::string(rest.substr(0, end))};
}

Token quoted_at(std::string_view rest, const Place& place) {
  const char quote = rest.front();
  std::string value;
  for (std::size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == quote && (++i == rest.size() || rest[i] != quote)) {
      return {quote == '\'' ? Token::Kind::text : Token::Kind::quoted_name, rest.substr(0, i), value};
    }
    value += rest[i];
  }
  place.refuse(fmt::format("the quote at {} is never closed. Add a {} where it ends.", in_quotes(rest), quote));
}

Token symbol_at(std::string_view rest) {
  constexpr std::array<std::string_view, 7> pairs{"<=", ">=", "<>", "!=", "==", "&&", "||"};
  const bool is_pair = std::ranges::find(pairs, rest.substr(0, 2)) != pairs.end();
  const std::string_view written = rest.substr(0, is_pair ? 2 : 1);
  return {Token::Kind::symbol, written, std::string(written)};
}

bool ends_a_name(const Token& token, std::string_view rest) {
  const bool is_name = token.kind == Token::Kind::word || token.kind == Token::Kind::quoted_name;
  return is_name && token.written.data() + token.written.size() == rest.data();
}

Token token_at(std::string_view rest, const Token& before, const Place& place) {
  const char first = rest.front();
  if (first == '\'' || first == '"' || first == '`') return quoted_at(rest, place);
  const bool continues_name = before.kind == Token::Kind::symbol && before.value == ".";
  if (is_digit(first) && !continues_name) return number_at(rest);
  if (first == '.' && rest.size() > 1 && is_digit(rest[1]) && !ends_a_name(before, rest)) return number_at(rest);
  return is_word_byte(first) ? word_at(rest) : symbol_at(rest);
}

}  // namespace

std::vector<Token> split_into_tokens(std::string_view expression, const Place& place) {
  const Token none;
  std::vector<Token> tokens;
  std::string_view rest = expression;
  while (true) {
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" \t\r\n")));
    if (rest.empty()) break;
    tokens.push_back(token_at(rest, tokens.empty() ? none : tokens.back(), place));
    rest.remove_prefix(tokens.back().written.size());
  }
  tokens.push_back({Token::Kind::end, rest, {}});
  return tokens;
}

}  // namespace weir
