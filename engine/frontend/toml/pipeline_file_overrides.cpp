#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <weir/error.hpp>

#include "frontend/toml/pipeline_file_section.hpp"
#include "types/limits.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

[[noreturn]] void refuse_override(const Assignment& assignment, std::string_view reason) {
  throw Error(ErrorKind::pipeline, fmt::format("{}: {}", assignment.place, reason));
}

/// The entry of a [[list]] that the front of `path` names or numbers, which is then removed from it.
std::size_t take_entry(const toml::array& list, std::string_view& path, const Assignment& assignment) {
  std::vector<std::string> names;
  for (const toml::node& entry : list) {
    // One with no name still has its number.
    names.push_back(entry_name(entry));
    if (names.back().empty()) names.back() = std::to_string(names.size() - 1);
  }
  for (const bool by_name : {true, false}) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string prefix = (by_name ? names[i] : std::to_string(i)) + ".";
      if (!path.starts_with(prefix)) continue;
      path.remove_prefix(prefix.size());
      return i;
    }
  }
  if (list.size() == 1 && path.find('.') == std::string_view::npos) return 0;
  const std::string_view name = path.substr(0, path.find('.'));
  refuse_override(assignment, fmt::format("no entry is named {}. {} Its key follows, as in source.orders.lag=5s.",
                                          in_quotes(name), suggest(name, names)));
}

bool takes_text(std::string_view key) {
  constexpr std::array<std::string_view, 12> keys{"path",   "name", "with",  "time",  "on",  "where",
                                                  "having", "by",   "topic", "group", "url", "table"};
  return std::ranges::find(keys, key) != keys.end();
}

/// What is not a TOML value is text, so that the shell needs no quotes within quotes. Only a parsed value knows its
/// file.
void assign(toml::table& table, std::string_view key, const Assignment& assignment, bool is_text) {
  try {
    toml::table parsed = parse_toml(fmt::format("value = {}", assignment.value), assignment.file);
    if (parsed.size() == 1 && (!is_text || parsed["value"].is_string() || parsed["value"].is_table())) {
      table.insert_or_assign(key, std::move(*parsed.get("value")));
      return;
    }
  } catch (const std::runtime_error&) {
    // It is not TOML, or past a limit of it. Taken as text below.
  }
  toml::table parsed = parse_toml("value = ''", assignment.file);
  parsed["value"].as_string()->get() = assignment.value;
  table.insert_or_assign(key, std::move(*parsed.get("value")));
}

/// An override cannot remove a key, so one that says where rows come from or go takes the place of the file's.
void drop_other_ends(toml::table& section, std::string_view key) {
  constexpr std::array<std::string_view, 4> ends{"path", "kafka", "lookup", "database"};
  if (std::ranges::find(ends, key) == ends.end()) return;
  for (const std::string_view other : ends) {
    const toml::node* node = section.get(other);
    if (other == key || node == nullptr || node->source().path == nullptr) continue;
    section.erase(other);
    if (other == "lookup") section.erase("cache");
  }
}

std::string_view without_quotes(std::string_view name) {
  const bool is_quoted = name.size() > 2 && name.front() == name.back() && (name[0] == '"' || name[0] == '\'');
  return is_quoted ? name.substr(1, name.size() - 2) : name;
}

/// `--set` and the assignment, without its value if that may be a secret.
std::string shown_override(std::string_view assignment) {
  constexpr std::size_t longest_shown = 200;
  if (may_hold_secret(assignment)) assignment = assignment.substr(0, assignment.find_first_of("=: "));
  const std::string_view start = start_of_text(assignment, longest_shown);
  return fmt::format("--set {}{}", start, start.size() < assignment.size() ? "..." : "");
}

void record_assignment(const std::string& key, const std::string& place, PipelineSpec& spec) {
  std::erase_if(spec.places, [start = key + "."](const auto& entry) { return entry.first.starts_with(start); });
  spec.places[key] = place;
  for (std::size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1)) {
    spec.places.try_emplace(key.substr(0, dot), place);
  }
}

}  // namespace

bool may_hold_secret(std::string_view text) {
  constexpr std::array<std::string_view, 9> signs{"://",    "@",    "url", "options", "passw",
                                                  "secret", "sasl", "ssl", "pwd"};
  const std::string lower = in_lower_case(text);
  return std::ranges::any_of(signs, [&](std::string_view sign) { return lower.find(sign) != std::string::npos; });
}

Assignment assignment_of(std::string_view text) {
  const std::size_t equals = text.find('=');
  Assignment assignment{std::string(without_outer_spaces(text.substr(0, equals))), "", shown_override(text)};
  if (equals == std::string_view::npos || assignment.key.empty() || assignment.key.find("://") != std::string::npos)
    refuse_override(assignment, "write key=value, as in time.lag=60s.");
  assignment.value = text.substr(equals + 1);
  return assignment;
}

std::string apply_assignment(toml::table& root, const Assignment& assignment, PipelineSpec& spec) {
  std::string_view path = assignment.key;
  if (path.size() > limits::pipeline_key_bytes) {
    refuse_override(assignment, fmt::format("this key is past the limit of {} bytes. Shorten or remove it.",
                                            limits::pipeline_key_bytes));
  }
  std::string key;
  toml::table* table = &root;
  for (std::size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.')) {
    const std::string_view name = path.substr(0, dot);
    if (key.ends_with(".default.") || key.ends_with(".kafka.options.")) break;  // The rest is one name, with its dots.
    drop_other_ends(*table, name);
    path.remove_prefix(dot + 1);
    key += fmt::format("{}.", name);
    const bool is_list = table == &root && (name == "source" || name == "table" || name == "join" || name == "output");
    if (is_list && !root.contains(name))
      refuse_override(assignment, fmt::format("the file has no [[{}]]. Add it there.", name));
    if (!table->contains(name)) assign(*table, name, {.key{}, .value = "{}", .place{}, .file = assignment.file}, false);
    toml::node* part = table->get(name);
    if (toml::array* list = part->as_array(); list != nullptr && is_list) {
      const std::size_t entry = take_entry(*list, path, assignment);
      key += fmt::format("{}.", entry);
      part = list->get(entry);
    }
    table = part->as_table();
    if (table == nullptr)
      refuse_override(assignment, fmt::format("{} has no keys. Set it as a whole.", in_quotes(name)));
  }
  path = without_quotes(path);
  if (!key.ends_with(".default.")) drop_other_ends(*table, path);
  const bool is_text = key.ends_with(".kafka.options.") || (!key.empty() && takes_text(path));
  assign(*table, path, assignment, is_text);
  record_assignment(key.append(path), assignment.place, spec);
  return key;
}

}  // namespace weir
