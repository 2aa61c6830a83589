#include "io/json/json_changes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/text/lines.hpp"
#include "plan/input_rules.hpp"
#include "types/format.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

/// Debezium stamps each event, and its `source`, with these.
std::optional<TimeUnit> unit_of_stamp(std::string_view name) noexcept {
  take(name, "source.");
  if (name == "ts_ms") return TimeUnit::ms;
  if (name == "ts_us") return TimeUnit::us;
  return name == "ts_ns" ? std::optional(TimeUnit::ns) : std::nullopt;
}

/// A copy of a wide decimal that points into `bytes`.
Value kept_in(Bytes& bytes, const Value& wide) {
  bytes.clear();
  bytes.append(wide.raw_text());
  return Value::from_text({wide.type(), wide.scale()}, bytes.view());
}

}  // namespace

ChangeParser::ChangeParser(const InputPlan& input, const ValueParser& values)
    : JsonParser(input, values),
      schemas_(input),
      decoded_(value_parser_of(input, {.epoch_unit = input.resolution,
                                       .time_zone = input.file.time_zone,
                                       .repeated_hour = input.file.repeated_hour})
                   .for_literals()),
      changes_(2) {}

Progress ChangeParser::parse_lines(std::string_view text, std::size_t stop, BatchFiller& filler) {
  kept_.clear();
  tables_.clear();
  Progress at;
  for (; at.bytes < stop; ++at.lines) {
    const std::size_t start = at.bytes;
    const JsonShapes::Line line = shapes_.read(text.substr(start));
    const std::string_view row_text(text.data() + start, line.end);
    at.bytes = next_line(text, start + row_text.size());
    if (row_text.size() > limits::row_bytes) {
      filler.reject_too_long(at.lines, row_text);
    } else if (line.places == nullptr) {
      // Consumers print the tombstone that follows a delete as `null`.
      const bool is_tombstone = equal_in_any_case(trimmed(row_text), "null");
      if (!shapes_.fault().empty() && !is_tombstone) filler.reject(at.lines, shapes_.fault(), row_text);
    } else if (!read_event({*line.places, row_text})) {
      filler.reject(at.lines, fault_, row_text);
    } else {
      for (std::string& reason : nulled_) filler.note_nulled(at.lines, std::move(reason));
      for (const Change& change : std::span(changes_).first(change_count_)) {
        filler.reserve(1);
        for (const std::size_t field : filler.used_fields())
          filler.column(field).set(filler.next_row(), change.values[field]);
        *filler.next_lines() = at.lines;
        *filler.next_starts() = static_cast<std::uint32_t>(start);
        filler.commit_change(change.kind);
      }
    }
  }
  kept_for_batch_ = kept_.size();
  return at;
}

void ChangeParser::whole_row(std::string_view text, std::span<Value> values) {
  kept_.resize(kept_for_batch_);
  const JsonShapes::Line line = shapes_.read(text);
  const Row row{*line.places, {text.data(), line.end}};
  begin_event(row);
  for (std::size_t field = 0; field < input_.fields.size(); ++field) {
    static_cast<void>(read_column(row, row.places.fields[field], field, values[field]));
  }
}

std::string_view ChangeParser::spelling(std::string_view text, std::size_t field) {
  const JsonShapes::Line line = shapes_.read(text);
  const Row row{*line.places, {text.data(), line.end}};
  const JsonPlace place = row.places.fields[field];
  begin_event(row);
  last_decoded_.clear();
  Value value;
  if (!read_column(row, place, field, value)) return {};
  return last_decoded_.empty() ? token_at(place).text() : last_decoded_;
}

void ChangeParser::begin_event(const Row& row) {
  const JsonPlace schema = row.places.event->schema;
  column_spellings_ =
      &schemas_.spellings(schema.kind == JsonPlace::Kind::container ? container_text(row.text, schema.index) : "");
  change_count_ = 0;
  nulled_.clear();
}

ChangeParser::Change& ChangeParser::add_change(RowChange kind) {
  Change& change = changes_[change_count_++];
  change.kind = kind;
  change.values.assign(input_.fields.size(), Value());
  return change;
}

JsonToken ChangeParser::token_at(JsonPlace place) const noexcept {
  return place.kind == JsonPlace::Kind::scalar ? shapes_.tokens()[place.index] : JsonToken();
}

bool ChangeParser::refuse(std::string reason) {
  fault_ = std::move(reason);
  return false;
}

bool ChangeParser::read_event(const Row& row) {
  begin_event(row);
  const EventPlaces& event = *row.places.event;
  const bool is_tombstone =
      event.payload.kind == JsonPlace::Kind::scalar && token_at(event.payload).kind == JsonKind::null;
  const std::string_view op = token_at(event.op).text();
  // "m" is a message that someone put into the database's log.
  if (is_tombstone || op == "m") return true;
  const JsonToken table = token_at(event.table);
  if (table.kind >= JsonKind::string && tables_.size() < 2 && (tables_.empty() || tables_.front() != table.text())) {
    tables_.emplace_back(table.text());
  }
  if (op == "c" || op == "r") return read_new_row(row, false);
  if (op.empty()) {
    return refuse(R"(this is not a change event: it has no "op". For plain rows, set )" +
                  std::string(input_.sql ? "'format' = 'json'" : R"(format = "jsonl")"));
  }
  if (op != "u" && op != "d" && op != "t") return refuse("op: " + quoted_excerpt(op) + " is none of c, r, u, d and t");
  if (input_.table_key.empty() && input_.sql) return read_old_and_new(row, op);
  if (input_.table_key.empty()) {
    return refuse(fmt::format("this event {}, and a source takes only new rows. A [[table]] follows changes",
                              op == "u"   ? "updates a row"
                              : op == "d" ? "deletes a row"
                                          : "truncates the table"));
  }
  if (op == "t") return read_end_time(row, add_change(RowChange::erase_all));
  return op == "u" ? read_new_row(row, true) : read_delete(row);
}

bool ChangeParser::read_old_and_new(const Row& row, std::string_view op) {
  if (op == "t") return refuse("this event truncates the table, and does not say which rows go");
  if (!row.places.event->has_before) {
    return refuse(fmt::format(R"(the {} has no "before", so its old row cannot be taken back. Have the database log )"
                              "whole rows (REPLICA IDENTITY FULL in PostgreSQL)",
                              op == "u" ? "update" : "delete"));
  }
  if (!read_image(row, row.places.event->before, op == "u" ? RowOp::replaced : RowOp::deleted)) return false;
  return op == "d" || read_new_row(row, false);
}

bool ChangeParser::read_image(const Row& row, std::span<const JsonPlace> places, RowOp op) {
  std::vector<Value>& values = add_change(RowChange::put).values;
  for (std::size_t field = 0; field < input_.fields.size(); ++field) {
    if (!is_parsed(input_, field) || read_column(row, places[field], field, values[field])) continue;
    if (!ignores_errors(input_)) return false;
    nulled_.push_back(fault_);
    values[field] = {};
  }
  if (const std::optional<std::size_t> field = op_field_of(input_)) values[*field] = static_cast<std::int64_t>(op);
  return true;
}

bool ChangeParser::read_new_row(const Row& row, bool is_update) {
  if (!row.places.event->has_after) return refuse(R"(the event's "after" is not an object, so it has no row)");
  if (!read_image(row, row.places.fields, RowOp::added)) return false;
  if (!is_update || !row.places.event->has_before) return true;

  Change& put = changes_.front();
  Change& old = add_change(RowChange::erase);
  if (!read_old_key(row, old)) return false;
  const auto is_unknown = [&](std::size_t field) { return old.values[field].is_null(); };
  const auto is_same = [&](std::size_t field) {
    return old.values[field].to_string() == put.values[field].to_string();
  };
  if (std::ranges::any_of(input_.table_key, is_unknown) || std::ranges::all_of(input_.table_key, is_same)) {
    --change_count_;
    return true;
  }
  if (!read_end_time(row, old)) return false;
  std::swap(old, put);
  return true;
}

bool ChangeParser::read_delete(const Row& row) {
  Change& change = add_change(RowChange::erase);
  if (!read_old_key(row, change)) return false;
  const bool blanks_columns = token_at(row.places.event->connector).text() == "postgresql";
  for (const std::size_t field : input_.table_key) {
    // PostgreSQL logs only the primary key. Another column is null then, or empty if it cannot be null.
    const Value& key = change.values[field];
    if (!key.is_null() && !(blanks_columns && key.type() == Type::string && key.raw_text().empty())) continue;
    return refuse(input_.fields[field].name +
                  ": the delete does not say which row it means. Use the database's primary key as `key`, or have it "
                  "log whole rows (REPLICA IDENTITY FULL in PostgreSQL)");
  }
  return read_end_time(row, change);
}

bool ChangeParser::read_old_key(const Row& row, Change& change) {
  return std::ranges::all_of(input_.table_key, [&](std::size_t field) {
    return read_column(row, row.places.event->before[field], field, change.values[field]);
  });
}

bool ChangeParser::read_end_time(const Row& row, Change& change) {
  if (!input_.time_field) return true;
  const EventPlaces& event = *row.places.event;
  const std::size_t field = *input_.time_field;
  // If the time is part of the key, a row ends as it began.
  if (std::ranges::count(input_.table_key, field) > 0 && change.kind == RowChange::erase) return true;
  Value& time = change.values[field];
  if (!read_column(row, event.before[field], field, time)) return false;
  if (!event.is_column[field]) return true;

  // A column says when the old row began. It ends no earlier: with the row that replaces it, or else with the event.
  Value end = change_count_ > 1 ? changes_.front().values[field] : Value();
  const JsonToken stamp =
      token_at(token_at(event.changed_ms).kind == JsonKind::number ? event.changed_ms : event.seen_ms);
  const Parsed ms = stamp.kind == JsonKind::number ? parse_int(stamp.text(), {}) : Parsed(Flaw::malformed);
  if (change_count_ == 1 && ms.ok() && !read_decoded(time_text(ms.bits, TimeUnit::ms), field, end)) return false;
  if (end.is_null())
    return refuse(input_.fields[field].name +
                  ": the event has no time at which the old row ends, in source.ts_ms or ts_ms");
  if (time.is_null() || end.raw_bits() > time.raw_bits()) time = end;
  return true;
}

bool ChangeParser::read_column(const Row& row, JsonPlace place, std::size_t field, Value& value) {
  using Kind = ColumnSpelling::Kind;
  const ColumnSpelling spelling = (*column_spellings_)[field];
  const Field& declared = input_.fields[field];
  const JsonToken token = token_at(place);
  const bool is_text = token.kind >= JsonKind::string;
  if (token.kind == JsonKind::number && is_coded_number(row, token, field))
    return read_number(row, token, field, value);
  if (is_text && spelling.kind == Kind::iso_date && token.text().ends_with('Z')) {
    return read_decoded(token.text().substr(0, token.size - 1), field, value);
  }
  if (is_text && spelling.kind == Kind::decimal) {
    const auto text = base64_decimal_text(shapes_.outlines().unescape(token).value_or(""), spelling.scale);
    if (text) return read_decoded(*text, field, value);
    value = token.text();
    return refuse(declared.name + ": " + quoted_excerpt(token.text()) +
                  " is not a decimal in base64, as its schema says");
  }
  if (place.kind == JsonPlace::Kind::container &&
      (spelling.kind == Kind::variable_decimal || is_number(declared.type))) {
    const auto text = schemas_.variable_decimal_text(container_text(row.text, place.index));
    if (text) return read_decoded(*text, field, value);
  }
  return read_as_written(row, place, field, value);
}

std::optional<TimeUnit> ChangeParser::stamp_unit(const Row& row, std::size_t field) const {
  if (row.places.event->is_column[field]) return std::nullopt;
  return unit_of_stamp(input_.sql ? input_.sql->fields[field].member : input_.fields[field].name);
}

bool ChangeParser::is_coded_number(const Row& row, const JsonToken& token, std::size_t field) const {
  using Kind = ColumnSpelling::Kind;
  const Type type = input_.fields[field].type.type;
  const Kind kind = (*column_spellings_)[field].kind;
  if (kind == Kind::days || kind == Kind::local_time) return type == Type::timestamp || type == Type::string;
  if (type != Type::timestamp) return false;
  if (stamp_unit(row, field) || is_of_kind(input_, field, SqlType::Kind::date)) return true;
  // With no schema, a date from a real connector would pass for the first minutes of 1970.
  constexpr std::size_t digits_of_days = 5;
  const bool may_be_days =
      token.size <= digits_of_days + (token.text().starts_with('-') ? 1 : 0) && token.text() != "0";
  const bool has_unit = input_.file.epoch_unit || input_.own_unit(field) || !input_.file.time_format.empty();
  const bool is_real = row.places.event->connector.kind != JsonPlace::Kind::missing;
  return kind == Kind::no_instant || (kind == Kind::unknown && may_be_days && is_real && !has_unit);
}

bool ChangeParser::read_number(const Row& row, const JsonToken& token, std::size_t field, Value& value) {
  using Kind = ColumnSpelling::Kind;
  ColumnSpelling spelling = (*column_spellings_)[field];
  if (spelling.kind <= Kind::plain && is_of_kind(input_, field, SqlType::Kind::date)) spelling.kind = Kind::days;
  const std::string& name = input_.fields[field].name;
  const auto refuse_as = [&](std::string_view what) {
    value = token.text();
    return refuse(fmt::format("{}: {} {}", name, quoted_excerpt(token.text()), what));
  };
  const std::optional<TimeUnit> stamp = stamp_unit(row, field);
  if (!stamp && spelling.kind == Kind::no_instant)
    return refuse_as("is a time of day, a duration or a year. Declare it as int");
  if (!stamp && spelling.kind == Kind::unknown) {
    return refuse_as(
        "may be a date in days, and the event has no schema to say so. Set the converter's schemas.enable "
        "to true, or declare it as int, or set epoch_unit");
  }
  const bool is_days = !stamp && spelling.kind == Kind::days;
  Parsed ticks = parse_int(token.text(), {});
  const bool fits = ticks.ok() && !__builtin_mul_overflow(ticks.bits, is_days ? 86400 : 1, &ticks.bits);
  std::string text = fits ? time_text(ticks.bits, stamp.value_or(static_cast<TimeUnit>(spelling.scale))) : "";
  if (!text.ends_with('Z')) return refuse_as("is out of range for a timestamp");
  // Without its Z, the input's `time_zone` applies.
  if (!stamp) text.resize(is_days ? text.find('T') : text.size() - 1);
  return read_decoded(text, field, value);
}

bool ChangeParser::read_as_written(const Row& row, JsonPlace place, std::size_t field, Value& value) {
  const JsonToken token = token_at(place);
  Bytes unescaped;
  const bool is_good = read_value(row, place, field, unescaped, value);
  if (value.is_wide()) value = kept_in(unescaped, value);
  if (!unescaped.empty()) kept_.push_back(std::move(unescaped));
  // PostgreSQL leaves a long value out of an update that does not change it.
  if (value.type() == Type::string &&
      value.raw_text().find("__debezium_unavailable_value") <= std::string_view("{\"").size()) {
    return refuse(input_.fields[field].name +
                  ": the event has a placeholder for this value. Have the database log whole "
                  "rows (REPLICA IDENTITY FULL in PostgreSQL)");
  }
  const bool may_be_coded = (*column_spellings_)[field].kind == ColumnSpelling::Kind::unknown &&
                            is_number(input_.fields[field].type) && token.kind >= JsonKind::string;
  if (is_good || !may_be_coded || !base64_decimal_text(token.text(), 0)) return is_good;
  return refuse(
      fmt::format("{}: {} looks like a decimal in base64, and the event has no schema with its scale. Set the "
                  "connector's decimal.handling.mode to string, or the converter's schemas.enable to true",
                  input_.fields[field].name, quoted_excerpt(token.text())));
}

bool ChangeParser::read_decoded(std::string_view text, std::size_t field, Value& value) {
  const FieldType type = input_.fields[field].type;
  last_decoded_ = text;
  Int128 units = 0;
  const Flaw flaw = decoded_.of(field).parse(text, type, value, {}, &units);
  if (flaw == Flaw::none && value.is_wide()) value = kept_in(kept_.emplace_back(), value);
  if (flaw == Flaw::none && type.type != Type::string) return true;
  Bytes& kept = kept_.emplace_back();
  kept.append(text);
  value = kept.view();
  return flaw == Flaw::none || refuse(input_.fields[field].name + ": " + decoded_.of(field).explain(flaw, text, type));
}

}  // namespace weir
