#include <array>
#include <random>

#include "csv_checks.hpp"
#include "types/limits.hpp"

namespace weir::test {
namespace {

InputPlan titles(FileSpec file = {}) { return input_of({{"id", int_type}, {"title", text_type}}, std::move(file)); }
InputPlan places(FileSpec file = {}) { return input_of({{"city", text_type}, {"shop", text_type}}, std::move(file)); }

TEST_CASE("the header again is not a row") {
  for (const std::string again : {"city,shop", "\uFEFFcity,shop", "\xEF\xBB\xBF\"city\",\"shop\"", "\"city\",\"shop\"",
                                  " CITY , Shop", "city,shop,", "city,shop\r"}) {
    CAPTURE(again);
    const std::string content = "city,shop\n" + again + "\n1,2\n" + again + "\n3,4\n" + again + "\n";
    for (const FieldType type : {text_type, int_type}) {
      InputPlan input = input_of({{"city", type}, {"shop", type}});
      CHECK(read_with_any_stops(input, content) == Transcript{"3: 1|2", "5: 3|4"});
      input.used[0] = false;
      CHECK(read_every_way(input, content) == Transcript{"3: 2", "5: 4"});
      input.used[1] = false;
      CHECK(read_every_way(input, content) == Transcript{"3: ", "5: "});
    }
  }
  // These names are good values of their columns.
  CHECK(read_every_way(input_of({{"t", bool_type}, {"2024", int_type}}), "t,2024\nf,1\nt,2024\n") ==
        Transcript{"2: false|1"});
  CHECK(read_every_way(input_of({{"a", int_type}}), ",a\n0,1\n,a\n0,2\n") == Transcript{"2: 1", "4: 2"});
}

TEST_CASE("a row that is only like the header is a row") {
  CHECK(read_every_way(places(), "city,shop\ncity,a\nshop,shop\n") == Transcript{"2: city|a", "3: shop|shop"});
  CHECK(read_every_way(input_of({{"city", text_type}}), "city,shop\ncity,a\n") == Transcript{"2: city"});
  CHECK(read_every_way(input_of({{"city", text_type}}), "city\ncity\n") == Transcript{"2: city"});
  CHECK(read_every_way(places({.header = false}), "city,shop\n") == Transcript{"1: city|shop"});
}

TEST_CASE("a header with other columns stops the reading") {
  for (const std::string again : {"shop,city", "\xEF\xBB\xBFshop,city", "id,city,shop"}) {
    CHECK(mentions(error_every_way(places(), "city,shop\nOslo,a\n" + again + "\nb,Lima\n"), "in another order"));
  }
  CHECK(error_every_way(titles(), "id,title\n1,2\ntitle,id\n3,4\n").starts_with("3: \"title,id\" is a header"));
  CHECK(read_every_way(places(), "city,shop,x,y\na,b,,\ncity,shop,y,z\nc,d,,\n") == Transcript{"2: a|b", "4: c|d"});
}

TEST_CASE("rows above the header are not skipped as a title") {
  CHECK(error_every_way(titles(), "1,a\nid,title\n").starts_with("2: this is the header"));
  CHECK(error_every_way(places(), "Bonn,a\n\nBern,b\ncity,shop\nlima,c\n").starts_with("4: this is the header"));
  CHECK(read_every_way(titles(), "Films,all\n2024,March\nid,title\n1,a\n") == Transcript{"4: 1|a"});
  CHECK(read_every_way(places(), "Shops, all\nMarch,\ncity,shop\na,b\n") == Transcript{"4: a|b"});
}

TEST_CASE("joined files with no header lose their byte-order marks") {
  CHECK(read_with_any_stops(places({.header = false}),
                            "a,b\n\xEF\xBB\xBF"
                            "c,d\n\xEF\xBB\xBF\"e\nf\",g\n") == Transcript{"1: a|b", "2: c|d", "3: e\nf|g"});
}

TEST_CASE("a separator that ends the header alone, or every row alone, is not a cell") {
  const Scratch scratch;
  for (const char* content :
       {"id,title\n1,a,\n2,,\n", "id,title,\n1,a\n2,\n", "id;title\r\n1;\"a\"; \r\n2;;\r\n",
        "id\ttitle\t\n1\ta\n2\t\nid\ttitle\t\n", "id,title\n1,a,\n2,,\nid,title\n", "id,title,\n1,a,\n2,,\n"}) {
    CAPTURE(content);
    CHECK(read_with_any_stops(titles(), content) == Transcript{"2: 1|a", "3: 2|null"});
    CHECK(names_in({.path = scratch.write("input", content)}) == std::vector<std::string>{"id", "title"});
  }
  CHECK(read_every_way(titles({.header = false}), "1|a|\n2||\n") == Transcript{"1: 1|a", "2: 2|null"});
  CHECK(read_every_way(titles(), "id,title\n\nid,title\n1,a,\n") == Transcript{"4: 1|a"});
}

TEST_CASE("a separator that ends only some rows makes bad rows") {
  CHECK(without_reasons(read_every_way(titles(), "id,title\n1,a\n2,b,\n3,c\n")) ==
        Transcript{"2: 1|a", "3!", "4: 3|c"});
  CHECK(without_reasons(read_every_way(titles(), "id,title\n1,a,\n2,b,\n3,c,d\n4,e\n")) ==
        Transcript{"2: 1|a", "3: 2|b", "4!", "5!"});
  CHECK(without_reasons(read_every_way(places(), "city,shop\nRome, Ohio,\n\nLima,b\n")) ==
        Transcript{"2!", "4: Lima|b"});
  CHECK(without_reasons(read_every_way(places(), "city,shop,\nRome,\nLima,b,\n")) == Transcript{"2!", "3: Lima|b"});
}

TEST_CASE("with no header, a file and a pipe find the same separator") {
  CHECK(without_reasons(read_every_way(titles({.header = false}), "Films, all\n1;a\n2;b\n")) ==
        Transcript{"1!", "2: 1|a", "3: 2|b"});
  CHECK(read_every_way(places({.header = false}), "a;b,c\nd;e\n") == Transcript{"1: a|b,c", "2: d|e"});
}

TEST_CASE("between tabs, a quoted line break whose lines are rows too is ambiguous") {
  const std::string content = "id\ttitle\n1\t\"Heroes\n\n2\tsingle 12\"\n3\t\"x\"\n";
  CHECK(error_every_way(titles(), content).starts_with("2: the quote that opens here is ambiguous"));
  CHECK(read_with_any_stops(titles({.quote = false}), content) ==
        Transcript{"2: 1|\"Heroes", "4: 2|single 12\"", "5: 3|\"x\""});
  CHECK(read_with_any_stops(titles({.quote = true}), content) == Transcript{"2: 1|Heroes\n\n2\tsingle 12", "5: 3|x"});
  CHECK(mentions(error_every_way(places(), "city\tshop\n\"a\tb\nc\td\"\n"), "quote = \"\""));

  CHECK(read_every_way(titles(), "id\ttitle\n1\t\"a\nb\"\n") == Transcript{"2: 1|a\nb"});
  CHECK(read_every_way(titles(), "id\ttitle\n1\t\"a\nb\tc\"\n") == Transcript{"2: 1|a\nb\tc"});
  CHECK(read_every_way(titles(), "id,title\n1,\"a\n2,b\"\n") == Transcript{"2: 1|a\n2,b"});
  CHECK(mentions(read_every_way(titles(), "id\ttitle\n1\t\"Weird Al\" live\n")[0], "quote = \"\""));
}

TEST_CASE("with escape, a dump reads as the database had it") {
  CHECK(read_with_any_stops(titles({.header = false, .quote = false, .escape = true}),
                            "\\N\t\\N\n1\t\\\\N\n2\ta\\tb\\nc\\\\\n3\ta\\\tb\\\nc\\\t\n4\t\"x\n") ==
        Transcript{"1: null|null", "2: 1|\\N", "3: 2|a\tb\nc\\", "4: 3|a\tb\nc\t", "6: 4|\"x"});
  CHECK(read_with_any_stops(titles({.escape = true}),
                            "id,title\r\n1,\"5\\\"\"\r\n2,\"a\\\\\"\r\n3,a\\,b\\\r\nc\r\n4,\"\"\"\"\r\n") ==
        Transcript{"2: 1|5\"", "3: 2|a\\", "4: 3|a,b\r\nc", "6: 4|\""});
  CHECK(without_reasons(read_every_way(titles({.escape = true}), "id,title\n1,a\n2,b\\\nc\\\n")) ==
        Transcript{"2: 1|a", "3!"});
}

TEST_CASE("random escaped text reads back") {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    const bool is_quoted = round % 2 == 0;
    const std::string quote = is_quoted ? "\"" : "";
    std::string content;
    Transcript expected;
    for (int id = 0, line = 1; id < 20; ++id, ++line) {
      expected.push_back(std::to_string(line) + ": " + std::to_string(id) + "|");
      content += std::to_string(id) + "\t" + quote;
      for (auto left = 1 + (random() % 6); left > 0; --left) {
        const char letter = "aN\\\t\n\""[random() % 6];
        expected.back() += letter;
        if (letter != 'a' && letter != 'N' && (letter != '"' || is_quoted)) content += '\\';
        content += letter;
        if (letter == '\n') ++line;
      }
      content += quote + "\n";
    }
    CHECK(read_every_way(titles({.header = false, .quote = is_quoted, .escape = true}), content) == expected);
  }
}

TEST_CASE("escaped line ends past the size limit are one bad row for each limit") {
  const Scratch scratch;
  std::string content = "id,title\n1,";
  while (content.size() < limits::row_bytes + 100'000) content += std::string(30'000, 'x') + "\\\n";
  content += "x\n2,b\n";
  const Transcript rows =
      without_reasons(read_file(titles({.escape = true}), scratch.write("input", content), {100'000, 2}));
  REQUIRE(rows.size() == 3);
  CHECK(rows.back().ends_with(": 2|b"));
  CHECK(without_reasons(read_pipe(titles({.escape = true}), content, 60'000, {100'000})) == rows);
}

TEST_CASE("without escape, what looks like a dump names the key") {
  for (const std::string row :
       {"1\t\\N", "\\N\ta", "1\ta\\tb", "1\tNote:\\nsee", "1\tC:\\\\temp", "1\ta\\\\b", "1\ta\\\tb", "1,\\N",
        "1,\"5\\\" disk\"", "1,\"a\\\nb\"", "1,\"C:\\\\temp\"", "1,a\\,b"}) {
    const std::string header = row.find('\t') != std::string::npos ? "id\ttitle\n" : "id,title\n";
    const Transcript rows = read_every_way(titles(), header + row + "\n");
    REQUIRE(without_reasons(rows) == Transcript{"2!"});
    CHECK(mentions(rows[0], "escape = '\\'"));
  }
  CHECK(error_every_way(titles(), "id\ttitle\n1\ta\\\nb\n").starts_with("3: the row has too few cells"));
  CHECK(error_every_way(places(), "city\tshop\nx\ty\na\\\nb\tc\n").starts_with("3: the row has too few cells"));
  CHECK(read_every_way(titles({.null = {"\\N"}}), "id\ttitle\n\\N\t\\N\n") == Transcript{"2: null|null"});
  CHECK(read_every_way(titles({.escape = false}), "id\ttitle\n1\t\\N\n2\ta\\tb\n") ==
        Transcript{"2: 1|\\N", "3: 2|a\\tb"});
}

TEST_CASE("without escape, ordinary backslashes are text") {
  for (const std::string text :
       {R"(C:\new\table)", R"(see D:\temp)", R"(C:\dir\)", R"(\\nas\temp)", R"(\\server\share)", R"(..\new)",
        R"(data\today.csv)", R"(CORP\anna)", R"(\d+\t)", R"({"a":"x\ny"})", R"(\)", R"(\New)"}) {
    for (const std::string separator : {",", "\t"}) {
      CHECK(read_every_way(titles(), "id" + separator + "title\n1" + separator + text + "\n2" + separator + "b\n") ==
            Transcript{"2: 1|" + text, "3: 2|b"});
    }
  }
  CHECK(read_every_way(titles(), "id,title\n1,a\\nb\n2,\"\\N\"\n") == Transcript{"2: 1|a\\nb", "3: 2|\\N"});
}

TEST_CASE("random mixes of all these read alike, or stop alike, from a file and a pipe") {
  const std::vector<std::string> pieces = {"1",           "2,5",          "2.5", "a",  "\t",  "\t",     "\n",
                                           "\n",          "\r\n",         "\"",  "\\", "\\N", "1\ta\n", "2\tb\t\n",
                                           "id\ttitle\n", "\xEF\xBB\xBF", " ",   "\r"};
  const std::array<std::optional<bool>, 4> settings = {std::nullopt, std::nullopt, true, false};
  const auto rows_of = [](auto read) -> std::optional<Transcript> {
    try {
      return read();
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  const Scratch scratch;
  int stopped = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    const InputPlan input =
        input_of({{"id", seed % 3 == 0 ? text_type : float_type}, {"title", text_type}},
                 {.header = seed % 4 != 0, .quote = settings[random() % 4], .escape = settings[random() % 4]});
    std::string content = !input.file.header ? "" : seed % 5 == 0 ? "id\ttitle\t\n" : "id\ttitle\n";
    for (int piece = 0; piece < 14; ++piece) content += pieces[random() % pieces.size()];
    CAPTURE(seed, content);
    const std::string path = scratch.write("input", content);
    const auto rows = rows_of([&] { return read_file(input, path); });
    REQUIRE(rows_of([&] { return read_file(input, path, {1 + (seed % 7), 3, portable_csv_scanner()}); }) == rows);
    REQUIRE(rows_of([&] { return read_pipe(input, content, 1 + (seed % 3), {1 + (seed % 5), 2}); }) == rows);
    stopped += rows ? 0 : 1;
  }
  CHECK((stopped > 0 && stopped < 500));
}

}  // namespace
}  // namespace weir::test
