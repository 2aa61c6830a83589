#include "frontend/toml/pipeline_file_section.hpp"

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
  constexpr std::array<std::pair<std::string_view, std::string_view>, 15> advice{{
      {"lag", "`lag` belongs in [time] or in a [[source]]."},
      {"grace", "`grace` belongs in [time]."},
      {"idle", "`idle` belongs in [time]."},
      {"max_ahead", "`max_ahead` belongs in [time]."},
      {"shards", "`shards` belongs in [engine]."},
      {"memory_limit", "`memory_limit` belongs in [engine]."},
      {"within", "`within` belongs in a [[join]]."},
      {"where", "`where` belongs in an [[output]]."},
      {"delimiter", "A source or table calls it `separator`."},
      {"kafka", "`kafka` belongs in a [[source]], a [[table]], an [[output]] or [late]."},
      {"lookup", "`lookup` belongs in a [[table]]."},
      {"cache", "`cache` belongs in a [[table]], beside its `lookup`."},
      {"database", "`database` belongs in an [[output]]. A [[table]] reads one with `lookup`."},
      {"retry_for", "`retry_for` belongs in [engine]."},
      {"password", "A password goes into the `url`, or into `kafka.options` as \"sasl.password\"."},
  }};
  const auto found = std::ranges::find_if(advice, [&](const auto& entry) { return entry.first == key; });
  return found == advice.end() ? std::string_view() : found->second;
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
  if (!written.ends_with("mo")) return duration();
  const std::string_view number = without_outer_spaces(std::string_view(written).substr(0, written.size() - 2));
  Months months;
  const auto [end, failure] = std::from_chars(number.data(), number.data() + number.size(), months.months);
  if (failure != std::errc() || end != number.data() + number.size()) {
    place_.refuse(fmt::format("{} is not a whole number of months. Write it as \"1mo\".", in_quotes(written)));
  }
  return months;
}

std::size_t Setting::choice(const std::vector<std::string>& words) const {
  const std::string written = text();
  const auto found = std::ranges::find(words, in_lower_case(written));
  if (found == words.end())
    place_.refuse(fmt::format("unknown value {}. {}", in_quotes(written), suggest(written, words)));
  return found - words.begin();
}

std::string Setting::folder() const {
  const auto& file = node_.source().path;
  return file == nullptr ? std::string() : file->substr(0, file->rfind('/') + 1);
}

std::map<std::string, std::string> Setting::spellings(std::string_view example) const {
  const toml::table* table = node_.as_table();
  if (table == nullptr) place_.refuse(fmt::format("this gives names their values. Write it as {}.", example));
  std::map<std::string, std::string> values;
  for (const auto& [key, node] : *table) {
    const Setting value(node, place_.at(key.str()));
    if (!node.is_table()) {
      values[std::string(key.str())] = value.spelling();
      continue;
    }
    for (const auto& [name, text] : value.spellings(example)) values[fmt::format("{}.{}", key.str(), name)] = text;
  }
  return values;
}

void read_section(const Setting& section, const SectionKeys& keys) {
  const toml::table* table = section.node().as_table();
  if (table == nullptr) {
    section.place().refuse(fmt::format(
        "this must be one table. Write it as [name] with single brackets, or as {{ {} = ... }}.", keys.front().name));
  }
  for (const auto& [name, value] : *table) {
    const Place place = section.place().at(name.str());
    const auto key = std::ranges::find(keys, name.str(), &SectionKey::name);
    if (key != keys.end()) {
      key->read(Setting(value, place));
      continue;
    }
    std::vector<std::string> known;
    for (const SectionKey& other : keys) known.emplace_back(other.name);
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

}  // namespace weir
