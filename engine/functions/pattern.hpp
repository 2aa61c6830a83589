#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace weir {

/// A compiled pattern for text. A match takes linear time. Threads that share one slow each other down.
class Pattern {
 public:
  enum class Form : std::uint8_t {
    /// In Java's spelling.
    regex,
    like,
    similar,
  };

  /// `escape` is one character, or empty.
  Pattern(Form form, std::string_view text, std::string_view escape);
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern();

  /// Why it cannot be used, with the way out. Empty if it can.
  [[nodiscard]] const std::string& fault() const noexcept { return fault_; }
  /// Java would not take it either.
  [[nodiscard]] bool is_malformed() const noexcept { return is_malformed_; }

  /// For LIKE and SIMILAR TO.
  [[nodiscard]] bool matches_whole(std::string_view text) const;

  // For a regular expression.
  [[nodiscard]] bool is_found_in(std::string_view text) const;
  /// That group of the first match from this byte on. Empty if there is no match, or the group took no part in it.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view text, std::size_t from, std::int64_t group) const;

 private:
  void compile(const std::string& regex);
  void note_needle(std::string_view regex);
  /// No match starts before it. It is npos if there can be none.
  [[nodiscard]] std::size_t first_start(std::string_view text, std::size_t from) const noexcept;

  std::string fault_;
  bool is_malformed_ = false;
  /// Of a LIKE that has no `_`, and then no regex: the texts around each `%`.
  std::vector<std::string> pieces_;
  std::unique_ptr<re2::RE2> regex_;
  /// Every match holds this text, at most `needle_lead_` bytes from its start.
  std::string needle_;
  std::size_t needle_lead_ = 0;
};

}  // namespace weir
