#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wording.hpp"

namespace weir::cli {

/// Builds a JSON object member by member. Names and texts are escaped.
class JsonObject {
 public:
  template <typename Member>
  JsonObject& add(std::string_view name, const Member& value) {
    members_.push_back(json_string(name) + ": " + text_of(value));
    return *this;
  }

  /// In one line.
  [[nodiscard]] std::string text() const { return fmt::format("{{{}}}", fmt::join(members_, ", ")); }
  /// A line for each member.
  [[nodiscard]] std::string document() const { return fmt::format("{{\n  {}\n}}\n", fmt::join(members_, ",\n  ")); }

 private:
  static std::string text_of(std::string_view text) { return json_string(text); }
  static std::string text_of(const JsonObject& object) { return object.text(); }
  static std::string text_of(std::integral auto number) { return fmt::format("{}", number); }
  static std::string text_of(double number) {
    // Further digits would be the noise of converting units.
    return std::isfinite(number) ? fmt::format("{:.15g}", std::round(number * 1e6) / 1e6) : "null";
  }
  template <typename Member>
  static std::string text_of(const std::optional<Member>& value) {
    return value ? text_of(*value) : "null";
  }
  template <typename Member>
  static std::string text_of(const std::vector<Member>& values) {
    std::vector<std::string> texts;
    for (const Member& value : values) texts.push_back(text_of(value));
    return fmt::format("[{}]", fmt::join(texts, ", "));
  }

  std::vector<std::string> members_;
};

}  // namespace weir::cli
