#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

/// A path such as `lax $.items[0].name`.
struct JsonPath {
  struct Step {
    enum class Kind : std::uint8_t { member, item, all };

    Kind kind = Kind::all;
    std::string name{};
    /// A negative one counts from the end.
    std::int64_t index = 0;
  };

  bool is_lax = false;
  std::vector<Step> steps{};

  /// Empty for any other text.
  [[nodiscard]] static std::optional<JsonPath> parse(std::string_view text);
  [[nodiscard]] bool has_wildcard() const noexcept;
};

/// One JSON text at a time, taken apart. It keeps its memory for the next.
class JsonTree {
 public:
  enum class Kind : std::uint8_t { null, string, other_scalar, array, object };
  struct Item {
    Kind kind = Kind::null;
    /// In an object.
    std::string_view name{};
    /// Of a scalar. A string has no quotes or escapes.
    std::string_view text{};
    /// What it holds follows it, up to here.
    std::size_t end = 0;
  };

  JsonTree();
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;
  ~JsonTree();

  /// Returns whether it is JSON. The whole is then item 0.
  [[nodiscard]] bool parse(std::string_view text);
  [[nodiscard]] const Item& operator[](std::size_t item) const noexcept { return items_[item]; }
  /// The items that the path leads to. Good until the next call.
  [[nodiscard]] const std::vector<std::size_t>& find(const JsonPath& path);
  /// As Flink writes it: with no spaces, and an object's members in the order of their names.
  void write(std::string& result, std::size_t item) const;

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
  std::vector<Item> items_;
  std::vector<std::size_t> found_;
  std::vector<std::size_t> next_found_;
};

/// In quotes. With `is_ascii`, all other characters and `/` are escaped too.
void append_json_quoted(std::string& result, std::string_view text, bool is_ascii = false);

}  // namespace weir
