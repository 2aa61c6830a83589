#pragma once

#include <toml++/toml.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weir/spec.hpp>

#include "plan/place.hpp"

namespace weir {

/// One value of a pipeline file. Each reading refuses a value of another kind, and says what is wanted.
class Setting {
 public:
  Setting(const toml::node& node, Place place) : node_(node), place_(std::move(place)) {}

  [[nodiscard]] const toml::node& node() const noexcept { return node_; }
  [[nodiscard]] const Place& place() const noexcept { return place_; }

  [[nodiscard]] std::string text() const;
  /// A list of texts, or one on its own.
  [[nodiscard]] std::vector<std::string> texts() const;
  /// A text, number, bool or time, as a CSV cell would spell it.
  [[nodiscard]] std::string spelling() const;
  [[nodiscard]] char character() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] std::size_t size_bytes() const;
  [[nodiscard]] Duration duration() const;
  [[nodiscard]] Extent extent() const;
  /// Which of the words it is.
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& words) const;
  /// The folder that a path in this value starts from: the pipeline file's, or for an override none.
  [[nodiscard]] std::string folder() const;
  /// A table of single values, as `spelling` gives them. TOML reads `a.b = 1` as a table within it: that is "a.b".
  [[nodiscard]] std::map<std::string, std::string> spellings(std::string_view example) const;

 private:
  const toml::node& node_;
  Place place_;
};

/// A key that a table of the file may have, and what to do with its value.
struct SectionKey {
  std::string_view name;
  std::function<void(const Setting&)> read;
  /// For a key that must be there: an example of its value.
  std::string_view required = {};
};

using SectionKeys = std::vector<SectionKey>;

/// Stores one reading of a key's value.
template <typename Target, typename Result>
auto into(Target& target, Result (Setting::*reading)() const) {
  return [&target, reading](const Setting& setting) { target = (setting.*reading)(); };
}

template <typename Target, typename Result>
auto into(Target& target, Result (*reading)(const Setting&)) {
  return [&target, reading](const Setting& setting) { target = reading(setting); };
}

/// Reads each key of a table. Refuses any other, and a required one that is missing.
void read_section(const Setting& section, const SectionKeys& keys);

/// What an entry of a [[list]] goes by: its `name`, or a join's `with`.
[[nodiscard]] std::string entry_name(const toml::node& entry);

/// Throws `toml::parse_error`, or `Error` past a limit.
[[nodiscard]] toml::table parse_toml(std::string_view text, std::string_view path);

/// A key and its value that are given apart from any pipeline file, as by `--set`.
struct Assignment {
  std::string key;
  /// TOML, or else text.
  std::string value;
  /// For messages.
  std::string place;
  /// What its paths are relative to. Empty: the working directory.
  std::string_view file{};
};

/// Of an override's `key=value`. Throws `Error`.
[[nodiscard]] Assignment assignment_of(std::string_view text);
/// Notes its place in the spec, and returns its key as `PipelineSpec::places` has it.
std::string apply_assignment(toml::table& root, const Assignment& assignment, PipelineSpec& spec);
/// Fills in the spec from the tree of a pipeline file.
void read_spec(const toml::table& root, PipelineSpec& spec);
/// Whether a line of the file, or an override, looks like one that a password could be in.
[[nodiscard]] bool may_hold_secret(std::string_view text);

// The keys that name outside systems.
[[nodiscard]] KafkaSpec kafka_of(const Setting& section);
[[nodiscard]] LookupSpec lookup_of(const Setting& section);
[[nodiscard]] CacheSpec cache_of(const Setting& section);
[[nodiscard]] DatabaseSpec database_of(const Setting& section);

}  // namespace weir
