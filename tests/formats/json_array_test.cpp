#include <fmt/format.h>

#include <weir/files.hpp>

#include "formats/compressed.hpp"
#include "formats/json_checks.hpp"
#include "io/text/line_stream.hpp"
#include "types/limits.hpp"

namespace weir::test {
namespace {

InputPlan array_input() { return input_of({{"n", int_type}, {"s", text_type}}, {.format = Format::jsonl}); }

TEST_CASE("a JSON array reads as its objects, each with the line on which it begins") {
  const std::string content =
      "\r\n [\r\n  {\r\n    \"n\": 1,\r\n    \"s\": \"],{\\\"\\\\\"\r\n  },\n\n  {\"n\": \"x\"}\r,\r"
      "{\"s\": [1,\n   2], \"n\":\nNaN}\n]\n\n";
  const Transcript rows = read_every_way(array_input(), content);
  REQUIRE(without_reasons(rows) == Transcript{"3: 1|],{\"\\", "8!", "10: null|[1, 2]"});
  CHECK(rows[1].ends_with(R"(<{"n": "x"}>)"));
  CHECK(read_every_way(array_input(), gzipped(content)) == rows);
  std::string wide = "\xFF\xFE";
  for (const char letter : content) wide += {letter, '\0'};
  CHECK(read_every_way(array_input(), wide) == rows);
}

TEST_CASE("objects that share a line are told apart, and a bad one is named") {
  const Transcript rows = read_every_way(array_input(), R"([{"n":1},{"n":2},{"n":"x"},7,"a]",[{}],{"n":1
2},{"n":3}])");
  REQUIRE(without_reasons(rows) == Transcript{"1: 1|null", "2: 2|null", "1!", "1!", "1!", "1!", "1!", "8: 3|null"});
  CHECK(mentions(rows[2], "object 3 of the array: n:"));
  CHECK(mentions(rows[4], "not a JSON object"));
  CHECK(mentions(rows[6], "malformed JSON"));
}

TEST_CASE("an empty array has no rows, arrays may follow each other, and a log's bracket is no array") {
  CHECK(read_every_way(array_input(), " [ ] ").empty());
  CHECK(read_every_way(array_input(), " \n ").empty());
  CHECK(read_every_way(array_input(), "[]\n[{\"n\":1}]\n[{\"n\":2}]") == Transcript{"2: 1|null", "3: 2|null"});
  CHECK(without_reasons(read_every_way(array_input(), "[INFO] up\n{\"n\":1}")) == Transcript{"1!", "2: 1|null"});
}

TEST_CASE("a JSON array that is cut short or broken is an error") {
  const std::string whole = "[\n{\"n\":1,\"s\":\"a\\n\"},\n{\"n\":2}\n]";
  for (std::size_t size = 1; size < whole.size(); ++size) {
    CAPTURE(size);
    CHECK(mentions(failure_every_way(array_input(), whole.substr(0, size)), "ends early"));
  }
  CHECK(mentions(failure_every_way(array_input(), "[{},\n{\"a\":{},\n{}\n]"), "2: the JSON array ends early"));
  CHECK(mentions(failure_every_way(array_input(), "[{}\n{}]"), "2: malformed JSON: a comma"));
  CHECK(
      mentions(failure_every_way(array_input(), "[{},\n\n]"), "3: malformed JSON: an object of the array is missing"));
  CHECK(mentions(failure_every_way(array_input(), "[{},\n{\"s\":\"a}\n]"), "2: malformed JSON: a string"));
  CHECK(mentions(failure_every_way(array_input(), "[{}]\n{}"), "2: other text follows"));
}

TEST_CASE("an array's object on a pipe does not wait for the next") {
  Pipe pipe;
  InputPlan input = array_input();
  input.file.path = pipe.path();
  ReaderDriver driver(input, {});
  pipe.write(R"([{"n":1})");
  CHECK(driver.drain() == Claim::nothing_yet);
  CHECK(driver.rows == Transcript{"1: 1|null"});
}

TEST_CASE("an array on one line may be longer than a row, and is held a chunk at a time") {
  const Scratch scratch;
  const std::string object = R"({"n":1,"s":")" + std::string(1000, 'x') + "\"},";
  std::string content = "[";
  for (int row = 0; row < 5000; ++row) content += object;
  InputFile file(scratch.write("input", content + "{}]"));
  LineStream stream(file, "", true);
  std::size_t rows = 0;
  std::size_t largest = 0;
  while (stream.lines().more_follows && stream.fill(8192)) {
    rows += std::ranges::count(stream.lines().text, '\n');
    largest = std::max({largest, stream.lines().text.size(), stream.element_places().size()});
    stream.consume(stream.lines().text.size());
  }
  CHECK(rows == 5001);
  CHECK(largest < 8192 + object.size());

  const std::string too_long = "[{\"s\":\"" + std::string(limits::row_bytes + 100000, 'x') + "\"},\n{\"n\":2}]";
  CHECK(without_reasons(read_file(array_input(), scratch.write("input", too_long))) == Transcript{"1!", "2: 2|null"});
}

TEST_CASE("a JSON array is resumed from a mark") {
  const std::string between = GENERATE(",", ",\n\n");
  std::string content = "[{}";
  for (int n = 1; n < 9000; ++n) content += fmt::format("{}{{\"n\":{}}}", between, n);
  CHECK(check_json_resumes(array_input(), content + "]", 9000).size() == 9000);
}

TEST_CASE("the lines of a file that is cut short are its whole rows") {
  const Scratch scratch;
  const auto lines_of_file = [&](const std::string& content, bool is_cut_short) {
    std::string text;
    read_lines(
        {.path = scratch.write("in.json", content)}, [&](std::string_view lines) { text += lines; }, is_cut_short);
    return text;
  };
  CHECK(lines_of_file("{}\n{\"n\":1}", false) == "{}\n{\"n\":1}\n");
  for (const std::string& cut :
       {std::string("{}\n{}\n{\"n"), std::string("[{},{},{\"n"), gzipped("[{},{},{\"n", true)}) {
    CHECK(lines_of_file(cut, true) == "{}\n{}\n");
  }
  CHECK_THROWS_AS(lines_of_file("[{},{},{\"n", false), Error);
}

TEST_CASE("a bare NaN or Infinity is null") {
  CHECK(read_every_way(array_input(),
                       "{\"n\":NaN,\"s\":Infinity}\n{\"n\":-Infinity,\"s\":\"NaN\"}\n{\"x\":[NaN],\"n\":1}") ==
        Transcript{"1: null|null", "2: null|NaN", "3: 1|null"});
}

TEST_CASE("the fields of a JSON array are found, also behind a NaN") {
  const Scratch scratch;
  const std::string content = "[{\"a\": NaN, \"b\": true},\n {\"a\": -Infinity},\n {\"a\":\n 1.5}]";
  const std::vector<Field> fields = read_fields({.path = scratch.write("in.json.gz", gzipped(content))});
  REQUIRE(fields.size() == 2);
  CHECK(fields[0].name + ":" + to_string(fields[0].type) == "a:decimal(1)");
  CHECK(fields[1].name + ":" + to_string(fields[1].type) == "b:bool");
}

}  // namespace
}  // namespace weir::test
