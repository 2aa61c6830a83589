#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/json/json_token.hpp"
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
  bool is_object = false;
};

/// What a change event has besides the row after the change.
struct EventPlaces {
  /// By field: in the row before the change.
  std::vector<JsonPlace> before;
  /// By field: it is part of a row, and not of the event around it.
  std::vector<bool> is_column;
  bool has_before = false;
  bool has_after = false;
  JsonPlace op;
  /// Of Kafka Connect's envelope.
  JsonPlace schema;
  JsonPlace payload;
  JsonPlace connector;
  JsonPlace table;
  /// When the database made the change, and when Debezium saw it.
  JsonPlace changed_ms;
  JsonPlace seen_ms;
};

/// Another name under which a field is read, in a row that lacks its own.
struct JsonSpelling {
  std::string name;
  std::size_t field = 0;

  friend bool operator==(const JsonSpelling&, const JsonSpelling&) = default;
};

struct JsonPlaces {
  /// By field.
  std::vector<JsonPlace> fields;
  /// It is a line of a `[late]` file.
  bool is_envelope = false;
  /// The envelope's own.
  JsonPlace epoch_unit;
  /// Set if the input holds change events.
  std::unique_ptr<EventPlaces> event;
};

/// Finds fields in outlines, with simdjson. Owned by one decoder.
class JsonOutlines {
 public:
  explicit JsonOutlines(const InputPlan& input);
  JsonOutlines(const JsonOutlines&) = delete;
  JsonOutlines& operator=(const JsonOutlines&) = delete;
  ~JsonOutlines();

  /// Checks the outline of an object, and finds the fields in it. Sets `fault` if it returns false.
  [[nodiscard]] bool map(std::string_view outline, JsonPlaces& places, std::string& fault);
  void set_spellings(std::span<const JsonSpelling> spellings);
  /// Right after `map`: the dotted names of the row's members, without any envelope. An array's items are named `[]`.
  void list_members(const std::function<void(std::string_view)>& visit);
  /// Empty if the string is not Unicode. The text holds until the next call.
  [[nodiscard]] std::optional<std::string_view> unescape(const JsonToken& token);

 private:
  class Walk;
  std::unique_ptr<Walk> walk_;
};

/// The text of a good line's object or array with this index.
[[nodiscard]] std::string_view container_text(std::string_view line, std::uint32_t index) noexcept;

}  // namespace weir
