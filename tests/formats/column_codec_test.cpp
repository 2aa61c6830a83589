#include <fmt/core.h>

#include <random>

#include "io/binary/weir_column_reader.hpp"
#include "io/binary/weir_column_writer.hpp"
#include "io/csv/csv_encoder.hpp"
#include "io/json/json_encoder.hpp"
#include "read_checks.hpp"

namespace weir::test {
namespace {

/// Every `gap`th value on average is null. 0: none is.
void check_stored(std::vector<Value> values, FieldType type, unsigned gap, std::mt19937_64& random) {
  for (Value& value : values) value = gap > 0 && random() % gap == 0 ? Value() : value;
  Bytes stored;
  binary::ColumnWriter().append(stored, type.type, values);
  binary::ColumnReader reader;
  ColumnBuffer column;
  REQUIRE(reader.read(binary::Cursor(stored.view()).take_sized(), type, {}, values.size(), column) ==
          binary::Content::stored);
  ColumnBuffer expected(type, values.size());
  for (std::size_t row = 0; row < values.size(); ++row) expected.set(row, values[row]);
  for (std::size_t row = 0; row < values.size(); ++row) {
    // Texts compare as whole words, so this also sees stray bytes behind their ends.
    const bool is_same =
        type == text_type ? column.texts()[row] == expected.texts()[row] : column.words()[row] == expected.words()[row];
    if (!is_same || column.view().is_null(row) != values[row].is_null())
      FAIL("row " << row << ": " << values[row].to_string());
  }
}

TEST_CASE("stored numbers of every width read back") {
  std::mt19937_64 random(1);
  for (unsigned width = 1; width <= 64; ++width) {
    std::vector<Value> values(1 + (random() % 200));
    for (Value& value : values) value = static_cast<std::int64_t>((random() >> (64 - width)) - 7);
    for (const unsigned gap : {0, 1, 3}) check_stored(values, int_type, gap, random);
  }
}

TEST_CASE("stored keys of every length read back") {
  std::mt19937_64 random(2);
  for (std::size_t prefix = 0; prefix <= 17; ++prefix) {
    for (std::size_t digits = 1; digits <= 18; ++digits) {
      const std::size_t fewest = 1 + (random() % digits);
      std::vector<std::string> keys(1 + (random() % 70));
      for (std::string& key : keys)
        key = fmt::format("{}{:0{}}", std::string(prefix, 'k'), random() % powers_of_ten[1 + (random() % digits)],
                          fewest);
      CAPTURE(prefix, digits);
      check_stored({keys.begin(), keys.end()}, text_type, static_cast<unsigned>(digits % 3), random);
    }
  }
}

TEST_CASE("written rows read back, whatever their texts hold") {
  const Scratch scratch;
  std::mt19937_64 random(3);
  const std::vector<Field> fields{
      {"a", text_type}, {"a_name_of_over_16_bytes", cents_type}, {"c", text_type}, {"d", int_type}};
  std::vector<std::string> texts(2 * batch_rows);
  ColumnSet columns(fields);
  Selection rows;
  Transcript expected;
  for (std::uint16_t row = 0; row < batch_rows; ++row) {
    const auto text = [&](std::string& kept) {
      const std::size_t calm = random() % 3 == 0 ? 1 : 30;
      for (std::size_t size = random() % (row % 8 == 0 ? 200 : 19); size > 0; --size) {
        kept += random() % calm == 0 ? std::array{"\"", ",", " ", "\x01", "\\", "é"}[random() % 6] : "x";
      }
      return Value(kept);
    };
    std::array<Value, 4> values{text(texts[row]), Decimal{static_cast<std::int64_t>(random()) >> (random() % 64), 2},
                                text(texts[batch_rows + row]), std::int64_t{row}};
    if (random() % 3 == 0) values[random() % 3] = Value();
    for (std::size_t field = 0; field < values.size(); ++field) columns[field].set(row, values[field]);
    if (random() % 9 == 0) continue;
    rows.rows[rows.size++] = row;
    expected.push_back(std::to_string(rows.size) + ": " + joined(values));
  }
  Bytes csv;
  CsvEncoder(fields, ',', false).encode(columns.view(), rows, csv);
  CHECK(read_file(input_of(fields, {.header = false, .separator = ',', .escape = false}),
                  scratch.write("csv", csv.view())) == expected);
  Bytes json;
  JsonEncoder(fields, false).encode(columns.view(), rows, json);
  CHECK(read_file(input_of(fields, {.format = Format::jsonl}), scratch.write("json", json.view())) == expected);
}

}  // namespace
}  // namespace weir::test
