#pragma once

#include <toml++/toml.h>

#include <cstddef>
#include <cstdint>
#include <functional>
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

 private:
  const toml::node& node_;
  Place place_;
};

/// A key that a table of the file may have, and what to do with its value.
struct SectionKey {
  std::string_view name;
  /// Empty for a key that this version cannot act on.
  std::function<void(const Setting&)> read;
  /// For a key that must be there: an example of its value.
  std::string_view required = {};
};

/// Reads each key of a table. Refuses any other, and a required one that is missing.
void read_section(const Setting& section, const std::vector<SectionKey>& keys);

/// What an entry of a [[list]] goes by: its `name`, or a join's `with`.
[[nodiscard]] std::string entry_name(const toml::node& entry);

/// Applies one `key=value`, and returns its key as `PipelineSpec::places` has it.
std::string apply_override(toml::table& root, std::string_view assignment);

}  // namespace weir
