#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json_token.hpp"
#include "plan/plan.hpp"

namespace weir {

/// Stands for a scalar in a line's outline. No line holds one.
inline constexpr char scalar_mark = '\n';

/// Where a member's value is in a line.
struct JsonPlace {
  enum class Kind : std::uint8_t { missing, scalar, container };

  Kind kind = Kind::missing;
  /// Among the line's scalars, or among its objects and arrays in the order in which they open.
  std::uint32_t index = 0;
};

struct JsonPlaces {
  /// By field.
  std::vector<JsonPlace> fields;
  /// It is a line of a `[late]` file.
  bool is_envelope = false;
  /// The envelope's own.
  JsonPlace epoch_unit;
};

/// All that is asked of simdjson. Owned by one decoder.
class JsonOutlines {
 public:
  explicit JsonOutlines(const InputPlan& input);
  JsonOutlines(const JsonOutlines&) = delete;
  JsonOutlines& operator=(const JsonOutlines&) = delete;
  ~JsonOutlines();

  /// Checks the outline of an object, and finds the fields in it. Sets `fault` if it returns false.
  [[nodiscard]] bool map(std::string_view outline, JsonPlaces& places, std::string& fault);
  /// The dotted names of the members of the outline that was mapped last, until the next call of any kind.
  [[nodiscard]] std::vector<std::string> member_names() const;
  /// Empty if the string is not Unicode. The text holds until the next call.
  [[nodiscard]] std::optional<std::string_view> unescape(const JsonToken& token);

 private:
  class Walk;
  std::unique_ptr<Walk> walk_;
};

/// The text of a good line's object or array with this index.
[[nodiscard]] std::string_view container_text(std::string_view line, std::uint32_t index) noexcept;

}  // namespace weir
