#include <simdjson.h>

#include "text_fuzz.hpp"
#include "types/utf8.hpp"

namespace {

using namespace weir::test;

/// The reader checks scalars itself, so it must agree with simdjson's own parser on what is JSON.
void compare_with_simdjson(std::string_view line) {
  if (!line.starts_with('{') || line.find('\0') < 4 || !weir::is_utf8(line)) return;
  // The reader takes these for null.
  if (line.find("NaN") != std::string_view::npos || line.find("Infinity") != std::string_view::npos) return;
  simdjson::dom::parser parser;
  const simdjson::error_code error = parser.parse(line.data(), line.size()).error();
  // simdjson also refuses huge numbers and half surrogate pairs, which JSON's grammar allows.
  if (error == simdjson::NUMBER_ERROR || error == simdjson::STRING_ERROR) return;
  const auto rows = read_both_ways(input_of({}, {.format = weir::Format::jsonl}), line);
  require(rows && rows->size() == 1);
  if (rows->front().find("nested deeper") == std::string::npos) {
    require(rows->front().starts_with("1:") == (error == simdjson::SUCCESS));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view content(reinterpret_cast<const char*>(data), size);
  weir::InputPlan input =
      input_of({{"a", text_type}, {"b", cents_type}, {"c.a", time_type}, {"row.a", text_type}, {"d", float_type}},
               {.format = weir::Format::jsonl});
  input.used.back() = false;
  input.checks_members = true;
  read_both_ways(input, content);
  input.file.format = weir::Format::debezium_json;
  input.table_key = {0};
  input.time_field = 2;
  read_both_ways(input, content);
  compare_with_simdjson(content.substr(0, content.find_first_of("\r\n")));
  return 0;
}
