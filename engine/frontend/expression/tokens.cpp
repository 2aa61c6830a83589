#include "frontend/expression/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <exception>
#include <iterator>
#include <span>
#include <utility>

#include "types/limits.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

/// A byte-order mark, which files that were joined have anywhere, and the no-break space of text from a web page.
constexpr std::array<std::string_view, 2> wide_spaces{"\xEF\xBB\xBF", "\xC2\xA0"};
constexpr std::array<std::string_view, 4> curly_quotes{"\u2018", "\u2019", "\u201C", "\u201D"};

/// Of the first of these that the text starts with, or 0.
std::size_t prefix_size(std::string_view text, std::span<const std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (text.starts_with(prefix)) return prefix.size();
  }
  return 0;
}

bool is_word_byte(char c) {
  return is_letter(c) || static_cast<unsigned char>(c) >= 0x80 || is_digit(c) || c == '_' || c == '$' || c == '@';
}

class Tokenizer {
 public:
  Tokenizer(std::string_view text, Dialect dialect, const RefuseText& refuse)
      : rest_(text), is_job_(dialect == Dialect::flink), refuse_(refuse) {}

  std::vector<Token> split() && {
    while (skip_spaces(), !rest_.empty()) {
      if (tokens_.size() == limits::sql_tokens) {
        refuse(rest_, fmt::format("this is past the limit of {} words, values and signs. Put long lists in a table.",
                                  limits::sql_tokens));
      }
      Token found = token();
      if (is_job_ && !is_utf8(found.value)) {
        refuse(found.written, "this is not UTF-8 text. Save the file as UTF-8.");
      }
      rest_.remove_prefix(found.written.size());
      tokens_.push_back(std::move(found));
    }
    // What is missing at the end is missing behind the last token, not behind the comments that follow it.
    const std::string_view last = tokens_.empty() ? rest_ : tokens_.back().written;
    tokens_.push_back({Token::Kind::end, last.substr(last.size()), {}});
    return std::move(tokens_);
  }

 private:
  [[noreturn]] void refuse(std::string_view written, const std::string& message) const {
    refuse_(written, message);
    std::terminate();
  }

  /// Whether the next token would follow the last with nothing between them.
  [[nodiscard]] bool touches_last() const {
    return !tokens_.empty() && tokens_.back().written.data() + tokens_.back().written.size() == rest_.data();
  }

  void skip_spaces() {
    while (true) {
      rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n\f")));
      const std::size_t size = is_job_ ? comment_size() + prefix_size(rest_, wide_spaces) : 0;
      if (size == 0) return;
      rest_.remove_prefix(size);
    }
  }

  [[nodiscard]] std::size_t comment_size() const {
    // SET takes a URL without quotes.
    const bool is_in_url = touches_last() && (tokens_.back().is(":") || tokens_.back().is("/"));
    if (rest_.starts_with("--") || (rest_.starts_with("//") && !is_in_url)) {
      return std::min(rest_.size(), rest_.find_first_of("\r\n"));
    }
    if (!rest_.starts_with("/*") || rest_.starts_with("/*+")) return 0;
    const std::size_t end = rest_.find("*/", 2);
    if (end == std::string_view::npos) refuse(rest_, "this comment is never closed. Add */ where it ends.");
    return end + 2;
  }

  [[nodiscard]] Token token() const {
    const char first = rest_.front();
    if (is_job_) {
      if (first == '"' || prefix_size(rest_, curly_quotes) > 0) {
        refuse(rest_,
               fmt::format("{} quotes mean nothing here. Text goes in 'single quotes', and a name in `backticks`.",
                           first == '"' ? "double" : "curly"));
      }
      if (equal_in_any_case(rest_.substr(0, 3), "u&'")) return unicode_text();
      if (equal_in_any_case(rest_.substr(0, 2), "e'")) return escaped_text();
    }
    if (first == '\'' || first == '"' || first == '`') return quoted(0);
    if (is_digit(first) && (tokens_.empty() || !tokens_.back().is("."))) return number();
    const bool ends_a_name = touches_last() && tokens_.back().is_name();
    if (first == '.' && digits_end(1) > 1 && !ends_a_name) return number();
    return is_word_byte(first) ? word() : symbol();
  }

  [[nodiscard]] std::size_t digits_end(std::size_t from) const {
    while (from < rest_.size() && is_digit(rest_[from])) ++from;
    return from;
  }

  [[nodiscard]] std::size_t word_end() const {
    std::size_t end = 0;
    while (end < rest_.size() && is_word_byte(rest_[end])) {
      if (is_job_ && prefix_size(rest_.substr(end), wide_spaces) > 0) break;
      ++end;
    }
    return end;
  }

  [[nodiscard]] Token word() const {
    const std::string_view written = rest_.substr(0, word_end());
    return {Token::Kind::word, written, in_lower_case(written)};
  }

  [[nodiscard]] Token number() const {
    std::size_t end = digits_end(0);
    if (rest_.substr(end).starts_with('.')) end = digits_end(end + 1);
    if (end + 1 < rest_.size() && lower_case(rest_[end]) == 'e') {
      const std::size_t digits = end + (rest_[end + 1] == '+' || rest_[end + 1] == '-' ? 2 : 1);
      if (const std::size_t after = digits_end(digits); after > digits) end = after;
    }
    // A name may start with digits, as "5xx" does.
    if (word_end() > end) return word();
    return {Token::Kind::number, rest_.substr(0, end), std::string(rest_.substr(0, end))};
  }

  [[nodiscard]] Token symbol() const {
    constexpr std::array<std::string_view, 7> pairs{"<=", ">=", "<>", "!=", "==", "&&", "||"};
    constexpr std::array<std::string_view, 4> of_jobs{"/*+", "*/", "=>", "::"};
    const std::size_t size = prefix_size(rest_, pairs) + (is_job_ ? prefix_size(rest_, of_jobs) : 0);
    // In `SELECT */* all */ FROM`, the slash belongs to the comment.
    const std::string_view written = rest_.substr(0, size == 0 || rest_.starts_with("*/*") ? 1 : size);
    return {Token::Kind::symbol, written, std::string(written)};
  }

  /// The quote is at `start`. With `has_escapes`, a backslash and the byte behind it are kept as they are.
  [[nodiscard]] Token quoted(std::size_t start, bool has_escapes = false) const {
    const char quote = rest_[start];
    std::string value;
    for (std::size_t i = start + 1; i < rest_.size(); ++i) {
      if (has_escapes && rest_[i] == '\\' && i + 1 < rest_.size()) {
        value += rest_[i++];
      } else if (rest_[i] == quote && (++i == rest_.size() || rest_[i] != quote)) {
        return {quote == '\'' ? Token::Kind::text : Token::Kind::quoted_name, rest_.substr(0, i), value};
      }
      if (!is_job_ || !rest_.substr(i).starts_with("\r\n")) value += rest_[i];
    }
    const std::string_view shown = is_job_ ? rest_.substr(0, start + 1) : rest_;
    refuse(rest_, fmt::format("the quote at {} is never closed. Add a {} where it ends.", in_quotes(shown), quote));
  }

  /// Removes that many digits from the front of `text`, and returns their number.
  char32_t take_code(std::string_view& text, std::size_t digits, int base) const {
    std::uint32_t code = 0;
    if (text.size() < digits ||
        std::from_chars(text.data(), text.data() + digits, code, base).ptr != text.data() + digits) {
      refuse(rest_, fmt::format("an escape in this text needs {} digits, as in U&'\\00E9' or E'\\u00E9'.", digits));
    }
    text.remove_prefix(digits);
    return code;
  }

  /// Two escapes in a row may be the halves of one character, as in UTF-16. `half` is the first until the second comes.
  void append_code(std::string& text, char32_t code, char32_t& half) const {
    if (half == 0 && code >= 0xD800 && code < 0xDC00) {
      half = code;
      return;
    }
    if (half != 0 && code >= 0xDC00 && code < 0xE000) {
      code = 0x10000 + ((std::exchange(half, 0) - 0xD800) << 10U) + (code - 0xDC00);
    }
    if (half != 0 || !boost::locale::utf::is_valid_codepoint(code)) refuse_code();
    boost::locale::utf::utf_traits<char>::encode(code, std::back_inserter(text));
  }

  [[noreturn]] void refuse_code() const {
    refuse(rest_, "an escape in this text is no Unicode character. Check its digits.");
  }

  /// U&'caf\00E9', or U&'caf#00E9' UESCAPE '#'.
  [[nodiscard]] Token unicode_text() const {
    Token token = quoted(2);
    char escape = '\\';
    const auto from_next_word = [](std::string_view text) {
      return text.substr(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
    };
    if (std::string_view after = from_next_word(rest_.substr(token.written.size()));
        equal_in_any_case(after.substr(0, 7), "uescape")) {
      after = from_next_word(after.substr(7));
      if (after.size() < 3 || after[0] != '\'' || after[2] != '\'')
        refuse(after, "UESCAPE takes one sign, such as '#'.");
      escape = after[1];
      token.written = {rest_.data(), after.data() + 3};
    }
    const std::string raw = std::exchange(token.value, {});
    char32_t half = 0;
    for (std::string_view text = raw; !text.empty();) {
      if (take(text, escape) && !text.starts_with(escape)) {
        const std::size_t digits = take(text, '+') ? 6 : 4;
        append_code(token.value, take_code(text, digits, 16), half);
      } else {
        if (half != 0) refuse_code();
        token.value += text.front();
        text.remove_prefix(1);
      }
    }
    if (half != 0) refuse_code();
    return token;
  }

  /// E'a\tb', with the escapes of C.
  [[nodiscard]] Token escaped_text() const {
    Token token = quoted(1, true);
    const std::string raw = std::exchange(token.value, {});
    char32_t half = 0;
    for (std::string_view text = raw; !text.empty();) {
      const bool is_escape = take(text, '\\');
      const auto run_of = [&](std::string_view digits, std::size_t most) {
        return std::min({text.substr(0, most).find_first_not_of(digits), text.size(), most});
      };
      if (is_escape && (text.starts_with('u') || text.starts_with('U'))) {
        const std::size_t digits = text.front() == 'u' ? 4 : 8;
        text.remove_prefix(1);
        append_code(token.value, take_code(text, digits, 16), half);
      } else if (is_escape && take(text, 'x')) {
        append_code(token.value, take_code(text, std::max<std::size_t>(run_of("0123456789abcdefABCDEF", 2), 1), 16),
                    half);
      } else if (const std::size_t digits = is_escape ? run_of("01234567", 3) : 0) {
        append_code(token.value, take_code(text, digits, 8), half);
      } else {
        if (half != 0) refuse_code();
        const std::size_t known = is_escape ? std::string_view("bfnrt").find(text.front()) : std::string_view::npos;
        token.value += known == std::string_view::npos ? text.front() : "\b\f\n\r\t"[known];
        text.remove_prefix(1);
      }
    }
    if (half != 0) refuse_code();
    return token;
  }

  std::string_view rest_;
  bool is_job_;
  const RefuseText& refuse_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> split_into_tokens(std::string_view text, Dialect dialect, const RefuseText& refuse) {
  return Tokenizer(text, dialect, refuse).split();
}

std::vector<Token> split_into_tokens(std::string_view expression, const Place& place) {
  return split_into_tokens(expression, Dialect::pipeline,
                           [&](std::string_view, const std::string& message) { place.refuse(message); });
}

}  // namespace weir
