#include "read_checks.hpp"
#include "types/limits.hpp"

namespace weir::test {
namespace {

InputPlan json_input(std::vector<Field> fields, FileSpec file = {}) {
  file.format = Format::jsonl;
  return input_of(std::move(fields), std::move(file));
}

TEST_CASE("JSON lines in any shape") {
  const InputPlan input = json_input({{"id", text_type}, {"buyer.paid", cents_type}, {"t", time_type}});
  const std::vector<std::pair<std::string, std::string>> lines = {
      {R"({"id":"a","buyer":{"paid":1.5},"t":5})", "a|1.50|5"},
      {R"({"id":7.50,"buyer":{"paid":"2"},"t":"1970-01-01T00:00:01Z"})", "7.50|2.00|1000"},
      {R"({"id":true,"buyer":{"paid":92233720368547758.07},"t":-1})", "true|92233720368547758.07|-1"},
      {R"({"id":"","buyer":{"paid":""},"t":null})", "|null|null"},
      {R"( { "t" : 1 , "buyer.paid" : 1e2 , "id" : "\u00e9\n\"\ud83d\ude00" } )", "é\n\"😀|100.00|1"},
      {R"({"x":[{"id":"no"},[]],"big":123456789012345678901234,"\u0069d":"é","buyer":null})", "é|null|null"},
      {R"({"id":"first","id":"last"})", "last|null|null"},
      {"{\"id\":\"a\",\"unused\":\"\xE9\"}", "a|null|null"},
      {R"({"id":{"a":[1, "}"]}})", R"({"a":[1, "}"]}|null|null)"},
      {"{}", "null|null|null"},
  };
  std::string content = "\xEF\xBB\xBF";
  Transcript expected;
  for (int round = 0; round < 2; ++round) {
    for (const auto& [line, row] : lines) {
      expected.push_back(std::to_string((expected.size() * 2) + 1) + ": " + row);
      content += line + (round == 0 ? "\n\n" : "\r\n \r\n");
    }
  }
  CHECK(read_every_way(input, content) == expected);
}

TEST_CASE("a bad JSON line names its cause, and the next line is read") {
  const InputPlan input = json_input({{"n", int_type}});
  const std::string good = "{\"n\":1,\"x\":2}\n";
  std::vector<std::pair<std::string, std::string>> lines = {
      {R"({"n":1.5,"x":2})", "n: \"1.5\" is not an int"},
      {R"({"n":true,"x":2})", "is not an int"},
      {R"({"n":9223372036854775808,"x":2})", "out of range"},
      {R"({"n":{"a":1}})", "is not an int"},
      {R"({"n":"\ud83d"})", "surrogate"},
      {"[1]", "not a JSON object"},
      {"{\"x\":" + std::string(limits::json_depth, '[') + std::string(limits::json_depth, ']') + "}", "128"},
  };
  for (const char* value :
       {"02",          "2.",     "-",    "1e",    ".5",    "+1",      "tru", "truex", "Nan",  "NaNa", "\"a", "\"\\x\"",
        "\"\\u12g4\"", "\"\t\"", "[1,]", "[1 2]", "{1:2}", "{\"a\"}", "2,",  "2}",    "2} {", "[2",   "'a'", ""}) {
    lines.emplace_back(std::string(R"({"n":1,"x":)") + value + "}", "malformed JSON");
  }
  for (const auto& [line, reason] : lines) {
    CAPTURE(line);
    const Transcript read = read_every_way(input, good + line + "\n" + good);
    REQUIRE(without_reasons(read) == Transcript{"1: 1", "2!", "3: 1"});
    CHECK(mentions(read[1], reason));
    CHECK(read[1].ends_with("<" + line + ">"));
  }
}

TEST_CASE("an input's marks apply to JSON strings, not to JSON numbers") {
  const InputPlan input = json_input({{"x", float_type}}, {.null = {"NA", "-1"}, .thousands_mark = '.'});
  CHECK(read_every_way(input, "{\"x\":1.250}\n{\"x\":\"1.250,5\"}\n{\"x\":\"NA\"}\n{\"x\":-1}") ==
        Transcript{"1: 1.25", "2: 1250.5", "3: null", "4: null"});
}

TEST_CASE("a JSON number means what it says") {
  CHECK(without_reasons(
            read_every_way(json_input({{"n", int_type}}), "{\"n\":1.000}\n{\"n\":1.7E12}\n{\"n\":\"1.000\"}")) ==
        Transcript{"1: 1", "2: 1700000000000", "3!"});
}

TEST_CASE("a file of late rows reads as a source") {
  const std::string content = R"({"source":"s","line":7,"watermark":9,"row":{"id":"a","t":2,"line":"red"}})"
                              "\n"
                              R"({"source":"s","line":8,"watermark":9,"epoch_unit":"ms","row":{"id":"b","t":3}})"
                              "\n"
                              R"({"row":{"id":"c"}})";
  const InputPlan input = json_input({{"id", text_type}, {"row.id", text_type}, {"t", time_type}, {"line", text_type}},
                                     {.epoch_unit = TimeUnit::s, .time_format = "%Y%m%d"});
  CHECK(read_every_way(input, content) == Transcript{"1: a|a|2000|red", "2: b|b|3|8", "3: null|c|null|null"});
}

TEST_CASE("unused JSON fields come back in a whole row") {
  const Scratch scratch;
  InputPlan input =
      json_input({{"id", text_type}, {"n", int_type}, {"tags", text_type}, {"amount", cents_type}},
                 {.path = scratch.write("input", R"({"o":{"[":[]},"id":"\t","n":"x\/","tags":[{},"]"],"amuont":1})")});
  input.used = {true, false, false, true};
  ReaderDriver driver(input, {});
  driver.drain();
  CHECK(driver.rows == Transcript{"1: \t|null"});
  CHECK(driver.whole_rows == Transcript{"1: \t|x/|[{},\"]\"]|null"});
}

TEST_CASE("JSON lines of more shapes than a decoder remembers") {
  const Scratch scratch;
  std::string content;
  Transcript expected;
  for (int line = 1; line <= 2500; ++line) {
    content += "{\"k" + std::to_string(line % 1200) + "\":0,\"n\":" + std::to_string(line) + "}\n";
    expected.push_back(std::to_string(line) + ": " + std::to_string(line));
  }
  CHECK(read_file(json_input({{"n", int_type}}), scratch.write("input", content)) == expected);
}

}  // namespace
}  // namespace weir::test
