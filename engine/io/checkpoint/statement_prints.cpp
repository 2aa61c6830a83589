#include "io/checkpoint/statement_prints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <utility>
#include <weir/error.hpp>

#include "frontend/expression/tokens.hpp"
#include "io/checksum.hpp"

namespace weir {
namespace {

/// Whether an option or a SET says something of the rows that the spec does not.
bool shapes_rows(std::string_view key) {
  constexpr std::array<std::string_view, 14> starts{"connector",
                                                    "csv.",
                                                    "debezium-json.",
                                                    "json.",
                                                    "key.",
                                                    "null-string-literal",
                                                    "partition.default-name",
                                                    "print-identifier",
                                                    "raw.",
                                                    "sink.partitioner",
                                                    "table.exec.state.ttl",
                                                    "table.local-time-zone",
                                                    "value.",
                                                    "weir.times"};
  // A job that has stopped at a bad row may go on with this.
  return !key.ends_with("ignore-parse-errors") &&
         std::ranges::any_of(starts, [&](std::string_view start) { return key.starts_with(start); });
}

bool is_option_at(std::span<const Token> tokens) {
  return tokens.size() >= 3 && tokens[0].kind == Token::Kind::text && tokens[1].is("=") &&
         tokens[2].kind == Token::Kind::text;
}

/// Only a name's letter case counts, and the lexer cannot tell names from keywords. But a job in which a name has
/// changed its case throughout has the same rows, and the names of fields and columns are in the spec.
std::string meaning_of(std::span<const Token> tokens) {
  std::string text;
  std::map<std::string, std::string> options;
  bool is_among_options = false;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (is_among_options && is_option_at(tokens.subspan(at))) {
      if (shapes_rows(token.value)) options[token.value] = tokens[at + 2].value;
      at += 2;
      continue;
    }
    if (is_among_options && token.is(",")) continue;
    is_among_options = token.is("(") && at > 0 && (tokens[at - 1].is("with") || tokens[at - 1].is("options"));
    if (token.is(")") && !options.empty()) {
      for (const auto& [key, value] : std::exchange(options, {}))
        text += fmt::format("{}={}:{} ", key, value.size(), value);
    }
    const std::string value = token.kind == Token::Kind::quoted_name ? in_lower_case(token.value) : token.value;
    text += fmt::format("{}{}:{} ", token.kind == Token::Kind::text ? "'" : "", value.size(), value);
  }
  return text;
}

/// Empty for one that only groups others.
std::string kind_of_statement(std::span<const Token> tokens) {
  if (tokens.front().is("begin") || tokens.front().is("end")) return {};
  if (!tokens.front().is("create")) return "query";
  const auto what = std::ranges::find_if(
      tokens, [](const Token& token) { return token.is("table") || token.is("view") || token.is("function"); });
  return what == tokens.end() ? "create" : what->value;
}

}  // namespace

std::vector<StatementPrint> statement_prints(std::string_view job) {
  const std::vector<Token> tokens = split_into_tokens(
      job, Dialect::flink,
      [](std::string_view, const std::string& message) { throw Error(ErrorKind::pipeline, message); });
  std::vector<StatementPrint> prints;
  std::map<std::string, std::size_t> counts;
  std::map<std::string, std::string> settings;
  for (std::span<const Token> rest = std::span(tokens).first(tokens.size() - 1); !rest.empty();) {
    const auto end = std::ranges::find_if(rest, [](const Token& token) { return token.is(";"); });
    const std::span<const Token> statement(rest.begin(), end);
    rest = rest.subspan(std::min(statement.size() + 1, rest.size()));
    if (statement.empty()) continue;
    if (statement.front().is("set")) {
      std::string key;
      std::string value;
      const auto equals = std::ranges::find_if(statement, [](const Token& token) { return token.is("="); });
      for (auto token = statement.begin() + 1; token != statement.end(); ++token)
        (token < equals ? key : value) += token->value;
      if (shapes_rows(key)) settings[key] = value;
    } else if (const std::string kind = kind_of_statement(statement); !kind.empty()) {
      prints.push_back({fmt::format("{}.{}", kind, ++counts[kind]), checksum(meaning_of(statement))});
    }
  }
  for (const auto& [key, value] : settings) prints.push_back({key, checksum(value)});
  return prints;
}

}  // namespace weir
