#include <sys/stat.h>

#include "csv_checks.hpp"
#include "types/limits.hpp"

namespace weir::test {
namespace {

using namespace std::string_literals;

InputPlan sales(FileSpec file = {}) { return input_of({{"shop", text_type}, {"amount", cents_type}}, std::move(file)); }

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += {static_cast<char>(big_endian ? unit >> 8U : unit), static_cast<char>(big_endian ? unit : unit >> 8U)};
  }
  return bytes;
}

TEST_CASE("CSV as people save it reads like a clean file") {
  struct Saved {
    std::string content;
    int first_line = 2;
    int second_line = 3;
    FileSpec file{};
  };
  const std::vector<Saved> files = {
      {"shop,amount\nCafé,1234.5\nBar,2\n"},
      {"\xEF\xBB\xBFshop,amount\r\nCafé,1234.5\r\nBar,2"},
      {"shop,amount\rCafé,1234.5\rBar,2\r"},
      {"shop,amount\r\r\nCafé,1234.5\r\r\nBar,2\r\r\n", 3, 5},
      {"SHOP;Amount\nCafé;1234,5\n;\n ; \nBar;2\n", 2, 5},
      {"shop\tamount\nCafé\t1234,50\nBar\t2,00\n"},
      {"amount|x|shop\n1234.5||Café\n2|a,b|Bar\n"},
      {"sep=;\nshop;amount\nCafé;1234,5\nBar;2\n", 3, 4},
      {"Sales, March\n\"by shop\",\n\nshop,amount\nCafé,1234.5\nBar,2\n\n", 5, 6},
      {" shop , amount \n Café , 1234.5\n \"Bar\" ,\t2 \n"},
      {"\"shop\",\"amount\"\n\"Café\",\"1234.5\"\n\"Bar\",\"2\"\n"},
      {"shop,amount,\nCafé,1234.5,\nBar,2,\n"},
      {"shop,amount,\"a\nnote\"\nCafé,1234.5,\"x\r\ny\"\nBar,2,\xE9\n", 3, 5},
      {as_utf16(u"\uFEFFshop\tamount\r\nCafé\t1234.5\r\nBar\t2\r\n", false)},
      {as_utf16(u"\uFEFFshop,amount\nCafé,1234.5\nBar,2", true)},
      {as_utf16(u"shop,amount\nCafé,1234.5\nBar,2\n", false), 2, 3, {.encoding = "UTF-16LE"}},
      {as_utf16(u"shop,amount\nCafé,1234.5\nBar,2\n", true), 2, 3, {.encoding = "UTF-16BE"}},
      {"shop,amount\nCaf\xE9,1234.5\nBar,2\n", 2, 3, {.encoding = "windows-1252"}},
      {"shop,amount\nCafé,\"1,234.5\"\nBar,2\n", 2, 3, {.thousands_mark = ','}},
      {"shop;amount\nCafé;1.234,5\nBar;2\n", 2, 3, {.thousands_mark = '.'}},
      {"shop:amount\nCafé:1234.5\nBar:2\n", 2, 3, {.separator = ':'}},
      {"Café,1234.5\nBar,2\n", 1, 2, {.header = false}},
      {"\nCafé\t1234.5\nBar\t2\n", 2, 3, {.header = false}},
  };
  for (const Saved& saved : files) {
    CAPTURE(saved.content);
    CHECK(read_every_way(sales(saved.file), saved.content) ==
          Transcript{std::to_string(saved.first_line) + ": Café|1234.50",
                     std::to_string(saved.second_line) + ": Bar|2.00"});
  }
  CHECK(read_every_way(input_of({{"größe", int_type}}), "GRÖßE\n5\n") == Transcript{"2: 5"});
}

TEST_CASE("with no header, the types help to find the separator") {
  const InputPlan input = input_of({{"id", int_type}, {"note", text_type}}, {.header = false});
  CHECK(read_every_way(input, "1,a; b\n") == Transcript{"1: 1|a; b"});
  CHECK(read_every_way(input, "1;a, b\n") == Transcript{"1: 1|a, b"});
}

TEST_CASE("CSV with no rows") {
  for (const char* content : {"", "\n\n", "\xEF\xBB\xBF", "shop,amount", "shop,amount\r\n", "shop;amount\n;\n"}) {
    CHECK(read_every_way(sales(), content).empty());
  }
}

TEST_CASE("a header is found with no fields to go by") {
  const Scratch scratch;
  for (const char* content : {"a,b c", "a,b c\n1,2\n", "sep=:\na:b c\n", "Title;\n;\na;\"b c\"\r\n1,5;x\r\n",
                              "Sales, by shop, March\n\na\tb c\n1\t2\n"}) {
    CHECK(names_in({.path = scratch.write("input", content)}) == std::vector<std::string>{"a", "b c"});
  }
  CHECK(names_in({.path = scratch.write("input", "a\n1\n")}) == std::vector<std::string>{"a"});
}

TEST_CASE("CSV nulls and quotes") {
  CHECK(
      read_every_way(sales({.null = {"NA", "-1"}}),
                     "shop,amount\n\"\",\"\"\n,1\nNA,-1\n\"a \"\"b\"\", c\",NA\n5\" disk,\n\" x \",-2\n") ==
      Transcript{"2: |null", "3: null|1.00", "4: null|null", "5: a \"b\", c|null", "6: 5\" disk|null", "7:  x |-2.00"});
}

TEST_CASE("a bad CSV row names its cause, and the next row is read") {
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"a;twelve", "amount: \"twelve\" is not a decimal(2)"},
      {"a;1,234", "decimal_mark"},
      {"a;1.234,5", "thousands_mark = \".\""},
      {"a;NA", "null = ['NA']"},
      {"Caf\xE9;x", "shop: \"Caf\\xE9\" is not UTF-8"},
      {"a", "1 cell, but the header has 2"},
      {"a;1;2", "3 cells, but the header has 2"},
      {"\"a;1", "unclosed quote"},
      {"\"a\"b;1", "text follows a closing quote"},
  };
  for (const auto& [row, reason] : rows) {
    for (const std::string last : {"z;3\n", "\"z\";3\n"}) {
      const Transcript read = read_every_way(sales(), "shop;amount\nx;1\n" + row + "\ny;2\n" + last);
      REQUIRE(without_reasons(read) == Transcript{"2: x|1.00", "3!", "4: y|2.00", "5: z|3.00"});
      CHECK(mentions(read[1], reason));
      CHECK(read[1].ends_with("<" + row + ">"));
    }
  }
}

TEST_CASE("a file that cannot be read as declared is refused when it is opened") {
  CHECK(mentions(error_of_opening(sales(), "Title\nshop,amuont\na,1\n"),
                 ":2: there is no column \"amount\". The header has \"shop\", \"amuont\". Did you mean \"amuont\"?"));
  CHECK(mentions(error_of_opening(sales(), "a,1\nb,2\n"), "header = false"));
  CHECK(mentions(error_of_opening(sales(), "shop:amount\n"), "set separator"));
  CHECK(mentions(error_of_opening(sales(), "{\"shop\":\"a\"}\n"), "format = \"jsonl\""));
  CHECK(mentions(error_of_opening(sales(), "shop,amount,amount\n"), "two columns"));
  CHECK(mentions(error_of_opening(sales(), "\x1F\x8B\x08\0\0\0\0\0"s), "gzip"));
  CHECK(mentions(error_of_opening(sales(), "PK\x03\x04...."), ".xlsx"));
  CHECK(mentions(error_of_opening(sales(), "shop,amount" + std::string(limits::fields, ',')), "the limit is 4096"));
  CHECK(mentions(error_of_opening(sales({.header = false}), "a;1,5\n"), "separator = \";\""));
  CHECK(mentions(error_of_opening(sales({.encoding = "runes"}), ""), "encoding \"runes\""));
  CHECK_THROWS_AS(read_file(sales(), "no/such/file.csv"), Error);
  CHECK_THROWS_AS(read_file(sales(), "."), Error);
}

TEST_CASE("unused CSV fields are not checked, and come back in a whole row") {
  const Scratch scratch;
  const std::string content = "n,id,t\nmany,\"a\"\"\",5\n7,b,\n";
  InputPlan input = input_of({{"id", text_type}, {"n", int_type}, {"t", time_type}, {"absent", int_type}},
                             {.path = scratch.write("input", content)});
  input.used = {true, false, false, false};
  ReaderDriver driver(input, {3, 2});
  driver.drain();
  CHECK(driver.rows == Transcript{"2: a\"", "3: b"});
  CHECK(driver.whole_rows == Transcript{"2: a\"|many|5|null", "3: b|7|null|null"});
  CHECK(driver.texts == Transcript{"many,\"a\"\"\",5", "7,b,"});
  CHECK(driver.input_bytes == content.size());
}

TEST_CASE("a pipe's rows are handed on as they come") {
  Pipe pipe;
  const InputPlan input = sales({.path = pipe.path()});
  ReaderDriver driver(input, {});
  CHECK(driver.reader->is_live());
  CHECK(driver.reader->descriptor());
  const std::vector<std::pair<std::string, std::size_t>> steps = {
      {"", 0}, {"shop,amount\na,1", 0}, {"\r", 1}, {"\nb,2\n\"c\n", 2}, {"d\",3\n", 3}};
  for (const auto& [sent, rows] : steps) {
    pipe.write(sent);
    CHECK(driver.drain() == Claim::nothing_yet);
    CHECK(driver.rows.size() == rows);
  }
  CHECK(driver.rows == Transcript{"2: a|1.00", "3: b|2.00", "4: c\nd|3.00"});
}

TEST_CASE("a pipe's misspelt header is refused at once") {
  Pipe pipe;
  const InputPlan input = sales({.path = pipe.path()});
  ReaderDriver driver(input, {});
  pipe.write("shop,amuont\n");
  CHECK_THROWS_AS(driver.drain(), Error);
}

TEST_CASE("a FIFO with no writer yet has not ended") {
  const Scratch scratch;
  const InputPlan input = input_of({{"n", int_type}}, {.path = scratch.path("fifo"), .header = false});
  REQUIRE(::mkfifo(input.file.path.c_str(), 0600) == 0);
  ReaderDriver driver(input, {});
  CHECK(driver.drain() == Claim::nothing_yet);
  scratch.write("fifo", "1\n");
  CHECK(driver.drain() == Claim::ended);
  CHECK(driver.rows == Transcript{"1: 1"});
}

TEST_CASE("a row past the size limit is one bad row") {
  const Scratch scratch;
  const std::string content = "shop,amount\na,1\n" + std::string(limits::row_bytes + 300'000, 'x') + ",2\r\nb,3\n";
  for (const Transcript& rows : {read_file(sales(), scratch.write("input", content), {100'000, 2}),
                                 read_pipe(sales(), content, 60'000, {100'000})}) {
    REQUIRE(without_reasons(rows) == Transcript{"2: a|1.00", "3!", "4: b|3.00"});
    CHECK(mentions(rows[1], "4 MiB"));
  }
}

TEST_CASE("an unclosed quote far from any other is one bad row") {
  const Scratch scratch;
  InputPlan input = sales();
  input.used = {false, true};
  std::string content = "shop,amount\n\"a,1\n";
  std::size_t rows = 1;
  for (; content.size() < limits::row_bytes + 300'000; ++rows) content += std::string(30'000, 'x') + ",2\n";
  for (const Transcript& read : {read_file(input, scratch.write("input", content + "z\",3\n"), {100'000, 2}),
                                 read_pipe(input, content + "z\",3\n", 60'000, {100'000})}) {
    REQUIRE(read.size() == rows + 1);
    CHECK(mentions(read[0], "2! unclosed quote"));
    CHECK(read.back() == std::to_string(rows + 2) + ": 3.00");
  }
}

}  // namespace
}  // namespace weir::test
