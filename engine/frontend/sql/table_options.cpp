#include "frontend/sql/table_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>
#include <weir/pipeline.hpp>

#include "plan/place.hpp"
#include "plan/url.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

[[noreturn]] void refuse_option_value(const JobText& job, const Option& option, std::string_view message) {
  job.refuse(option.value.written, fmt::format("'{}': {}", option.key.text, message));
}

/// 0 for a word that is none.
std::int64_t nanoseconds_in(std::string unit) {
  constexpr std::int64_t second = 1'000'000'000;
  constexpr std::array<std::pair<std::string_view, std::int64_t>, 7> units{{{" d day ", 86'400 * second},
                                                                            {" h hour ", 3600 * second},
                                                                            {" m min minute ", 60 * second},
                                                                            {" s sec second ", second},
                                                                            {" ms milli millisecond ", 1'000'000},
                                                                            {" us µs micro microsecond ", 1000},
                                                                            {" ns nano nanosecond ", 1}}};
  if (unit.empty()) unit = "ms";
  if (unit.size() > 3 && unit.ends_with('s')) unit.pop_back();
  for (const auto& [names, size] : units) {
    if (unit.find(' ') == std::string::npos && names.find(' ' + unit + ' ') != std::string_view::npos) return size;
  }
  return 0;
}

/// Of `name="value"` in a JAAS entry.
std::optional<std::string> login_part(std::string_view entry, std::string_view name) {
  for (std::size_t equals = entry.find('='); equals != std::string_view::npos; equals = entry.find('=')) {
    const bool is_wanted = without_outer_spaces(entry.substr(0, equals)).ends_with(name);
    entry = without_outer_spaces(entry.substr(equals + 1));
    const char quote = take(entry, '"') ? '"' : take(entry, '\'') ? '\'' : '\0';
    std::string value;
    for (; !entry.empty() && (quote != 0 ? entry[0] != quote : entry[0] != ' ' && entry[0] != ';');
         entry.remove_prefix(1)) {
      if (entry[0] == '\\' && entry.size() > 1) entry.remove_prefix(1);
      value += entry[0];
    }
    if (is_wanted) return value;
  }
  return std::nullopt;
}

/// What only tunes Java's client or Flink's commits, and librdkafka does not know or weir sets itself.
bool is_java_tuning(std::string_view property) {
  constexpr std::array<std::string_view, 16> names{
      "auto.commit.interval.ms", "buffer.memory",      "client.id.prefix",   "commit.offsets.on.checkpoint",
      "default.api.timeout.ms",  "enable.auto.commit", "fetch.max.wait.ms",  "key.deserializer",
      "key.serializer",          "max.block.ms",       "max.poll.records",   "partition.discovery.interval.ms",
      "receive.buffer.bytes",    "send.buffer.bytes",  "value.deserializer", "value.serializer"};
  return std::ranges::find(names, property) != names.end();
}

}  // namespace

TableOptions::TableOptions(const JobText& job, const TableSyntax& table)
    : job_(job), table_(table), is_used_(table.options.size()) {}

std::string TableOptions::connector() {
  const Option* option = find("connector");
  return option == nullptr ? "push" : in_lower_case(option->value.text);
}

const Option* TableOptions::find(std::string_view key) {
  if (std::ranges::find(known_, key) == known_.end()) known_.emplace_back(key);
  const Option* found = nullptr;
  for (std::size_t i = 0; i < is_used_.size(); ++i) {
    if (table_.options[i].key.text != key) continue;
    is_used_[i] = true;
    found = &table_.options[i];
  }
  return found;
}

const Option& TableOptions::require(std::string_view key, std::string_view example) {
  if (const Option* option = find(key)) return *option;
  const std::array wanted{std::string(key)};
  for (std::size_t i = 0; i < is_used_.size(); ++i) {
    const Name& other = table_.options[i].key;
    if (is_used_[i] || closest(other.text, wanted) == nullptr) continue;
    job_.refuse(other.written, fmt::format("the option '{}' is missing. Is this meant for it?", key));
  }
  job_.refuse(table_.name.written,
              fmt::format("the option '{0}' is missing. Add it, as in '{0}' = '{1}'.", key, example));
}

std::vector<const Option*> TableOptions::under(std::string_view prefix) {
  std::vector<const Option*> found;
  for (std::size_t i = 0; i < is_used_.size(); ++i) {
    if (!table_.options[i].key.text.starts_with(prefix)) continue;
    is_used_[i] = true;
    found.push_back(&table_.options[i]);
  }
  return found;
}

std::string TableOptions::text(std::string_view key) {
  const Option* option = find(key);
  return option == nullptr ? "" : option->value.text;
}

bool TableOptions::flag(std::string_view key, bool otherwise) {
  const Option* option = find(key);
  return option == nullptr ? otherwise : option_flag(job_, *option);
}

std::optional<std::size_t> TableOptions::choice(std::string_view key, const std::vector<std::string>& words) {
  const Option* option = find(key);
  if (option == nullptr) return std::nullopt;
  const std::string& value = option->value.text;
  const auto found =
      std::ranges::find_if(words, [&](const std::string& word) { return equal_in_any_case(word, value); });
  if (found != words.end()) return found - words.begin();
  refuse_option_value(job_, *option, fmt::format("weir does not have {}. {}", in_quotes(value), suggest(value, words)));
}

std::optional<char> TableOptions::character(std::string_view key) {
  const Option* option = find(key);
  if (option == nullptr) return std::nullopt;
  const std::string& value = option->value.text;
  if (value.size() == 1) return value[0];
  if (value == "\\t") return '\t';
  if (value == "\\\\") return '\\';
  const bool is_hex = value.size() == 6 && value.starts_with("\\u");
  if (unsigned code = 0; value.starts_with('\\')) {
    const char* const end = value.data() + value.size();
    const auto read = std::from_chars(value.data() + (is_hex ? 2 : 1), end, code, is_hex ? 16 : 8);
    if (read.ptr == end && code > 0 && code < 128) return static_cast<char>(code);
  }
  refuse_option_value(
      job_, *option,
      fmt::format(R"({} is not one ASCII character. Write one, as in ';', '\t' or '\u0001'.)", in_quotes(value)));
}

void TableOptions::pass_over(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) key.ends_with('.') ? void(under(key)) : void(find(key));
}

void TableOptions::refuse_if_set(std::string_view key, std::string_view message) {
  if (std::ranges::any_of(table_.options, [&](const Option& option) { return option.key.text == key; }))
    refuse(key, message);
}

void TableOptions::refuse(std::string_view key, std::string_view message) const {
  std::string_view written = table_.name.written;
  for (const Option& option : table_.options) {
    if (option.key.text == key) written = option.key.written;
  }
  job_.refuse(written, fmt::format("'{}': {}", key, message));
}

void TableOptions::refuse_unknown() const {
  for (std::size_t i = 0; i < is_used_.size(); ++i) {
    const Name& key = table_.options[i].key;
    if (is_used_[i] || key.text.starts_with("weir.")) continue;
    // People leave out the format's name.
    const auto longer =
        std::ranges::find_if(known_, [&](const std::string& known) { return known.ends_with('.' + key.text); });
    job_.refuse(key.written, fmt::format("unknown option {}. {}", in_quotes(key.text),
                                         longer != known_.end() ? fmt::format("Did you mean {}?", in_quotes(*longer))
                                                                : suggest(key.text, known_)));
  }
}

bool option_flag(const JobText& job, const Option& option) {
  const bool is_true = equal_in_any_case(option.value.text, "true");
  if (!is_true && !equal_in_any_case(option.value.text, "false"))
    refuse_option_value(job, option, "use 'true' or 'false'.");
  return is_true;
}

std::int64_t option_integer(const JobText& job, const Option& option) {
  const std::string_view text = without_outer_spaces(option.value.text);
  std::int64_t number = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), number);
  if (read.ec != std::errc() || read.ptr != text.data() + text.size())
    refuse_option_value(job, option, "this must be a whole number.");
  return number;
}

Duration option_duration(const JobText& job, const Option& option) {
  std::string_view text = without_outer_spaces(option.value.text);
  const std::string_view digits = take_digits(text);
  const std::int64_t unit = nanoseconds_in(in_lower_case(without_outer_spaces(text)));
  if (digits.empty() || unit == 0) {
    refuse_option_value(job, option,
                        "this is not a duration. Write a whole number and ms, s, min, h or d, as in '10 s'.");
  }
  std::int64_t number = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc() ||
      __builtin_mul_overflow(number, unit, &number)) {
    refuse_option_value(job, option, "this is past the limit of 292 years. Use a shorter duration.");
  }
  return Duration(number);
}

std::string option_path(const JobText& job, const Option& option) {
  std::string_view path = option.value.text;
  if (take(path, "file://") || (path.starts_with("file:/") && take(path, "file:"))) return std::string(path);
  if (const std::string scheme = scheme_of(path); !scheme.empty() && path.substr(scheme.size()).starts_with("://")) {
    refuse_option_value(job, option,
                        fmt::format("weir has local files only, and no {}. Mount or copy the folder.", scheme));
  }
  return std::string(path);
}

void SpecKeys::set_duration(std::string key, Duration duration, std::string_view written) {
  set(std::move(key), format_duration(duration), written);
}

void add_topic_keys(TableOptions& options, SpecKeys& keys) {
  constexpr std::string_view one_topic = "a table has one topic. Declare a table for each, and use UNION ALL.";
  options.refuse_if_set("topic-pattern", one_topic);
  const Option& topic = options.require("topic", "orders");
  if (topic.value.text.find(';') != std::string::npos) options.refuse("topic", one_topic);
  keys.set("kafka.topic", topic);
  keys.set("kafka.brokers", options.require("properties.bootstrap.servers", "localhost:9092"));
  constexpr std::string_view prefix = "properties.";
  for (const Option* option : options.under(prefix)) {
    const std::string name = option->key.text.substr(prefix.size());
    if (name == "bootstrap.servers" || name == "group.id" || is_java_tuning(name)) continue;
    if (name == "auto.offset.reset" && option->value.text == "none") continue;
    if (name != "sasl.jaas.config") {
      keys.set("kafka.options." + (name == "max.request.size" ? "message.max.bytes" : name), *option);
      continue;
    }
    for (const std::string part : {"username", "password"}) {
      const std::optional<std::string> value = login_part(option->value.text, part);
      if (!value) {
        options.refuse(option->key.text,
                       "weir reads only a username and a password from this. For another login, use librdkafka's "
                       "properties.");
      }
      keys.set("kafka.options.sasl." + part, *value, option->key.written);
    }
  }
}

}  // namespace weir
