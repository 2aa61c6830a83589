#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weir/spec.hpp>
#include <weir/value.hpp>

#include "types/parse_number.hpp"
#include "types/parse_time.hpp"
#include "types/parsed.hpp"

namespace weir {

/// A value in its plain spelling, such as a table's default. A timestamp is ISO 8601, or a number in the type's unit.
/// A string points into `text`. Empty if the text is no such value. `wide` is as for `ValueParser::parse`.
[[nodiscard]] std::optional<Value> parse_value(std::string_view text, FieldType type, Int128* wide = nullptr);

/// How a column of a SQL table is read: decimals are rounded, and only `true` is true.
struct SqlSpelling {
  std::string type_name;
  bool is_date = false;
  /// No other time is in the input's zone.
  bool is_instant = false;
  /// Only Flink's own spellings are read, since a bad value becomes null and the answer depends on which are.
  bool is_strict = false;
  bool has_iso_times = false;
  bool is_csv = false;
};

/// Reads values as one input spells them. Any thread may use it.
class ValueParser {
 public:
  ValueParser() = default;
  /// Throws `Error` for a wrong `time_format`, `time_zone` or pair of marks. The message names no place.
  explicit ValueParser(const FileSpec& file);
  /// For a SQL table, with one spelling for each field.
  ValueParser(const FileSpec& file, std::span<const SqlSpelling> columns);

  /// The parser for one of the input's fields.
  [[nodiscard]] const ValueParser& of(std::size_t field) const noexcept {
    return columns_.empty() ? *this : columns_[field];
  }
  [[nodiscard]] bool is_sql() const noexcept { return sql_.has_value(); }

  /// Where the input's keys name no mark, accepts decimal commas beside points. `1,234` is then ambiguous.
  /// `expected` only says which mark to read faster.
  void allow_decimal_commas(bool expected) noexcept;
  /// The same parser for the numbers of a format such as JSON, to which the input's marks do not apply.
  [[nodiscard]] ValueParser for_literals() const;

  /// Sets `value` unless there is a flaw. A string points into `text`. Other types may have spaces around them.
  /// `unit` is the field's own, from `InputPlan::own_unit`. A wide decimal points to `*wide`, and without that room is
  /// out of range.
  [[nodiscard]] Flaw parse(std::string_view text, FieldType type, Value& value, std::optional<TimeUnit> unit = {},
                           Int128* wide = nullptr) const;
  /// `parse` for a timestamp with no spaces around it.
  [[nodiscard]] Parsed parse_time(std::string_view text, TimeUnit resolution, std::optional<TimeUnit> unit = {}) const;
  [[nodiscard]] Parsed parse_flag(std::string_view text) const noexcept;
  /// Such as `"twelve" is not a decimal(2)`, with the key that would settle the matter.
  [[nodiscard]] std::string explain(Flaw flaw, std::string_view text, FieldType type) const;

  /// Whether the text is one of the input's further spellings of null.
  [[nodiscard]] bool spells_null(std::string_view text) const noexcept;
  [[nodiscard]] const std::vector<std::string>& null_spellings() const noexcept { return nulls_; }
  [[nodiscard]] NumberStyle number_style() const noexcept { return style_; }
  /// The same with one decimal mark only: the likelier, where the input's keys leave that open.
  [[nodiscard]] NumberStyle likely_style() const noexcept;
  /// The power of ten by which an epoch number becomes a timestamp. Empty where it takes more than that.
  [[nodiscard]] std::optional<unsigned> epoch_places(FieldType type, std::optional<TimeUnit> unit = {}) const noexcept;

 private:
  [[nodiscard]] std::string advice_on_malformed(std::string_view text, FieldType type) const;
  [[nodiscard]] std::string explain_by_keys(Flaw flaw, std::string_view text, FieldType type) const;
  [[nodiscard]] Parsed parse_whole(std::string_view text) const noexcept;
  /// Whether a SQL table's column may have a time that is spelled so.
  [[nodiscard]] bool admits_time(std::string_view text) const noexcept;

  NumberStyle style_;
  bool marks_are_set_ = false;
  bool expects_commas_ = false;
  std::vector<std::string> nulls_;
  std::optional<TimeUnit> epoch_unit_;
  std::string time_format_;
  std::optional<TimePattern> pattern_;
  TimeZone zone_;
  std::optional<SqlSpelling> sql_;
  bool reads_any_time_ = true;
  std::vector<ValueParser> columns_;
};

}  // namespace weir
