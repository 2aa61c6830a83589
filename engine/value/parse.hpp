#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <weir/spec.hpp>
#include <weir/value.hpp>

#include "value/parse_number.hpp"
#include "value/parse_time.hpp"
#include "value/parsed.hpp"

namespace weir {

/// A value in its plain spelling, such as a table's default. A timestamp is ISO 8601, or a number in the type's unit.
/// A string points into `text`. Empty if the text is no such value.
[[nodiscard]] std::optional<Value> parse_value(std::string_view text, FieldType type);

/// Reads values as one input spells them. Any thread may use it.
class ValueParser {
 public:
  ValueParser() = default;
  /// Throws `Error` for a wrong `time_format`, `time_zone` or pair of marks. The message names no place.
  explicit ValueParser(const FileSpec& file);

  /// Where the input's keys name no mark, accepts decimal commas beside points. `1,234` is then ambiguous, and so is
  /// `1.234` once decimal commas have been seen.
  void allow_decimal_commas(bool seen) noexcept;
  /// The same parser for the numbers of a format such as JSON, to which the input's marks do not apply.
  [[nodiscard]] ValueParser for_literals() const;

  /// Sets `value` unless there is a flaw. A string points into `text`. Other types may have spaces around them.
  [[nodiscard]] Flaw parse(std::string_view text, FieldType type, Value& value) const;
  /// `parse` for a timestamp with no spaces around it.
  [[nodiscard]] Parsed parse_time(std::string_view text, TimeUnit resolution) const;
  /// Such as `"twelve" is not a decimal(2)`, with the key that would settle the matter.
  [[nodiscard]] std::string explain(Flaw flaw, std::string_view text, FieldType type) const;

  /// Whether the text is one of the input's further spellings of null.
  [[nodiscard]] bool spells_null(std::string_view text) const noexcept;
  [[nodiscard]] const std::vector<std::string>& null_spellings() const noexcept { return nulls_; }
  [[nodiscard]] NumberStyle number_style() const noexcept { return style_; }
  /// The power of ten by which an epoch number becomes a timestamp. Empty where it takes more than that.
  [[nodiscard]] std::optional<unsigned> epoch_places(FieldType type) const noexcept;

 private:
  [[nodiscard]] std::string advice_on_malformed(std::string_view text, FieldType type) const;

  NumberStyle style_;
  bool marks_are_set_ = false;
  std::vector<std::string> nulls_;
  std::optional<TimeUnit> epoch_unit_;
  std::string time_format_;
  std::optional<TimePattern> pattern_;
  TimeZone zone_;
};

}  // namespace weir
