#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/json/json_outline.hpp"
#include "io/json/json_token.hpp"
#include "io/text/lines.hpp"
#include "plan/plan.hpp"

// The lines of a file mostly differ in their scalars alone. So simdjson checks and maps each outline (a line without
// its scalars) once, and a later line is good JSON if it has that outline and good scalars.

namespace weir {

/// Splits lines into their scalars and the places of the fields among them. Owned by one decoder.
class JsonShapes {
 public:
  explicit JsonShapes(const InputPlan& input) : outlines_(input) {}

  struct Line {
    /// Null for a blank or bad line.
    const JsonPlaces* places = nullptr;
    /// At its line end.
    const char* end = nullptr;
  };

  /// How far one of many lines has been read.
  struct Cursor {
    std::uint32_t line = 0;
    std::uint32_t offset = 0;
  };
  /// Lines of one outline.
  struct Group {
    /// Null if they are left to `read`.
    const JsonPlaces* places = nullptr;
    std::span<Cursor> lines;
  };
  static constexpr std::size_t most_lines = 256;

  /// Reads the lines at these offsets in padded text side by side, a member at a time, so that no line waits for the
  /// one before. The groups and `tokens_of` hold until the next call, and their places until `read` meets a new
  /// outline.
  [[nodiscard]] std::span<const Group> read_many(const char* text, std::span<const std::uint32_t> starts);
  /// One scalar of each line.
  [[nodiscard]] const JsonToken* tokens_of(std::size_t scalar) const noexcept {
    return &many_tokens_[scalar * most_lines];
  }

  /// Reads the first of some padded lines. The places, `tokens` and `fault` hold until the next call.
  [[nodiscard]] Line read(std::string_view lines) {
    const char* at = lines.data();
    JsonToken* token = tokens_.data();
    for (const Step* step = first_step_; step != nullptr;) {
      const char* const end = follow(step->part, step->then, at, token);
      if (end != nullptr && step->then == Then::line_end) return {step->places.get(), end};
      if (end != nullptr && step->then == Then::scalar) ++token;
      if (end == nullptr) [[unlikely]] {
        step = step->alternative;
      } else {
        at = end;
        step = step->next;
      }
    }
    return read_unknown(lines);
  }
  [[nodiscard]] const JsonToken* tokens() const noexcept { return tokens_.data(); }
  /// Why the line has no places. Empty if it is blank or too long.
  [[nodiscard]] const std::string& fault() const noexcept { return fault_; }
  [[nodiscard]] JsonOutlines& outlines() noexcept { return outlines_; }
  /// Grows with each line whose outline was not known.
  [[nodiscard]] std::uint64_t outlines_mapped() const noexcept { return outlines_mapped_; }
  void set_spellings(std::span<const JsonSpelling> spellings);

 private:
  enum class Then : std::uint8_t { step, scalar, line_end };

  /// Up to 16 bytes of an outline, with zeros behind them.
  struct Part {
    Bytes16 bytes{};
    std::uint32_t size = 0;
  };
  /// The known outlines form a tree of these.
  struct Step {
    Part part;
    Then then = Then::step;
    Step* next = nullptr;
    /// To try if this one does not match. Longer steps come first, so that a name is not taken for a scalar.
    Step* alternative = nullptr;
    /// On an outline's last step.
    std::unique_ptr<JsonPlaces> places;
  };

  /// Lines that have come as far as a step.
  struct Branch {
    const Step* step = nullptr;
    std::size_t scalars = 0;
    std::span<Cursor> lines;
  };

  /// Returns the end of the step, or null if the line goes on otherwise. No part holds a line end, so this cannot leave
  /// the line.
  [[nodiscard, gnu::always_inline]] static const char* follow(const Part& part, Then then, const char* at,
                                                              JsonToken* token) noexcept {
    if (first_true(load<Bytes16>(at) != part.bytes) < part.size) return nullptr;
    at += part.size;
    if (then == Then::scalar) return scan_json_scalar(at, *token);
    return then == Then::step || is_line_end(*at) ? at : nullptr;
  }
  /// Moves the lines that take the step past it and to the front, and returns their count.
  template <Then then>
  [[nodiscard]] static std::size_t follow_many(Part part, const char* text, std::span<Cursor> lines,
                                               JsonToken* tokens) noexcept;
  [[nodiscard]] Line read_unknown(std::string_view lines);
  void forget_outlines() noexcept;
  [[nodiscard]] bool trace_outline(std::string_view line);
  [[nodiscard]] const JsonPlaces* remember_outline(JsonPlaces places);

  JsonOutlines outlines_;
  std::deque<Step> steps_;
  Step* first_step_ = nullptr;
  std::size_t known_outlines_ = 0;
  std::uint64_t outlines_mapped_ = 0;
  /// Of the last outline that was too long to remember.
  JsonPlaces passing_places_;
  /// Never shrinks, so it has room for every known outline.
  std::vector<JsonToken> tokens_;
  std::array<Cursor, most_lines> cursors_;
  std::vector<Branch> branches_;
  std::vector<Group> groups_;
  std::vector<JsonToken> many_tokens_;
  std::string outline_;
  std::string fault_;
};

}  // namespace weir
