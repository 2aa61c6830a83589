#include <random>

#include "read_checks.hpp"
#include "types/parse.hpp"

namespace weir::test {
namespace {

/// Three string fields, read a character at a time. It shares no code with the reader.
class NaiveCsv {
 public:
  explicit NaiveCsv(std::string text) : text_(std::move(text) + "\n") {}

  Transcript read() {
    Transcript rows;
    while (at_ < text_.size()) {
      const std::size_t start = at_;
      const int line = line_;
      std::vector<std::string> cells;
      if (!read_row(cells) || (line_ > line && cells.size() > 3 + 16)) {
        at_ = text_.find_first_of("\r\n", start);
        line_ = line;
        cells.clear();
      }
      if (text_.find_first_not_of(", \t", start) < at_) {
        rows.push_back(std::to_string(line) +
                       (cells.size() == 3 ? ": " + cells[0] + "|" + cells[1] + "|" + cells[2] : "!"));
      }
      at_ += text_.compare(at_, 2, "\r\n") == 0 ? 2 : 1;
      ++line_;
    }
    return rows;
  }

 private:
  [[nodiscard]] bool at_any(std::string_view any) const { return any.find(text_[at_]) != std::string_view::npos; }

  bool read_row(std::vector<std::string>& cells) {
    for (;; ++at_) {
      std::string& cell = cells.emplace_back();
      while (at_any(" \t")) ++at_;
      if (at_any("\"")) {
        if (!read_quoted(cell)) return false;
        while (at_any(" \t")) ++at_;
        if (!at_any(",\r\n")) return false;
      } else {
        while (!at_any(",\r\n")) cell += text_[at_++];
        cell.erase(cell.find_last_not_of(" \t") + 1);
        if (cell.empty()) cell = "null";
      }
      if (!at_any(",")) return true;
    }
  }

  bool read_quoted(std::string& cell) {
    for (++at_; at_ < text_.size(); ++at_) {
      if (at_any("\"") && text_[++at_] != '"') return true;
      if (at_any("\r\n") && text_.compare(at_, 2, "\r\n") != 0) ++line_;
      cell += text_[at_];
    }
    return false;
  }

  std::string text_;
  std::size_t at_ = 0;
  int line_ = 1;
};

/// Good rows, with one piece of noise for about every `calm` cells.
std::string random_csv(std::mt19937& random, std::size_t rows, unsigned calm) {
  // The first four are bare.
  const std::vector<std::string> cells = {"a", "bcd", "", "0123456789012345678", "é", "\"x,y\"", "\"\"", "\"q\"\"\""};
  const std::vector<std::string> noise = {"\"", "\"", ",", "\n", "\r", "\r\n", " ", "\t", "\"a\nb,c,d\n\"", ",,\n"};
  const std::string line_end = random() % 2 == 0 ? "\n" : "\r\n";
  const std::size_t kinds = random() % 3 == 0 ? 4 : cells.size();
  // A good first row settles that no separator is spare.
  std::string text = "a,b,c" + line_end;
  for (std::size_t cell = 1; cell <= rows * 3; ++cell) {
    if (random() % calm == 0) text += noise[random() % noise.size()];
    if (random() % calm != 1) text += cells[random() % kinds];
    if (random() % calm == 0) text += noise[random() % noise.size()];
    text += cell % 3 == 0 ? line_end : ",";
  }
  if (random() % 2 == 0) text.pop_back();
  return text;
}

TEST_CASE("random CSV reads as a naive parser reads it, in any chunks") {
  const Scratch scratch;
  const InputPlan input =
      input_of({{"a", text_type}, {"b", text_type}, {"c", text_type}}, {.header = false, .separator = ','});
  for (unsigned seed = 0; seed < 240; ++seed) {
    std::mt19937 random(seed);
    const std::string text = random_csv(random, seed % 40 == 0 ? 1200 : 16, std::array{3U, 30U, 2000U}[seed % 3]);
    CAPTURE(seed, text);
    const Transcript expected = NaiveCsv(text).read();
    const std::string path = scratch.write("input", text);
    const Transcript rows = read_file(input, path, {1U << 16U});
    REQUIRE(without_reasons(rows) == expected);
    REQUIRE(read_file(input, path, {1 + (random() % 9), 1 + (random() % 4)}) == rows);
    for (const CsvScanner scanner : csv_scanners()) {
      REQUIRE(read_file(input, path, {10 + (random() % 4000), 3, scanner}) == rows);
    }
    REQUIRE(read_pipe(input, text, 1 + (random() % 50), {1 + (random() % 64), 2}) == rows);
  }
}

TEST_CASE("random numbers read as the value parser reads them") {
  const Scratch scratch;
  std::mt19937 random(1);
  const std::vector<FieldType> types = {
      int_type,           cents_type,          time_type,           {Type::decimal, 0},
      {Type::decimal, 9}, {Type::decimal, 12}, {Type::decimal, 25}, float_type};
  for (const FileSpec& keys :
       {FileSpec{.epoch_unit = TimeUnit::ms}, FileSpec{.null = {"7"}, .epoch_unit = TimeUnit::ms},
        FileSpec{.epoch_unit = TimeUnit::s}}) {
    for (const FieldType type : types) {
      InputPlan input = input_of({{"x", type}}, keys);
      const ValueParser parser(keys);
      std::string content = "x\r\n";
      Transcript expected;
      while (expected.size() < 1000) {
        std::string text(1 + (random() % 19), '0');
        for (char& c : text)
          c = random() % 14 == 0 ? "....-/:"[random() % 7] : static_cast<char>('0' + (random() % 10));
        content += text + "\r\n";
        Value value;
        Int128 wide = 0;
        const bool is_good = parser.spells_null(text) || parser.parse(text, type, value, {}, &wide) == Flaw::none;
        expected.push_back(std::to_string(expected.size() + 2) + (is_good ? ": " + joined({&value, 1}) : "!"));
      }
      const std::string path = scratch.write("input", content);
      CHECK(without_reasons(read_file(input, path)) == expected);
      CHECK(without_reasons(read_file(input, path, {999, 1, portable_csv_scanner()})) == expected);
    }
  }
}

TEST_CASE("all scanners take plain and quoted rows") {
  for (const CsvScanner scanner : csv_scanners()) {
    for (std::size_t shift = 1; shift < 70; ++shift) {
      const std::string text = std::string(shift, 'x') + ",\"a,\"\"\"\r\n\"\",é\r\n";
      const std::string padded = text + std::string(64, '"');
      std::vector<std::uint32_t> marks(text.size() + spare_marks);
      const CsvScan scan = scanner.scan({padded.data(), text.size()}, ',', 100, marks.data());
      REQUIRE((scan.is_regular && scan.has_crlf && scan.has_non_ascii && scan.lines == 2));
      marks.resize(scan.marks);
      const auto at = static_cast<std::uint32_t>(100 + shift);
      REQUIRE(marks == std::vector{at, at + 8, at + 11, at + 15});
    }
  }
}

}  // namespace
}  // namespace weir::test
