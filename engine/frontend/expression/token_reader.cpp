#include "frontend/expression/token_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <exception>
#include <utility>

#include "types/limits.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

/// What to write in place of a form that other languages have.
std::string_view advice_on_form(const Token& token) {
  if (token.is("==")) return " Write = to compare.";
  if (is_one_of(token, {"&&", "&"})) return " Write \"and\".";
  if (token.is("|")) return " Write \"or\".";
  if (token.is("!")) return " Write \"not\".";
  if (token.is("::")) return " Write CAST(value AS type).";
  if (token.is("^")) return " Write POWER(a, b).";
  if (token.is("ilike")) return " Write LOWER(text) LIKE 'pattern'.";
  if (is_one_of(token, {"~", "rlike", "regexp"})) return " Write REGEXP(text, 'pattern').";
  return {};
}

}  // namespace

bool is_one_of(const Token& token, TokenReader::Words words) noexcept {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.is(word); });
}

std::string as_keyword(std::string_view word) {
  std::string upper(word);
  for (char& letter : upper) letter = is_letter(letter) ? static_cast<char>(lower_case(letter) - 'a' + 'A') : letter;
  return upper;
}

TokenReader::TokenReader(std::string_view text, Dialect dialect, RefuseText refuse)
    : text_(text), dialect_(dialect), refuse_(std::move(refuse)), tokens_(split_into_tokens(text, dialect, refuse_)) {
  match_brackets();
}

void TokenReader::match_brackets() {
  closing_.assign(tokens_.size(), tokens_.size() - 1);
  std::vector<std::size_t> open;
  for (; !at_end(); ++at_) {
    if (peek().is("(")) open.push_back(at_);
    if (open.size() > limits::expression_depth) refuse_depth();
    if (peek().is(")") && !open.empty()) {
      closing_[open.back()] = at_;
      open.pop_back();
    }
  }
  at_ = 0;
}

const Token& TokenReader::peek(std::size_t ahead) const noexcept {
  return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
}

std::size_t TokenReader::behind_bracket(std::size_t ahead) const noexcept { return closing_[at_ + ahead] + 1 - at_; }

std::string_view TokenReader::written_since(std::size_t start) const noexcept {
  if (start >= at_) return tokens_[start].written;
  const std::string_view last = tokens_[at_ - 1].written;
  return {tokens_[start].written.data(), last.data() + last.size()};
}

bool TokenReader::sees(Words any) {
  tried_.insert(tried_.end(), any);
  return is_one_of(peek(), any);
}

bool TokenReader::sees_phrase(Words all) {
  tried_.push_back(*all.begin());
  std::size_t ahead = 0;
  return std::ranges::all_of(all, [&](std::string_view word) { return peek(ahead++).is(word); });
}

const Token& TokenReader::advance() noexcept {
  tried_.clear();
  return at_end() ? peek() : tokens_[at_++];
}

bool TokenReader::take_phrase(Words all) {
  if (!sees_phrase(all)) return false;
  tried_.clear();
  at_ += all.size();
  return true;
}

void TokenReader::expect(std::string_view word) {
  if (!take(word)) refuse_token(is_job() && is_letter(word.front()) ? as_keyword(word) : in_quotes(word));
}

std::string TokenReader::take_name(std::string_view wanted) {
  if (!peek().is_name() || (is_job() && peek().value.empty())) refuse_token(wanted);
  const Token& token = advance();
  return token.kind == Token::Kind::word ? std::string(token.written) : token.value;
}

std::int64_t TokenReader::take_integer(std::string_view what, std::int64_t least, std::int64_t most) {
  if (peek().kind != Token::Kind::number) refuse_token("a whole number");
  const std::string_view digits = advance().written;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || number < least || number > most) {
    refuse(digits,
           fmt::format("{} cannot be {}. Write a whole number from {} to {}.", what, in_quotes(digits), least, most));
  }
  return number;
}

void TokenReader::refuse(std::string_view written, const std::string& message) const {
  refuse_(written, message);
  std::terminate();
}

std::string TokenReader::advice() const {
  if (const std::string_view form = advice_on_form(peek()); !form.empty()) return std::string(form);
  if (!is_job()) {
    if (peek().is(",")) return " Give each column an entry of its own in the list.";
    return " A name with spaces or signs goes in `backticks`, text in 'single quotes', and a new name after \"as\".";
  }
  if (at_ > 0 && behind_alias_ == at_) {
    const Token& alias = tokens_[at_ - 1];
    if (const std::string_view form = advice_on_form(alias); !form.empty()) return std::string(form);
    const std::vector<std::string> clauses{"FROM",  "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT",  "UNION", "JOIN",
                                           "LEFT",  "RIGHT", "INNER", "FULL",   "CROSS", "WINDOW", "OVER",  "FILTER",
                                           "USING", "AND",   "LIKE",  "EXCEPT", "FOR",   "BETWEEN"};
    if (const std::string* meant = closest(alias.written, clauses)) {
      return fmt::format(" Did you mean {} for {}?", *meant, in_quotes(alias.written));
    }
  }
  if (peek().kind != Token::Kind::word) return {};
  if (peek().value.starts_with('$') && peek(1).is("{")) return " Put a value in place of ${...}.";
  std::vector<std::string> keywords;
  for (const std::string_view word : tried_) {
    if (is_letter(word.front()) && !peek().is(word)) keywords.push_back(as_keyword(word));
  }
  if (const std::string* meant = closest(peek().written, keywords)) return fmt::format(" Did you mean {}?", *meant);
  if (is_one_of(peek(), {"create", "insert", "select", "set"}))
    return " If a statement begins here, put \";\" before it.";
  return {};
}

void TokenReader::refuse_token(std::string_view wanted) const {
  const std::string_view found = peek().written;
  if (at_end()) refuse(found, fmt::format("{} ends early. Add {}.", is_job() ? "the job" : in_quotes(text_), wanted));
  // Text in a job may be a password.
  const std::string shown = is_job() && peek().kind == Token::Kind::text ? "text in quotes" : in_quotes(found);
  refuse(found,
         fmt::format("{}found {} in place of {}.{}", is_job() ? "" : fmt::format("cannot read {}: ", in_quotes(text_)),
                     shown, wanted, advice()));
}

void TokenReader::refuse_feature(std::string_view written, std::string_view what, std::string_view instead) const {
  refuse(written, fmt::format("weir has no {}. {}", what, instead));
}

void TokenReader::refuse_depth() const {
  refuse(peek().written,
         fmt::format("{} is past the limit on an expression's depth, {} levels of operators or brackets. "
                     "Shorten it, or put a long list of values in a {}.",
                     is_job() ? "this" : in_quotes(text_), limits::expression_depth, is_job() ? "table" : "[[table]]"));
}

}  // namespace weir
