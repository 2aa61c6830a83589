#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/expression/tokens.hpp"

namespace weir {

/// A parser's place in the tokens of a text, and its messages. Keywords are given in lower case.
class TokenReader {
 public:
  using Words = std::initializer_list<std::string_view>;

  TokenReader(std::string_view text, Dialect dialect, RefuseText refuse);
  TokenReader(const TokenReader&) = delete;
  TokenReader& operator=(const TokenReader&) = delete;
  virtual ~TokenReader() = default;

  [[nodiscard]] bool is_job() const noexcept { return dialect_ == Dialect::flink; }
  [[nodiscard]] std::size_t position() const noexcept { return at_; }
  /// Past the last token, it is the end.
  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const noexcept;
  [[nodiscard]] bool at_end() const noexcept { return peek().kind == Token::Kind::end; }
  /// For the opening bracket that far ahead: how far ahead the token behind its closing bracket is.
  [[nodiscard]] std::size_t behind_bracket(std::size_t ahead) const noexcept;
  [[nodiscard]] std::string_view written_since(std::size_t start) const noexcept;

  /// Whether one of these words is next. If a mistake is found here, they are what may have been meant.
  [[nodiscard]] bool sees(Words any);
  /// Whether all of these words are next, in this order.
  [[nodiscard]] bool sees_phrase(Words all);
  const Token& advance() noexcept;
  bool take(std::string_view word) { return take_phrase({word}); }
  bool take_phrase(Words all);
  void expect(std::string_view word);
  /// Without its quotes, in the letter case that it was written in.
  std::string take_name(std::string_view wanted);
  /// A whole number within these bounds.
  std::int64_t take_integer(std::string_view what, std::int64_t least, std::int64_t most);

  [[noreturn]] void refuse(std::string_view written, const std::string& message) const;
  /// The next token is not what is `wanted`.
  [[noreturn]] void refuse_token(std::string_view wanted) const;
  /// For SQL that weir does not have. `instead` is a sentence.
  [[noreturn]] void refuse_feature(std::string_view written, std::string_view what, std::string_view instead) const;
  [[noreturn]] void refuse_depth() const;

  /// The token before the next one was read as a new name without AS, and so may be a misspelt keyword.
  void note_bare_alias() noexcept { behind_alias_ = at_; }

 private:
  void match_brackets();
  [[nodiscard]] std::string advice() const;

  std::string_view text_;
  Dialect dialect_;
  RefuseText refuse_;
  std::vector<Token> tokens_;
  /// For each opening bracket, the position of its closing one, or of the end.
  std::vector<std::size_t> closing_;
  std::size_t at_ = 0;
  std::size_t behind_alias_ = 0;
  /// The words that were looked for at `at_`.
  std::vector<std::string_view> tried_;
};

[[nodiscard]] bool is_one_of(const Token& token, TokenReader::Words words) noexcept;
[[nodiscard]] std::string as_keyword(std::string_view word);

}  // namespace weir
