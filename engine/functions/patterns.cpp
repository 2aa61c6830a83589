#include <fmt/core.h>

#include <array>
#include <map>

#include "functions/characters.hpp"
#include "functions/pattern.hpp"
#include "functions/table.hpp"

namespace weir {
namespace {

/// An evaluator's own compiled patterns.
struct Patterns {
  static constexpr std::size_t most = 256;

  const Pattern& get(Pattern::Form form, std::string_view text, std::string_view escape) {
    key.assign(1, static_cast<char>(escape.size())).append(escape).append(text);
    if (compiled.size() == most && !compiled.contains(key)) compiled.clear();
    return compiled.try_emplace(key, form, text, escape).first->second;
  }

  std::map<std::string, Pattern> compiled;
  std::string key;
  std::string result;
};

/// The site's arguments are a text and a pattern, and a third is an ESCAPE unless the pattern is a regex. `use` takes
/// the call, the row, the pattern and the text. A malformed pattern that a row supplies gives null.
template <typename Use>
Typed with_pattern(const Site& site, Pattern::Form form, SqlType type, bool can_fail, Use use) {
  const bool has_escape = form != Pattern::Form::regex && site.arguments.size() == 3;
  const std::optional<std::string> known = site.constant_text(1);
  const std::optional<std::string> known_escape = has_escape ? site.constant_text(2) : "";
  const bool is_constant = known && known_escape;
  if (is_constant) {
    const Pattern pattern(form, *known, *known_escape);
    if (!pattern.fault().empty()) site.refuse(fmt::format("in {}, {}", in_quotes(site.written), pattern.fault()));
  }
  return site.by_column(type, {.identity = {}, .can_fail = can_fail || !is_constant}, [=](const Call& call) {
    const Pattern* pattern = nullptr;
    for (const std::size_t row : call.rows) {
      const auto text = [&](std::size_t argument) { return call.arguments[argument].texts()[row].view(); };
      if (pattern == nullptr || !is_constant) {
        pattern = &call.scratch<Patterns>().get(form, text(1), has_escape ? text(2) : "");
        if (!pattern->fault().empty() && !pattern->is_malformed()) call.fail(pattern->fault());
      }
      pattern->is_malformed() ? call.out.set_null(row) : set_value(call.out, row, use(call, row, *pattern, text(0)));
    }
  });
}

Typed bind_like(Site& site) {
  return with_pattern(site, site.name == "like" ? Pattern::Form::like : Pattern::Form::similar, sql_boolean, false,
                      [](const Call&, std::size_t, const Pattern& pattern, std::string_view text) {
                        return pattern.matches_whole(text);
                      });
}

Typed bind_regexp(Site& site) {
  const Typed is_found =
      with_pattern(site, Pattern::Form::regex, sql_boolean, false,
                   [](const Call& call, std::size_t row, const Pattern& pattern, std::string_view text) {
                     return !call.arguments[1].texts()[row].view().empty() && pattern.is_found_in(text);
                   });
  if (site.constant_text(1)) return is_found;
  // Here a malformed pattern gives false.
  const Typed unless_null = site.by_row(sql_boolean, {"false"}, [](const Call&, std::string_view) { return false; });
  return site.apply(Op::coalesce, sql_boolean, {is_found.node, unless_null.node});
}

Typed bind_regexp_extract(Site& site) {
  site.fill_in(2, site.word(0));
  return with_pattern(site, Pattern::Form::regex, sql_string, false,
                      [](const Call& call, std::size_t row, const Pattern& pattern, std::string_view text) {
                        return pattern.find(text, 0, call.arguments[2].words()[row]);
                      });
}

Typed bind_regexp_instr(Site& site) {
  return with_pattern(site, Pattern::Form::regex, sql_int, false,
                      [](const Call&, std::size_t, const Pattern& pattern, std::string_view text) {
                        const std::optional<std::string_view> match = pattern.find(text, 0, 0);
                        return match ? count_characters({text.data(), match->data()}) + 1 : 0;
                      });
}

template <typename Visit>
void each_match(const Pattern& pattern, std::string_view text, Visit visit) {
  for (std::size_t from = 0; from <= text.size();) {
    const std::optional<std::string_view> match = pattern.find(text, from, 0);
    if (!match) return;
    visit(*match);
    from = static_cast<std::size_t>(match->data() - text.data()) + match->size();
    if (match->empty()) from += std::max<std::size_t>(first_characters(text.substr(from), 1).size(), 1);
  }
}

Typed bind_regexp_count(Site& site) {
  return with_pattern(site, Pattern::Form::regex, sql_int, false,
                      [](const Call&, std::size_t, const Pattern& pattern, std::string_view text) {
                        std::int64_t count = 0;
                        each_match(pattern, text, [&](std::string_view) { ++count; });
                        return count;
                      });
}

Typed bind_regexp_replace(Site& site) {
  const auto replace = [](const Call& call, std::size_t row, const Pattern& pattern, std::string_view text) {
    std::string& result = call.scratch<Patterns>().result;
    result.clear();
    const char* copied = text.data();
    each_match(pattern, text, [&](std::string_view match) {
      check_text_size(call, result.append(copied, match.data()).append(call.arguments[2].texts()[row].view()).size());
      copied = match.data() + match.size();
    });
    return finished(call, result.append(copied, text.data() + text.size()));
  };
  return with_pattern(site, Pattern::Form::regex, sql_string, true, replace);
}

}  // namespace

ScalarFunctions pattern_functions() {
  static constexpr auto table = std::to_array<ScalarFunction>({
      {"like", "text [NOT] LIKE pattern[ ESCAPE character]",
       "Whether all of it matches. `%` is any text, and `_` any one character.", "ss|s", bind_like},
      {"similar", "text [NOT] SIMILAR TO pattern[ ESCAPE character]",
       "The same with `|`, `*`, `+`, `?`, `{}`, `()` and `[]`.", "ss|s", bind_like},
      {"regexp", "REGEXP(text, regex)", "Whether some part of it matches.", "ss", bind_regexp},
      {"regexp_extract regexp_substr", "REGEXP_EXTRACT(text, regex[, group])",
       "The first match, or that group of it. Null if there is none. Also `REGEXP_SUBSTR`.", "ss|i",
       bind_regexp_extract},
      {"regexp_replace", "REGEXP_REPLACE(text, regex, other)",
       "It with `other` in place of each match. `$1` is plain text there.", "sss", bind_regexp_replace},
      {"regexp_count", "REGEXP_COUNT(text, regex)", "The number of matches.", "ss", bind_regexp_count},
      {"regexp_instr", "REGEXP_INSTR(text, regex)", "Where the first begins, from 1, or 0.", "ss", bind_regexp_instr},
  });
  return table;
}

}  // namespace weir
