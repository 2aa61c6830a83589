#include "functions/pattern.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <boost/container/small_vector.hpp>
#include <span>

#include "functions/characters.hpp"
#include "plan/place.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

bool is_among(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }
std::string quoted_for_regex(std::string_view text) { return RE2::QuoteMeta({text.data(), text.size()}); }

/// Takes what follows a backslash, and returns the whole as RE2 spells it.
std::string respelled_escape(std::string_view& java, bool is_in_class) {
  constexpr std::array<std::string_view, 12> classes{"Alpha", "Digit", "Alnum",  "Upper", "Lower", "Punct",
                                                     "Space", "Blank", "XDigit", "Print", "Graph", "Cntrl"};
  const auto as_class = [=](const std::string& members) { return is_in_class ? members : "[" + members + "]"; };
  for (const std::string_view name : classes) {
    if (take(java, fmt::format("p{{{}}}", name))) return as_class(fmt::format("[:{}:]", in_lower_case(name)));
    if (take(java, fmt::format("P{{{}}}", name))) return as_class(fmt::format("[:^{}:]", in_lower_case(name)));
  }
  if (take(java, "p{Is")) return "\\p{";
  if (take(java, 'h')) return as_class("\\t\\p{Zs}");
  if (take(java, 'v')) return as_class("\\n-\\r\\x{85}\\x{2028}\\x{2029}");
  if (take(java, 'Q')) {
    const std::string_view plain = java.substr(0, java.find("\\E"));
    java.remove_prefix(std::min(plain.size() + 2, java.size()));
    return quoted_for_regex(plain);
  }
  if (java.size() > 4 && take(java, 'u'))
    return fmt::format("\\x{{{}}}", std::exchange(java, java.substr(4)).substr(0, 4));
  const std::string_view character = take_character(java);
  return fmt::format("{}{}", character.size() > 1 ? "" : "\\", character);
}

/// Sets `lacking` for what RE2 would take in another sense.
std::string respelled_regex(std::string_view java, std::string_view& lacking) {
  std::string regex;
  bool is_in_class = false;
  while (!java.empty()) {
    if (take(java, '\\')) {
      if (!java.empty() && is_among(java.front(), "123456789k")) lacking = "back references";
      regex += respelled_escape(java, is_in_class);
    } else if (!is_in_class && (java.starts_with("(?=") || java.starts_with("(?!") || java.starts_with("(?<=") ||
                                java.starts_with("(?<!"))) {
      lacking = "lookahead or lookbehind";
      break;
    } else if (!is_in_class && take(java, "(?<")) {
      regex += "(?P<";
    } else if (!is_in_class && take(java, '[')) {
      regex += take(java, '^') ? "[^" : "[";
      if (take(java, ']')) regex += "\\]";
      is_in_class = true;
    } else {
      if (is_in_class && (java.starts_with('[') || java.starts_with("&&")))
        lacking = "classes within classes (a plain [ is \\[)";
      is_in_class &= java.front() != ']';
      regex += take_character(java);
    }
  }
  return regex;
}

std::string regex_of_similar(std::string_view text, std::string_view escape) {
  std::string regex;
  bool is_in_class = false;
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    const std::size_t name_end = is_in_class && character == "[" && text.starts_with(':') ? text.find(":]") : 0;
    if (character == escape || character == "\\") {
      regex += quoted_for_regex(character == escape ? take_character(text) : character);
    } else if (name_end != 0 && name_end != std::string_view::npos) {
      const std::string name = in_lower_case(std::exchange(text, text.substr(name_end + 2)).substr(0, name_end));
      regex += name == ":space" ? " " : fmt::format("[{}:]", name == ":whitespace" ? ":space" : name);
    } else if (is_in_class || character == "[") {
      is_in_class = character != "]";
      regex += character;
    } else {
      regex += character == "%"   ? "(?s:.*)"
               : character == "_" ? "."
               : character == "$" ? "\\$"
               : character == "^" ? "\\^"
                                  : character;
    }
  }
  return regex;
}

/// The end of the escape, class, group or character at this place of a sound regex.
std::size_t end_of_atom(std::string_view regex, std::size_t at) {
  std::size_t depth = 0;
  bool is_in_class = false;
  do {
    const char letter = regex[at++];
    if (letter == '\\') {
      ++at;
    } else if (is_in_class) {
      if (letter == '[' && regex[at] == ':') at = regex.find(":]", at) + 2;
      is_in_class = letter != ']';
    } else {
      is_in_class = letter == '[';
      depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    }
  } while ((depth > 0 || is_in_class) && at < regex.size());
  return at;
}

}  // namespace

Pattern::Pattern(Form form, std::string_view text, std::string_view escape) {
  if (form == Form::regex) {
    std::string_view lacking;
    const std::string regex = respelled_regex(text, lacking);
    if (!lacking.empty()) {
      fault_ = fmt::format(
          "weir's regular expressions run in linear time, and have no {}. Use a group and "
          "REGEXP_EXTRACT, or several conditions.",
          lacking);
      return;
    }
    compile(regex);
    if (fault_.empty()) note_needle(regex);
    return;
  }
  if (count_characters(escape) > 1) {
    fault_ = "the ESCAPE is too long. Give one character.";
    return;
  }
  if (form == Form::similar) {
    compile(regex_of_similar(text, escape));
    return;
  }
  // As in Flink.
  if (escape.empty() && is_among('_', text)) escape = "\\";
  std::string regex;
  bool needs_regex = false;
  for (pieces_.emplace_back(); !text.empty();) {
    std::string_view character = take_character(text);
    const bool is_escaped =
        character == escape && (text.starts_with('%') || text.starts_with('_') || text.starts_with(escape));
    if (is_escaped) character = take_character(text);
    if (!is_escaped && (character == "%" || character == "_")) {
      regex += character == "%" ? "(?s:.*)" : ".";
      needs_regex |= character == "_";
      pieces_.emplace_back();
    } else {
      regex += quoted_for_regex(character);
      pieces_.back() += character;
    }
  }
  if (needs_regex) compile(regex);
}

Pattern::~Pattern() = default;

void Pattern::compile(const std::string& regex) {
  RE2::Options options;
  options.set_log_errors(false);
  regex_ = std::make_unique<RE2>(regex, options);
  const RE2::ErrorCode code = regex_->error_code();
  if (code == RE2::NoError) return;
  const std::string part = in_quotes(regex_->error_arg());
  if (code == RE2::ErrorRepeatSize || code == RE2::ErrorPatternTooLarge) {
    fault_ = "the pattern is too large. Shorten it, and repeat nothing more than 1000 times by {}.";
  } else if (code == RE2::ErrorRepeatOp || code == RE2::ErrorBadPerlOp || code == RE2::ErrorBadEscape ||
             code == RE2::ErrorBadCharRange) {
    fault_ = fmt::format("weir's regular expressions do not have {}. Write it in RE2's syntax.", part);
  } else {
    is_malformed_ = true;
    fault_ = fmt::format("the pattern is malformed: {}. Put a backslash before a sign that stands for itself.",
                         in_quotes(regex_->error()));
  }
}

void Pattern::note_needle(std::string_view regex) {
  // Flags change what a letter matches, and long escapes are not taken apart here.
  for (const std::string_view hard : {"(?i", "(?m", "(?s", "(?U", "(?-", "\\x", "\\p", "\\P", "\\0"}) {
    if (regex.find(hard) != std::string_view::npos) return;
  }
  std::string needle;
  std::size_t lead = 0;
  std::string run;
  for (std::size_t at = 0, start = 0, end = 0; at < regex.size(); at = end) {
    if (regex[at] == '|') return;
    end = regex[at] == '{' ? std::min(regex.find_first_not_of("0123456789,", at + 1), regex.size())
                           : end_of_atom(regex, at);
    const char last = regex[end - 1];
    const bool is_plain =
        regex[at] == '\\' ? !is_letter(last) : end == at + 1 && (last & 0x80) == 0 && !is_among(last, ".^$*+?{}");
    if (!is_plain || (end < regex.size() && is_among(regex[end], "*+?{"))) {
      run.clear();
      start = end;
    } else if ((run += last).size() > needle.size()) {
      needle = run;
      lead = start;
    }
  }
  const std::string_view before = regex.substr(0, lead);
  needle_ = needle;
  needle_lead_ = std::ranges::count_if(before, [](char letter) { return !is_among(letter, "()|^$?"); });
  // A dot or a class takes up to four bytes.
  if (before.find_first_of(".[\\") != std::string_view::npos) needle_lead_ *= 4;
  if (before.find_first_of("*+{") != std::string_view::npos) needle_lead_ = std::string_view::npos;
}

std::size_t Pattern::first_start(std::string_view text, std::size_t from) const noexcept {
  if (needle_.empty()) return from;
  std::size_t at = find_text(text, needle_, from);
  if (at == std::string_view::npos) return at;
  at -= std::min(needle_lead_, at - from);
  while (at > from && !starts_character(text[at])) --at;
  return at;
}

bool Pattern::matches_whole(std::string_view text) const {
  if (regex_) return RE2::FullMatch({text.data(), text.size()}, *regex_);
  if (pieces_.size() == 1) return text == pieces_.front();
  if (!take(text, pieces_.front()) || !text.ends_with(pieces_.back())) return false;
  text.remove_suffix(pieces_.back().size());
  for (const std::string& piece : std::span(pieces_).subspan(1, pieces_.size() - 2)) {
    const std::size_t at = find_text(text, piece);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + piece.size());
  }
  return true;
}

bool Pattern::is_found_in(std::string_view text) const {
  const std::size_t start = first_start(text, 0);
  return start != std::string_view::npos &&
         regex_->Match({text.data(), text.size()}, start, text.size(), RE2::UNANCHORED, nullptr, 0);
}

std::optional<std::string_view> Pattern::find(std::string_view text, std::size_t from, std::int64_t group) const {
  const std::size_t start = first_start(text, from);
  if (start == std::string_view::npos || group < 0 || group > regex_->NumberOfCapturingGroups()) return std::nullopt;
  boost::container::small_vector<re2::StringPiece, 16> groups(group + 1);
  const auto matches = [&](std::size_t at, RE2::Anchor anchor) {
    return regex_->Match({text.data(), text.size()}, at, text.size(), anchor, groups.data(),
                         static_cast<int>(groups.size()));
  };
  // At a known place RE2 needs one pass in place of three.
  const bool is_likely = !needle_.empty() && needle_lead_ <= 4;
  const bool is_found = (is_likely && matches(start, RE2::ANCHOR_START)) || matches(start, RE2::UNANCHORED);
  if (!is_found || groups.back().data() == nullptr) return std::nullopt;
  return std::string_view(groups.back().data(), groups.back().size());
}

}  // namespace weir
