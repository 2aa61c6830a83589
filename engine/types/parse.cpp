#include "types/parse.hpp"

#include <algorithm>
#include <array>
#include <weir/error.hpp>

#include "types/decimal.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

bool looks_like_null(std::string_view text) noexcept {
  constexpr std::array<std::string_view, 14> usual = {"NA",       "N/A",  "#N/A", "#DIV/0!", "#VALUE!", "inf", "-inf",
                                                      "infinity", "null", "none", "nil",     "nan",     "\\N", "-"};
  return std::ranges::any_of(usual, [&](std::string_view spelling) { return equal_in_any_case(text, spelling); });
}

std::string null_advice(std::string_view text) {
  return "if it means no value, set null = ['" + std::string(text) + "']";
}

/// The keys under which a text would be a number.
std::string mark_advice(std::string_view text) {
  if (could_be_thousands(text, ',') || could_be_thousands(text, '.')) {
    const char mark = text[text.size() - 4];
    return std::string("say what its mark means with decimal_mark = \"") + mark + "\" or thousands_mark = \"" + mark +
           '"';
  }
  for (const char thousands : {'\0', ',', '.', ' ', '\'', '_'}) {
    for (const char decimal : {'.', ','}) {
      if (decimal == thousands || !parse_float(text, {decimal, thousands}).ok()) continue;
      const std::string decimal_key = std::string("decimal_mark = \"") + decimal + '"';
      if (thousands == 0) return "to read it, set " + decimal_key;
      return std::string("to read it, set thousands_mark = \"") + thousands + "\" and " + decimal_key;
    }
  }
  return "";
}

/// Whether it starts like 03/04/2024, and with which mark.
std::optional<char> day_or_month_first(std::string_view text) noexcept {
  const std::size_t size = take_digits(text).size();
  if (size < 1 || size > 2 || text.empty()) return std::nullopt;
  const char mark = text.front();
  const bool matches = (take(text, '/') || take(text, '.') || take(text, '-')) && !take_digits(text).empty();
  return matches && text.starts_with(mark) ? std::optional(mark) : std::nullopt;
}

std::string time_advice(std::string_view text) {
  const std::optional<char> mark = day_or_month_first(text);
  if (!mark) return "weir reads epoch numbers and ISO 8601 such as 2024-03-01T06:00:00Z; other forms need time_format";
  const bool has_half_day = text.ends_with('M') || text.ends_with('m');
  const auto colons = std::ranges::count(text, ':');
  std::string rest{*mark, '%', text.substr(0, text.find(' ')).size() - text.rfind(*mark, 5) > 3 ? 'Y' : 'y'};
  if (colons > 0) rest += has_half_day ? " %I:%M" : " %H:%M";
  if (colons > 1) rest += ":%S";
  if (has_half_day) rest += " %p";
  return std::string("say whether day or month comes first with time_format = \"%d") + *mark + "%m" + rest +
         "\" or \"%m" + *mark + "%d" + rest + '"';
}

}  // namespace

std::optional<Value> parse_value(std::string_view text, FieldType type, Int128* wide) {
  Value value;
  if (ValueParser().parse(text, type, value, {}, wide) != Flaw::none) return std::nullopt;
  return value;
}

ValueParser::ValueParser(const FileSpec& file)
    : style_{.decimal_mark = file.decimal_mark.value_or(file.thousands_mark == '.' ? ',' : '.'),
             .thousands_mark = file.thousands_mark.value_or('\0')},
      marks_are_set_(file.decimal_mark || file.thousands_mark == '.' || file.thousands_mark == ','),
      nulls_(file.null),
      epoch_unit_(file.epoch_unit),
      time_format_(file.time_format),
      zone_(file.time_zone, file.repeated_hour) {
  if (!time_format_.empty()) pattern_.emplace(time_format_);
  if (style_.decimal_mark == style_.thousands_mark) {
    throw Error(ErrorKind::pipeline, "decimal_mark and thousands_mark are the same. Change one of them.");
  }
}

ValueParser::ValueParser(const FileSpec& file, std::span<const SqlSpelling> columns) : ValueParser(file) {
  const ValueParser plain = *this;
  for (const SqlSpelling& spelling : columns) {
    ValueParser& column = columns_.emplace_back(plain);
    column.sql_ = spelling;
    column.style_.rounds = true;
    if (!spelling.is_instant) column.zone_ = {};
    column.reads_any_time_ = !spelling.is_date && (!spelling.is_strict || epoch_unit_ || pattern_);
    // What a number counts must not depend on the job's other columns.
    if (!epoch_unit_ && !pattern_) column.epoch_unit_ = TimeUnit::ms;
  }
}

void ValueParser::allow_decimal_commas(bool expected) noexcept {
  if (sql_ && sql_->is_strict) return;
  for (ValueParser& column : columns_) column.allow_decimal_commas(expected);
  style_.allows_comma = style_.doubts_comma = !marks_are_set_;
  expects_commas_ = expected;
}

NumberStyle ValueParser::likely_style() const noexcept {
  if (!style_.allows_comma) return style_;
  return {.decimal_mark = expects_commas_ ? ',' : '.',
          .thousands_mark = style_.thousands_mark,
          .doubts_comma = expects_commas_};
}

ValueParser ValueParser::for_literals() const {
  ValueParser parser = *this;
  parser.style_ = {.is_literal = true, .rounds = style_.rounds};
  for (ValueParser& column : parser.columns_) column = column.for_literals();
  return parser;
}

bool ValueParser::spells_null(std::string_view text) const noexcept {
  return std::ranges::find(nulls_, text) != nulls_.end();
}

std::optional<unsigned> ValueParser::epoch_places(FieldType type, std::optional<TimeUnit> unit) const noexcept {
  const auto digits = static_cast<unsigned>(unit.value_or(epoch_unit_.value_or(static_cast<TimeUnit>(type.scale))));
  if ((pattern_ && !unit) || !reads_any_time_ || digits > type.scale) return std::nullopt;
  return type.scale - digits;
}

Flaw ValueParser::parse(std::string_view text, FieldType type, Value& value, std::optional<TimeUnit> unit,
                        Int128* wide) const {
  Parsed parsed = Flaw::malformed;
  switch (type.type) {
    case Type::string:
      if (!is_utf8(text)) return Flaw::not_utf8;
      value = text;
      return Flaw::none;
    case Type::integer: parsed = parse_whole(trimmed(text)); break;
    case Type::floating: parsed = parse_float(trimmed(text), style_); break;
    case Type::decimal: {
      Int128 units = 0;
      parsed = parse_decimal(trimmed(text), type.scale, style_, units);
      if (sql_ && parsed.flaw == Flaw::out_of_range) {
        value = {};
        return Flaw::none;
      }
      parsed.bits = static_cast<std::int64_t>(units);
      if (!parsed.ok() || fits_64_bits(units)) break;
      if (wide == nullptr) return Flaw::out_of_range;
      value = exact_value(type, *wide = units);
      return Flaw::none;
    }
    case Type::boolean: parsed = parse_flag(trimmed(text)); break;
    case Type::timestamp: parsed = parse_time(trimmed(text), static_cast<TimeUnit>(type.scale), unit); break;
    case Type::null: break;
  }
  if (parsed.ok()) value = Value::from_bits(type, parsed.bits);
  return parsed.flaw == Flaw::malformed && !is_utf8(text) ? Flaw::not_utf8 : parsed.flaw;
}

Parsed ValueParser::parse_time(std::string_view text, TimeUnit resolution, std::optional<TimeUnit> unit) const {
  if (!reads_any_time_) {
    const Parsed time = pattern_ ? pattern_->parse(text, resolution, zone_) : Flaw::malformed;
    return time.ok() || !admits_time(text) ? time : parse_iso_time(text, resolution, zone_);
  }
  if (unit) {
    const Parsed time = parse_epoch(text, *unit, resolution, style_);
    if (time.flaw != Flaw::malformed) return time;
  }
  if (pattern_) {
    const Parsed time = pattern_->parse(text, resolution, zone_);
    // Beside a pattern such as "%Y%m%d", a mistyped date must not pass for an epoch number.
    if (time.flaw != Flaw::malformed || !epoch_unit_) return time;
  } else if (!std::ranges::all_of(text, is_digit)) {
    const Parsed time = parse_iso_time(text, resolution, zone_);
    if (time.flaw != Flaw::malformed) return time;
  }
  return parse_epoch(text, epoch_unit_.value_or(resolution), resolution, style_);
}

bool ValueParser::admits_time(std::string_view text) const noexcept {
  constexpr std::size_t date_size = 10;
  if (!sql_->is_strict) return true;
  if (text.size() < 8 || text[4] != '-') return false;
  if (sql_->is_date) return text.size() <= date_size;
  if (sql_->is_instant != text.ends_with('Z')) return false;
  if (sql_->is_instant) text.remove_suffix(1);
  const std::size_t shortest = date_size + std::string_view(sql_->has_iso_times ? "T06:00" : " 06:00:00").size();
  return text.size() >= shortest && text[date_size] == (sql_->has_iso_times ? 'T' : ' ') &&
         text.find_first_not_of("0123456789:.", date_size + 1) == std::string_view::npos;
}

Parsed ValueParser::parse_whole(std::string_view text) const noexcept {
  if (sql_ && style_.is_literal) return parse_whole_part(text);
  if (sql_ && sql_->is_strict && text.find_first_of(".eE") != std::string_view::npos) return Flaw::malformed;
  return parse_int(text, style_);
}

Parsed ValueParser::parse_flag(std::string_view text) const noexcept {
  const Parsed flag = parse_bool(text);
  if (!sql_ || equal_in_any_case(text, "true")) return flag;
  // Flink reads 1 and yes as false. To agree would misread them.
  return sql_->is_strict || (flag.ok() && flag.bits == 0) ? Parsed(0) : Parsed(Flaw::malformed);
}

std::string ValueParser::advice_on_malformed(std::string_view text, FieldType type) const {
  if (looks_like_null(text)) return null_advice(text);
  if (type.type == Type::boolean) return "weir reads true, false, t, f, yes, no, 1 and 0";
  if (type.type != Type::timestamp) return mark_advice(text);
  if (pattern_) return "it does not fit time_format \"" + time_format_ + '"';
  const std::string marks = day_or_month_first(text) ? "" : mark_advice(text);
  return marks.empty() ? time_advice(text) : marks;
}

std::string ValueParser::explain(Flaw flaw, std::string_view text, FieldType type) const {
  const std::string reason = explain_by_keys(flaw, text, type);
  if (!sql_) return reason;
  const std::string start =
      quoted_excerpt(text) + " is not " + (sql_->type_name.starts_with('I') ? "an " : "a ") + sql_->type_name;
  if (sql_->is_strict) return start;
  if (looks_like_null(trimmed(text))) {
    return start + ": if it means no value, set '" + (sql_->is_csv ? "csv.null-literal" : "weir.null") + "' = '" +
           std::string(trimmed(text)) + "'";
  }
  if (type.type == Type::boolean)
    return start + ": Flink reads all but true as false, so declare it as STRING and CAST it";
  if (type.type == Type::integer && flaw == Flaw::out_of_range) return start + ": declare it as DECIMAL(38, 0)";
  if (sql_->is_date && !day_or_month_first(text)) return start + ", such as 2024-03-01";
  const bool names_key = reason.find_first_of("=_", quoted_excerpt(text).size()) != std::string::npos;
  return names_key ? reason + " (in SQL, such a key is an option that begins with 'weir.')" : reason;
}

std::string ValueParser::explain_by_keys(Flaw flaw, std::string_view text, FieldType type) const {
  const std::string shown = quoted_excerpt(text);
  const std::string name = sql_ ? sql_->type_name : to_string(type);
  const std::string a_type = (lower_case(name.front()) == 'i' ? "an " : "a ") + name;
  text = trimmed(text);
  std::string advice;
  switch (flaw) {
    case Flaw::not_utf8: return shown + " is not UTF-8: name the file's encoding, such as encoding = \"windows-1252\"";
    case Flaw::ambiguous_mark: return shown + " is ambiguous: " + mark_advice(text);
    case Flaw::repeated_time:
      return shown +
             " is ambiguous: the clocks of its time_zone showed it twice; say which is meant with "
             R"(repeated_hour = "earlier", "later" or "in_order")";
    case Flaw::skipped_time:
      return shown +
             " does not exist: the clocks of its time_zone skipped it; for a clock that keeps no summer time, "
             R"(give its offset, such as time_zone = "+01:00")";
    case Flaw::unknown_zone:
      return shown +
             " is ambiguous: its letters name no one zone; set time_zone to the zone that uses them, such as "
             R"("America/Chicago" for CST)";
    case Flaw::out_of_range:
      if (type.type == Type::timestamp) advice = ": check epoch_unit and [time] resolution";
      if (type.type == Type::integer) advice = ": declare the field as decimal(0), which holds 38 digits";
      if (type.type == Type::decimal) advice = ", which holds 38 digits in all: declare fewer places, or a float";
      return shown + " is out of range for " + a_type + advice;
    case Flaw::too_fine:
      advice = type.scale == 0 ? "it is not a whole number" : "it has more digits after the point";
      if (could_be_thousands(text, style_.decimal_mark)) advice += "; if that is a thousands_mark, set that key";
      break;
    case Flaw::rounded: advice = "the exponent hides its last digits, so save the column with all digits"; break;
    case Flaw::not_finite: advice = null_advice(text); break;
    case Flaw::malformed: advice = advice_on_malformed(text, type); break;
    case Flaw::none: break;
  }
  return shown + " is not " + a_type + (advice.empty() ? "" : ": " + advice);
}

}  // namespace weir
