#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/json_outline.hpp"
#include "formats/json_token.hpp"
#include "formats/lines.hpp"
#include "plan/plan.hpp"

// The lines of a file mostly differ in their scalars alone. So simdjson checks and maps each outline (a line without
// its scalars) once, and a later line is good JSON if it has that outline and good scalars.

namespace weir {

struct JsonShape {
  /// Up to eight bytes of an outline, and whether a scalar follows them.
  struct Step {
    std::uint64_t bytes = 0;
    std::uint64_t mask = 0;
    std::uint32_t size = 0;
    bool ends_in_scalar = false;
  };

  /// Empty for an outline too long to be worth it.
  std::vector<Step> steps;
  JsonPlaces places;
};

/// Splits lines into a shape and its scalars. Owned by one decoder.
class JsonShapes {
 public:
  explicit JsonShapes(const InputPlan& input) : outlines_(input) {}

  struct Line {
    /// Null for a blank or bad line.
    const JsonShape* shape = nullptr;
    /// At its line end.
    const char* end = nullptr;
  };

  /// Reads the first of some padded lines. The shape, `tokens` and `fault` hold until the next call.
  [[nodiscard, gnu::always_inline]] Line read(std::string_view lines) {
    if (recent_[0] != nullptr) {
      if (const char* end = match(*recent_[0], lines.data())) return {recent_[0], end};
    }
    return read_other(lines);
  }
  [[nodiscard]] const JsonToken* tokens() const noexcept { return tokens_.data(); }
  /// Why the line has no shape. Empty if it is blank or too long.
  [[nodiscard]] const std::string& fault() const noexcept { return fault_; }
  [[nodiscard]] JsonOutlines& outlines() noexcept { return outlines_; }

 private:
  /// No step holds a line end, so this cannot leave the line.
  [[nodiscard, gnu::always_inline]] const char* match(const JsonShape& shape, const char* at) noexcept {
    JsonToken* token = tokens_.data();
    for (const JsonShape::Step& step : shape.steps) {
      if ((load<std::uint64_t>(at) & step.mask) != step.bytes) return nullptr;
      at += step.size;
      if (step.ends_in_scalar && (at = scan_json_scalar(at, *token++)) == nullptr) return nullptr;
    }
    return is_line_end(*at) ? at : nullptr;
  }

  [[nodiscard]] Line read_other(std::string_view lines);
  [[nodiscard]] bool trace_outline(std::string_view line);
  [[nodiscard]] const JsonShape* find_shape();

  JsonOutlines outlines_;
  std::unordered_map<std::string, JsonShape> shapes_;
  std::size_t outline_bytes_ = 0;
  /// The latest first.
  std::array<const JsonShape*, 4> recent_{};
  /// Never shrinks, so it has room for every known shape.
  std::vector<JsonToken> tokens_;
  std::string outline_;
  std::string fault_;
};

}  // namespace weir
