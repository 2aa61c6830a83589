#include "formats/pipeline_file_section.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>
#include <weir/error.hpp>
#include <weir/pipeline.hpp>

namespace weir {
namespace {

template <typename Parse>
auto parse_at(const Place& place, const std::string& text, Parse parse) {
  try {
    return parse(text);
  } catch (const Error& error) {
    place.refuse(error.what());
  }
}

/// For keys that people put in the wrong table, or know under another name.
std::string_view advice_for(std::string_view key) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> advice{{
      {"lag", "`lag` belongs in [time] or in a [[source]]."},
      {"grace", "`grace` belongs in [time]."},
      {"idle", "`idle` belongs in [time]."},
      {"max_ahead", "`max_ahead` belongs in [time]."},
      {"shards", "`shards` belongs in [engine]."},
      {"memory_limit", "`memory_limit` belongs in [engine]."},
      {"within", "`within` belongs in a [[join]]."},
      {"where", "`where` belongs in an [[output]]."},
      {"delimiter", "A source or table calls it `separator`."},
  }};
  const auto found = std::ranges::find_if(advice, [&](const auto& entry) { return entry.first == key; });
  return found == advice.end() ? std::string_view() : found->second;
}

[[noreturn]] void refuse_override(std::string_view assignment, std::string_view reason) {
  throw Error(ErrorKind::pipeline, fmt::format("--set {}: {}", assignment, reason));
}

/// The entry of a [[list]] that the front of `path` names or numbers, which is then removed from it.
std::size_t take_entry(const toml::array& list, std::string_view& path, std::string_view assignment) {
  std::vector<std::string> names;
  for (const toml::node& entry : list) names.push_back(entry_name(entry));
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

/// What is not a TOML value is text, so that the shell needs no quotes within quotes.
void assign(toml::table& table, std::string_view key, std::string_view value) {
  constexpr std::array<std::string_view, 8> always_text{"path", "name", "with", "time", "on", "where", "having", "by"};
  const bool is_text = std::ranges::find(always_text, key) != always_text.end();
  try {
    toml::table parsed = toml::parse(fmt::format("value = {}", value));
    if (parsed.size() == 1 && (!is_text || parsed["value"].is_string() || parsed["value"].is_table())) {
      table.insert_or_assign(key, std::move(*parsed.get("value")));
      return;
    }
  } catch (const toml::parse_error&) {
    // Taken as text below.
  }
  table.insert_or_assign(key, std::string(value));
}

}  // namespace

std::string Setting::text() const {
  if (!node_.is_string()) place_.refuse("this must be one text. Put it in quotes, with no brackets.");
  return node_.as_string()->get();
}

std::vector<std::string> Setting::texts() const {
  if (node_.is_string()) return {text()};
  const toml::array* list = node_.as_array();
  if (list == nullptr) place_.refuse("this must be a list of texts. Write it as [\"a\", \"b\"].");
  std::vector<std::string> result;
  for (const toml::node& entry : *list) result.push_back(Setting(entry, place_.entry(result.size())).text());
  return result;
}

std::string Setting::spelling() const {
  if (node_.is_string()) return text();
  if (!node_.is_value()) place_.refuse("this must be one value. Write a text, a number, true or false.");
  if (node_.is_integer()) return std::to_string(integer());
  if (node_.is_floating_point()) {
    std::array<char, 400> digits{};  // The longest double without an exponent.
    const double number = node_.as_floating_point()->get();
    return {digits.data(),
            std::to_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::fixed).ptr};
  }
  std::ostringstream written;
  written << toml::node_view<const toml::node>(node_);
  return written.str();
}

char Setting::character() const {
  const std::string written = text();
  if (written == "\\t" || written == "tab") return '\t';
  if (written.size() != 1)
    place_.refuse(fmt::format("{} is not one ASCII character. Write one, as in \";\".", in_quotes(written)));
  return written.front();
}

bool Setting::flag() const {
  if (!node_.is_boolean()) place_.refuse("this must be true or false. Write it without quotes.");
  return node_.as_boolean()->get();
}

std::int64_t Setting::integer() const {
  if (!node_.is_integer()) place_.refuse("this must be a whole number. Write it without quotes.");
  return node_.as_integer()->get();
}

std::size_t Setting::count() const {
  if (integer() < 0) place_.refuse("this is negative. Use a number above zero.");
  return static_cast<std::size_t>(integer());
}

std::size_t Setting::size_bytes() const { return parse_at(place_, spelling(), parse_size); }

Duration Setting::duration() const { return parse_at(place_, spelling(), parse_duration); }

Extent Setting::extent() const {
  if (node_.is_integer()) return Count{integer()};
  const std::string written = spelling();
  if (!written.empty() && written.find_first_not_of("0123456789") == std::string::npos) {
    place_.refuse(fmt::format("{} has no unit. Write \"{}s\" for a duration, or a number without quotes for rows.",
                              in_quotes(written), written));
  }
  return duration();
}

std::size_t Setting::choice(const std::vector<std::string>& words) const {
  const std::string written = text();
  const auto found = std::ranges::find(words, in_lower_case(written));
  if (found == words.end())
    place_.refuse(fmt::format("unknown value {}. {}", in_quotes(written), suggest(written, words)));
  return found - words.begin();
}

void read_section(const Setting& section, const std::vector<SectionKey>& keys) {
  const toml::table* table = section.node().as_table();
  if (table == nullptr) {
    section.place().refuse(fmt::format(
        "this must be one table. Write it as [name] with single brackets, or as {{ {} = ... }}.", keys.front().name));
  }
  for (const SectionKey& key : keys) {
    if (key.read || !table->contains(key.name)) continue;
    section.place().at(key.name).refuse(
        "outside systems and checkpoints are not supported by this version of weir. Remove this key.");
  }
  for (const auto& [name, value] : *table) {
    const Place place = section.place().at(name.str());
    const auto key = std::ranges::find(keys, name.str(), &SectionKey::name);
    if (key != keys.end()) {
      key->read(Setting(value, place));
      continue;
    }
    std::vector<std::string> known;
    for (const SectionKey& other : keys) {
      if (other.read) known.emplace_back(other.name);
    }
    const std::string_view advice = advice_for(name.str());
    place.refuse(
        fmt::format("unknown key {}. {}", in_quotes(name.str()), advice.empty() ? suggest(name.str(), known) : advice));
  }
  for (const SectionKey& key : keys) {
    if (key.required.empty() || table->contains(key.name)) continue;
    section.place().refuse(fmt::format("`{0}` is missing. Add it, as in {0} = {1}.", key.name, key.required));
  }
}

std::string entry_name(const toml::node& entry) {
  const toml::node_view<const toml::node> view(entry);
  return view["name"].value_or(view["with"].value_or(std::string()));
}

std::string apply_override(toml::table& root, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  std::string_view path = without_outer_spaces(assignment.substr(0, equals));
  if (equals == std::string_view::npos || path.empty())
    refuse_override(assignment, "write key=value, as in time.lag=60s.");
  std::string key;
  toml::table* table = &root;
  for (std::size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.')) {
    const std::string_view name = path.substr(0, dot);
    if (key.ends_with(".default.")) break;  // The rest is a field's name, which may be nested.
    path.remove_prefix(dot + 1);
    key += fmt::format("{}.", name);
    const bool is_list = table == &root && (name == "source" || name == "table" || name == "join" || name == "output");
    if (is_list && !root.contains(name))
      refuse_override(assignment, fmt::format("the file has no [[{}]]. Add it there.", name));
    toml::node* part = &table->emplace<toml::table>(name).first->second;
    if (toml::array* list = part->as_array(); list != nullptr && is_list) {
      const std::size_t entry = take_entry(*list, path, assignment);
      key += fmt::format("{}.", entry);
      part = list->get(entry);
    }
    table = part->as_table();
    if (table == nullptr)
      refuse_override(assignment, fmt::format("{} has no keys. Set it as a whole.", in_quotes(name)));
  }
  assign(*table, path, assignment.substr(equals + 1));
  return key.append(path);
}

}  // namespace weir
