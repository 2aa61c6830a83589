#include <string>
#include <vector>

#include "csv_checks.hpp"
#include "types/limits.hpp"

namespace weir::test {
namespace {

TEST_CASE("UTF-16 with no byte-order mark is refused with the key that reads it") {
  const auto widened = [](std::string_view text, bool is_big_endian) {
    std::string wide;
    for (const char letter : text) wide += is_big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
    return wide;
  };
  for (const bool has_header : {true, false}) {
    const auto input = [&](const char* encoding) {
      return input_of({{"id", text_type}}, {.header = has_header, .encoding = encoding});
    };
    CHECK(mentions(error_every_way(input(""), widened("id\nab\n", false)), "encoding = \"UTF-16LE\""));
    CHECK(mentions(error_every_way(input(""), widened("id\nab\n", true)), "encoding = \"UTF-16BE\""));
    CHECK(mentions(error_every_way(input("UTF-16"), widened("id\nab\n", true)), "encoding = \"UTF-16BE\""));
    CHECK(read_every_way(input("UTF-16"), widened("id\nab\n", false)).back() == "2: ab");
  }
}

TEST_CASE("with no fields declared, the header is found above any rows") {
  const Scratch scratch;
  std::string gaps = "Sales; March; all shops\n\nid;note\n";
  for (int row = 0; row < 400; ++row) gaps += row < 50 ? "1;a, b\n\n" : "1;a, b\n";
  for (const std::string& content : {gaps, "id,note\n1," + std::string(limits::fields + 5, '|') + "\n2,b\n",
                                     std::string("id,note\n1,\"a\nb;c;d\ne;f;g\"\n2,x\n3,\"open\n")}) {
    CHECK(names_in({.path = scratch.write("input", content)}) == std::vector<std::string>{"id", "note"});
  }
  CHECK(names_in({.path = scratch.write("input", "")}).empty());
  CHECK_THROWS_AS(names_in({.path = scratch.write("input", "id,note,\n1,a,b\n")}), Error);
}

}  // namespace
}  // namespace weir::test
