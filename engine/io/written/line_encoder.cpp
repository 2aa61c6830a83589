#include "io/written/line_encoder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/container/small_vector.hpp>
#include <cmath>
#include <utility>
#include <weir/error.hpp>

#include "io/format.hpp"
#include "io/json/json_encoder.hpp"
#include "plan/place.hpp"
#include "types/format.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

using ScalarText = std::array<char, max_scalar_chars>;

bool is_not_finite(const Value& value) { return value.type() == Type::floating && !std::isfinite(value.as_float()); }

bool is_all_null(Columns columns, std::size_t row) noexcept {
  return std::ranges::all_of(columns, [row](const Column& column) { return column.is_null(row); });
}

std::string_view plain_text_of(const Value& value, bool iso_times, ScalarText& room) {
  if (value.type() == Type::string) return value.raw_text();
  if (is_not_finite(value))
    return std::isnan(value.as_float()) ? "NaN" : value.as_float() > 0 ? "Infinity" : "-Infinity";
  const bool is_iso = iso_times && value.type() == Type::timestamp;
  return {room.data(), is_iso ? write_iso_time(room.data(), value.as_timestamp()) : write_scalar(room.data(), value)};
}

}  // namespace

LineFormat row_format_of(const OutputSpec& spec, const WrittenTable& table) {
  using Kind = LineFormat::Kind;
  LineFormat format = table.rows;
  if (spec.format == Format::by_extension && format.kind != Kind::plain) return format;
  format.has_header = format.has_header || format.kind == Kind::plain;
  const bool is_json_topic = spec.kafka && spec.format == Format::by_extension;
  switch (is_json_topic ? Format::jsonl : format_of(spec.path, spec.format)) {
    case Format::jsonl: format.kind = Kind::json; break;
    case Format::debezium_json: format.kind = Kind::debezium_json; break;
    case Format::raw: format.kind = Kind::raw; break;
    case Format::tsv: format.separator = '\t'; [[fallthrough]];
    default: format.kind = Kind::csv;
  }
  return format;
}

LineEncoder::LineEncoder(const OutputPlan& output, LineFormat format, Use use)
    : output_(output), format_(std::move(format)), use_(use) {
  using Kind = LineFormat::Kind;
  const auto pick = [&](std::size_t column, const std::string& name, std::size_t inner_columns) {
    picks_.push_back(column);
    fields_.push_back({name, output.columns[column].type});
    inner_columns_.push_back(inner_columns);
  };
  const bool is_flat = format_.kind == Kind::csv;
  if (output.has_changes && use.shows_op && (is_flat || format_.kind == Kind::json)) pick(0, "op", 0);
  for (const std::size_t column : format_.columns) {
    const std::size_t place = column + (output.has_changes ? 1 : 0);
    const WrittenTable::Column& own = output.table->columns[column];
    pick(place, is_flat ? output.columns[place].name : own.name, own.inner_columns);
  }
  if (is_flat && format_.is_usual_csv()) {
    quick_ = std::make_unique<CsvEncoder>(fields_, format_.separator, use.iso_times, use.csv);
  } else if (format_.kind == Kind::json && !format_.omits_nulls && std::ranges::max(inner_columns_) == 0) {
    quick_ = std::make_unique<JsonEncoder>(fields_, use.iso_times);
  }
}

std::string LineEncoder::header() const {
  if (format_.kind != LineFormat::Kind::csv || !format_.has_header) return {};
  if (quick_) return CsvEncoder(fields_, format_.separator, false, use_.csv).header();
  Bytes line;
  for (const Field& field : fields_) {
    write_cell(field.name, line);
    line.append_plain(&field == &fields_.back() ? '\n' : format_.separator);
  }
  return std::string(line.view());
}

bool LineEncoder::has_odd_rows(Columns columns, RowNumbers rows) const noexcept {
  if (use_.csv == CsvUse::spreadsheet) return false;
  for (const Column& column : columns) {
    const auto is_odd = [&](std::size_t row) { return !std::isfinite(std::bit_cast<double>(column.words()[row])); };
    if (column.type.type == Type::floating && std::ranges::any_of(rows, is_odd)) return true;
  }
  return output_.table->rows.kind == LineFormat::Kind::csv && std::ranges::all_of(columns, &Column::nulls) &&
         std::ranges::any_of(rows, [&](std::size_t row) { return is_all_null(columns, row); });
}

void LineEncoder::encode(Columns columns, RowNumbers rows, Bytes& out) const {
  boost::container::small_vector<Column, 32> picked;
  for (const std::size_t column : picks_) picked.push_back(columns[column]);
  const Columns own(picked.data(), picked.size());
  if (quick_ && !has_odd_rows(own, rows)) return quick_->encode(own, rows, out);
  for (const std::uint16_t row : rows) {
    if (quick_ && !has_odd_rows(own, {&row, 1})) {
      quick_->encode(own, {&row, 1}, out);
      continue;
    }
    write_line({own, row}, output_.has_changes && columns[0].texts()[row].view() == "-", out);
    out.append_plain('\n');
  }
}

void LineEncoder::write_line(Row row, bool is_taken_back, Bytes& out) const {
  using Kind = LineFormat::Kind;
  ScalarText room;
  switch (format_.kind) {
    case Kind::plain:
    case Kind::csv:
      // Readers pass over a line of nothing but separators.
      if (format_.null_text.empty() && is_all_null(row.columns, row.number)) write_cell("", out);
      for (const Column& column : row.columns) {
        if (&column != row.columns.data()) out.append_plain(format_.separator);
        column.is_null(row.number) ? out.append(format_.null_text)
                                   : write_cell(plain_text_of(column[row.number], use_.iso_times, room), out);
      }
      return;
    case Kind::json: return write_object(row, 0, picks_.size(), out);
    case Kind::debezium_json:
      out.append(is_taken_back ? R"({"before":)" : R"({"before":null,"after":)");
      write_object(row, 0, picks_.size(), out);
      return out.append(is_taken_back ? R"(,"after":null,"op":"d"})" : R"(,"op":"c"})");
    case Kind::raw: return out.append(plain_text_of(row.columns[0][row.number], use_.iso_times, room));
    case Kind::print:
      out.append(format_.prefix);
      out.append(is_taken_back ? "-D" : "+I");
      return write_printed(row, 0, picks_.size(), out);
  }
}

void LineEncoder::write_cell(std::string_view text, Bytes& out) const {
  const auto ends_cell = [this](char letter) {
    return letter == format_.separator || letter == '\n' || letter == '\r';
  };
  const auto is_special = [&](char letter) { return ends_cell(letter) || letter == format_.quote; };
  const bool is_quoted =
      format_.quote && (text.empty() || text == format_.null_text || text.starts_with('#') || text.front() == ' ' ||
                        text.back() == ' ' || std::ranges::any_of(text, is_special));
  if (is_quoted) out.append_plain(*format_.quote);
  for (const char letter : text) {
    if (letter == format_.quote || letter == format_.escape) {
      out.append_plain(letter);
    } else if (!is_quoted && ends_cell(letter)) {
      if (letter != format_.separator || !format_.escape) {
        throw Error(ErrorKind::data,
                    fmt::format("output {}: {} holds a delimiter or a line break, which a cell without quotes cannot. "
                                "Remove 'csv.disable-quote-character', or REPLACE that character.",
                                in_quotes(output_.name), quoted_excerpt(text)));
      }
      out.append_plain(*format_.escape);
    }
    out.append_plain(letter);
  }
  if (is_quoted) out.append_plain(*format_.quote);
}

void LineEncoder::write_object(Row row, std::size_t first, std::size_t end, Bytes& out) const {
  char before = '{';
  for (std::size_t column = first; column < end; column += 1 + inner_columns_[column]) {
    const Value value = row.columns[column][row.number];
    if (value.is_null() && format_.omits_nulls) continue;
    out.append_plain(std::exchange(before, ','));
    append_json_string(out, fields_[column].name);
    out.append_plain(':');
    if (inner_columns_[column] > 0 && !value.is_null()) {
      write_object(row, column + 1, column + 1 + inner_columns_[column], out);
    } else if (ScalarText room; is_not_finite(value) || (use_.iso_times && value.type() == Type::timestamp)) {
      append_json_string(out, plain_text_of(value, true, room));
    } else {
      append_json_value(out, value);
    }
  }
  out.append(before == '{' ? "{}" : "}");
}

void LineEncoder::write_printed(Row row, std::size_t first, std::size_t end, Bytes& out) const {
  for (std::size_t column = first; column < end; column += 1 + inner_columns_[column]) {
    const Value value = row.columns[column][row.number];
    out.append(column == first ? "[" : ", ");
    if (inner_columns_[column] > 0 && !value.is_null()) {
      out.append("+I");
      write_printed(row, column + 1, column + 1 + inner_columns_[column], out);
    } else {
      ScalarText room;
      out.append(value.is_null() ? "null" : plain_text_of(value, use_.iso_times, room));
    }
  }
  out.append("]");
}

}  // namespace weir
