#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <weir/error.hpp>

#include "frontend/toml/pipeline_file_section.hpp"
#include "types/limits.hpp"

// The parser takes a dotted key of any length, and then runs out of stack on the tables that it has made of it.

namespace weir {
namespace {

/// Where the text ends that opens with the quote at `at`.
std::size_t end_of_toml_text(std::string_view text, std::size_t at) {
  const char quote = text[at];
  const std::size_t quotes = text.substr(at, 3) == std::string(3, quote) ? 3 : 1;
  const std::string_view closing = text.substr(at, quotes);
  for (at += quotes; at < text.size() && text.substr(at, quotes) != closing; ++at) {
    if (text[at] == '\\' && quote == '"') ++at;
  }
  // Up to two more quotes may belong to a text of several lines.
  return quotes == 3 ? std::min(text.find_first_not_of(quote, at), text.size()) : at + 1;
}

void refuse_depth_of_toml(std::string_view text, std::string_view path) {
  std::size_t brackets = 0;
  std::size_t dots = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char letter = text[at];
    if (letter == '[' || letter == '{') ++brackets;
    if ((letter == ']' || letter == '}') && brackets > 0) --brackets;
    if (letter == '.') ++dots;
    if (letter == '\n' || letter == ',' || letter == '=') dots = 0;
    if (std::max(brackets, dots + 1) > limits::pipeline_depth) {
      const auto line = 1 + std::ranges::count(text.substr(0, at), '\n');
      throw Error(ErrorKind::pipeline, fmt::format("{}:{}: this is past the limit of {} levels of dots or brackets. No "
                                                   "key is that deep: put a text in \"quotes\", or remove it.",
                                                   path, line, limits::pipeline_depth));
    }
    at = letter == '#' ? text.find('\n', at) : letter == '"' || letter == '\'' ? end_of_toml_text(text, at) : at + 1;
  }
}

/// Each value gets a place under its whole key, so one long key would be copied for all that it holds.
void refuse_long_keys(const toml::node& node, std::size_t key_bytes, std::string_view path) {
  if (key_bytes > limits::pipeline_key_bytes) {
    throw Error(ErrorKind::pipeline, fmt::format("{}:{}: this key is past the limit of {} bytes. Shorten or remove it.",
                                                 path, node.source().begin.line, limits::pipeline_key_bytes));
  }
  if (const toml::table* table = node.as_table()) {
    for (const auto& [name, value] : *table) refuse_long_keys(value, key_bytes + 1 + name.length(), path);
  } else if (const toml::array* list = node.as_array()) {
    for (const toml::node& entry : *list) refuse_long_keys(entry, key_bytes, path);
  }
}

}  // namespace

toml::table parse_toml(std::string_view text, std::string_view path) {
  refuse_depth_of_toml(text, path);
  toml::table root = toml::parse(text, path);
  refuse_long_keys(root, 0, path);
  return root;
}

}  // namespace weir
