#include "io/text/ordered_values.hpp"

#include <fmt/core.h>

#include <utility>
#include <weir/error.hpp>

#include "io/mark.hpp"
#include "plan/input_rules.hpp"
#include "types/epoch_doubt.hpp"
#include "types/numbers.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

template <typename Mark>
Mark take_mark(std::string_view& bytes) {
  const auto mark = read_mark<Mark>(bytes.substr(0, sizeof(Mark)));
  bytes.remove_prefix(sizeof(Mark));
  return mark;
}

}  // namespace

OrderedValues::OrderedValues(const InputPlan& input, std::string place) : input_(input), place_(std::move(place)) {
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    if (is_parsed(input, field) && input.fields[field].type.type == Type::timestamp) times_.push_back({field, {}});
  }
  if (input.file.repeated_hour != RepeatedHour::in_order) return;
  FileSpec keys = input.file;
  keys.repeated_hour = RepeatedHour::later;
  later_.emplace(value_parser_of(input, keys));
}

void OrderedValues::settle(RowBatch& batch, const Spelling& spelling, DecimalMarks marks) {
  for (TimeField& time : times_) settle_times(batch, time, spelling);
  if (decimal_.mark != 0) marks[static_cast<char>(decimal_.mark)] = false;
  if (marks.point || marks.comma) check_marks(batch, spelling, marks);
}

void OrderedValues::settle_times(RowBatch& batch, TimeField& time, const Spelling& spelling) const {
  const FieldType type = input_.fields[time.field].type;
  // A shorter step back is plain disorder: clocks go back by half an hour or more.
  const std::int64_t long_step = 600 * powers_of_ten[type.scale];
  auto& [previous, direction, is_later] = time.known;
  for (std::size_t row = 0; row < batch.rows && (direction == 0 || later_); ++row) {
    Value value = batch.columns[time.field][row];
    if (value.is_null()) continue;
    if (direction == 0) {
      check_unit(batch, row, time.field, spelling);
      time.known = {value.raw_bits(), 1};
    }
    const Int128 back = Int128{previous} - value.raw_bits();
    Value later;
    const bool was_later = std::exchange(is_later, 0) != 0;
    if (back >= long_step &&
        later_->of(time.field).parse(spelling(row, time.field), type, later, input_.own_unit(time.field)) ==
            Flaw::none &&
        later.raw_bits() != value.raw_bits()) {
      const Int128 on = Int128{later.raw_bits()} - previous;
      // Rising times go on rising: from midway between the two readings, and once the clocks have gone back.
      is_later = on < back || (direction > 0 && (on == back || was_later)) ? 1 : 0;
      if (is_later != 0) batch.columns[time.field].set(row, value = later);
    }
    if (value.raw_bits() != previous) direction = value.raw_bits() > previous ? 1 : -1;
    previous = value.raw_bits();
  }
}

void OrderedValues::check_unit(const RowBatch& batch, std::size_t row, std::size_t field,
                               const Spelling& spelling) const {
  if (input_.own_unit(field) || is_of_kind(input_, field, SqlType::Kind::date)) return;
  Field counted = input_.fields[field];
  std::int64_t number = batch.columns[field][row].raw_bits();
  // A SQL table's numbers count milliseconds at any resolution.
  if (input_.sql) number /= powers_of_ten[std::exchange(counted.type.scale, std::uint8_t{3}) - 3];
  const std::string doubt = epoch_doubt(input_.file, counted, number, spelling(row, field));
  if (!doubt.empty())
    refuse(batch, row, field, input_.sql ? doubt + ". In SQL, that is the option 'weir.epoch_unit'" : doubt);
}

void OrderedValues::check_marks(const RowBatch& batch, const Spelling& spelling, DecimalMarks marks) {
  for (std::size_t row = 0; row < batch.rows && (marks.point || marks.comma); ++row) {
    for (std::size_t field = 0; field < input_.fields.size(); ++field) {
      const Type type = is_parsed(input_, field) ? batch.columns[field][row].type() : Type::null;
      if (type != Type::integer && type != Type::decimal && type != Type::floating) continue;
      const std::string_view text = spelling(row, field);
      const std::size_t at = text.find_first_of(".,");
      if (at == std::string_view::npos || text[at] == decimal_.mark) continue;
      const bool is_comma = text[at] == ',';
      if (decimal_.mark != 0) {
        refuse(batch, row, field,
               fmt::format(R"({} is ambiguous: it has a {}, and a number in line {} has a {}. Say which is the )"
                           R"(decimal_mark, and set thousands_mark if the other groups digits)",
                           quoted_excerpt(text), is_comma ? "comma" : "point", decimal_.line,
                           is_comma ? "point" : "comma"));
      }
      decimal_ = {is_comma ? ',' : '.', batch.first_line + batch.lines[row]};
      marks[text[at]] = false;
    }
  }
}

void OrderedValues::refuse(const RowBatch& batch, std::size_t row, std::size_t field, const std::string& reason) const {
  throw Error(ErrorKind::data, fmt::format("{}:{}: {}: {}.", place_, batch.first_line + batch.lines[row],
                                           input_.fields[field].name, reason));
}

std::string OrderedValues::mark() const {
  std::string mark = write_mark(decimal_);
  for (const TimeField& time : times_) mark += write_mark(time.known);
  return mark;
}

void OrderedValues::follow(std::int64_t newest) noexcept {
  for (TimeField& time : times_) {
    if (time.field == input_.time_field) time.known = {newest, 1};
  }
}

void OrderedValues::resume(std::string_view& mark) {
  if (mark.empty()) {
    // That run has taken the first times as they are.
    for (TimeField& time : times_) time.known = {lowest_int, 1};
    return;
  }
  decimal_ = take_mark<DecimalMark>(mark);
  for (TimeField& time : times_) time.known = take_mark<FieldMark>(mark);
}

}  // namespace weir
