#include "io/text/quick_reader.hpp"

#include <fmt/core.h>

#include <random>

#include "read_checks.hpp"

namespace weir::test {
namespace {

/// Reads the cells as a column, with and without vector code. Each that is not declined must be what the parser gives.
/// Returns the most that were declined.
std::size_t check_column(const std::vector<std::string>& cells, FieldType type, const FileSpec& keys = {}) {
  const ValueParser parser(keys);
  Bytes text;
  std::vector<std::uint32_t> bounds{~0U};
  for (const std::string& cell : cells) {
    text.append(cell);
    bounds.push_back(static_cast<std::uint32_t>(text.size()));
    text.append("7");
  }
  std::size_t most_declined = 0;
  for (const VectorCells* vectors : std::array<const VectorCells*, 2>{nullptr, vector_cells()}) {
    QuickReader reader(parser, type, {}, vectors);
    ColumnBuffer column(type, cells.size());
    std::size_t declined_rows = 0;
    for (std::size_t first = 0, rows = 0; first < cells.size(); first += rows) {
      rows = std::min((rows % 23) + 1, cells.size() - first);
      const auto declined = reader.read({text.data(), &bounds[first], 1, rows}, column, first);
      declined_rows += declined.size();
      for (std::size_t row = first; row < first + rows; ++row) {
        if (std::ranges::count(declined, row - first) > 0) continue;
        Value expected;
        const bool is_good = cells[row].empty() || parser.spells_null(cells[row]) ||
                             parser.parse(cells[row], type, expected) == Flaw::none;
        const Value value = column[row];
        if (!is_good || joined({&value, 1}) != joined({&expected, 1}))
          FAIL(cells[row] + " is read as " + joined({&value, 1}));
      }
    }
    most_declined = std::max(most_declined, declined_rows);
  }
  return most_declined;
}

std::string random_digits(std::mt19937& random, std::size_t size) {
  std::string digits(size, '0');
  for (char& digit : digits) digit = random() % 4 == 0 ? '0' : static_cast<char>('0' + (random() % 10));
  return digits;
}

TEST_CASE("a column of numbers reads as each number does alone") {
  std::mt19937 random(1);
  for (const FieldType type :
       {int_type, float_type, cents_type, time_type, FieldType{Type::decimal, 0}, FieldType{Type::decimal, 9}}) {
    std::vector<std::string> cells{
        "-", "-.", ".", "-0", "-0.0", "-.5", "--5", "1.2.3", "999999999.9999999", std::string(257, '1')};
    while (cells.size() < 4000) {
      std::string& cell = cells.emplace_back(random() % 4 == 0 ? "-" : "");
      cell += random_digits(random, random() % 19);
      if (random() % 2 == 0) cell += "." + random_digits(random, random() % 11);
      if (random() % 9 == 0 && !cell.empty()) cell[random() % cell.size()] = ".-/: \xB0"[random() % 6];
    }
    CHECK(check_column(cells, type) < cells.size());
    CHECK(check_column(cells, type, {.null = {"NA", "7"}, .epoch_unit = TimeUnit::s}) < cells.size());
    CHECK(check_column(std::vector<std::string>(99, "-12"), type) == 0);
  }
}

TEST_CASE("a column of strings keeps short, long and empty ones in any order") {
  std::mt19937 random(2);
  for (const std::size_t sizes : {3, 16, 18, 300}) {
    std::vector<std::string> cells;
    while (cells.size() < 1000) cells.push_back(random_digits(random, random() % sizes));
    CHECK(check_column(cells, text_type) == 0);
    CHECK(check_column(cells, text_type, {.null = {"0", "12"}}) == 0);
  }
}

TEST_CASE("a column of times reads as each time does alone") {
  std::mt19937 random(3);
  const std::vector<FileSpec> inputs{
      {}, {.time_zone = "Europe/Berlin"}, {.time_format = "%Y-%m-%d %H:%S:%M"}, {.time_format = "%d/%m/%Y %H:%M:%S"}};
  for (const FileSpec& keys : inputs) {
    for (const std::uint8_t scale : std::array<std::uint8_t, 3>{3, 6, 9}) {
      std::vector<std::string> cells;
      // The clocks of Berlin change on the second and third of these days.
      for (const char* day :
           {"2024-03-01T", "2024-03-31 ", "2024-10-27 ", "1969-12-31 ", "2262-04-11T", "01/03/2024 "}) {
        for (const std::size_t places : {0, 1, 3, 7, 9, 11}) {
          const char* const zone = std::array{"", "", "Z", "+05:30"}[random() % 4];
          for (int row = 0; row < 60; ++row) {
            std::string& cell = cells.emplace_back(fmt::format("{}{:02}:{:02}:{:02}{}{}{}", day, random() % 26,
                                                               random() % 62, random() % 62, places > 0 ? "." : "",
                                                               random_digits(random, places), zone));
            if (random() % 9 == 0) cell[random() % cell.size()] = "19:/ "[random() % 5];
            if (random() % 30 == 0) cell.resize(random() % cell.size());
          }
        }
      }
      CHECK(check_column(cells, {Type::timestamp, scale}, keys) < cells.size());
    }
  }
}

TEST_CASE("JSON lines of many outlines read side by side as they do one at a time") {
  const Scratch scratch;
  const InputPlan input = input_of({{"a", text_type}, {"a_name_of_over_16_bytes", cents_type}, {"c.d", bool_type}},
                                   {.format = Format::jsonl, .null = {"NA"}});
  const std::vector<std::string> odd{"null", "\"\"", "\"NA\"",      "\"7\"",    "-1", "01",  "1.",
                                     "1e1",  "[1]",  "\"\\u00e9\"", "\"\xE9\"", "\"", "NaN", "true"};
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const unsigned calm = std::array{3U, 20U, 400U}[seed % 3];
    const auto value = [&](const std::string& usual) {
      return random() % calm == 0 ? odd[random() % odd.size()] : usual;
    };
    std::string text;
    for (int row = 0; row < 700; ++row) {
      text += "{\"a\":" + value("\"é" + random_digits(random, random() % 20) + '"');
      if (random() % calm != 0)
        text += ",\"a_name_of_over_16_bytes\":" + value(fmt::format("{}.{}", random() % 999, random() % 99));
      if (random() % calm != 0) text += R"(, "c": {"d": )" + value("false") + "}";
      text += random() % calm == 0 ? std::array{"}\r\n", "}\r", "}\n\n", "\n", "} \n"}[random() % 5] : "}\n";
    }
    CAPTURE(seed);
    const std::string path = scratch.write("input", text);
    const Transcript rows = read_file(input, path, {1});
    REQUIRE(rows.size() == 700);
    REQUIRE(read_file(input, path, {1U << 16U}) == rows);
    REQUIRE(read_file(input, path, {200 + (random() % 2000), 2}) == rows);
  }
}

}  // namespace
}  // namespace weir::test
