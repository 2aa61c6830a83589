#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <weir/spec.hpp>

namespace weir {

/// A part of a pipeline that a message can point at, such as one entry of an output's `select`.
class Place {
 public:
  /// The whole pipeline. `spec` outlives the place and all that are made from it.
  explicit Place(const PipelineSpec& spec) noexcept : spec_(&spec) {}

  /// One key of this part.
  [[nodiscard]] Place at(std::string_view key) const;
  /// One entry of this list. Messages call it by `name`, if it has one.
  [[nodiscard]] Place entry(std::size_t index, std::string_view name = {}) const;

  /// As in `PipelineSpec::places`.
  [[nodiscard]] const std::string& key() const noexcept { return key_; }
  /// The file, the line and the name of the part, as far as they are known.
  [[nodiscard]] std::string where() const;
  /// The message behind `where()`.
  [[nodiscard]] std::string describe(std::string_view message) const;
  [[noreturn]] void refuse(std::string_view message) const;

 private:
  const PipelineSpec* spec_;
  std::string key_;
  std::string label_;
};

/// Between double quotes, and cut if it is long.
[[nodiscard]] std::string in_quotes(std::string_view text);
/// "a, b or c", cut if it is long.
[[nodiscard]] std::string list_of(std::span<const std::string> words, std::string_view last_link);
/// The known word that this may be a misspelling of, or null.
[[nodiscard]] const std::string* closest(std::string_view word, std::span<const std::string> known);
/// A sentence that offers the closest of the known words, or else all of them.
[[nodiscard]] std::string suggest(std::string_view word, std::span<const std::string> known);

[[nodiscard]] std::string in_lower_case(std::string_view text);
[[nodiscard]] std::string_view without_outer_spaces(std::string_view text) noexcept;

}  // namespace weir
