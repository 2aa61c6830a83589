#include <array>
#include <cstdlib>
#include <weir/error.hpp>

#include "types/format.hpp"
#include "types/parse.hpp"

// The first byte picks the resolution and keys. The rest is a time, optionally followed by a line with its pattern.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace weir;
  if (size == 0) return 0;
  std::string_view text(reinterpret_cast<const char*>(data) + 1, size - 1);
  const FieldType type{Type::timestamp, static_cast<std::uint8_t>(3 * (data[0] % 4))};
  FileSpec file{.time_zone = std::array{"", "-09:30", "Europe/Paris", "Pacific/Apia"}[data[0] / 4 % 4]};
  if ((data[0] & 16) != 0) file.epoch_unit = static_cast<TimeUnit>(3 * (data[0] / 32 % 4));
  if (const std::size_t line_end = text.find('\n'); line_end != std::string_view::npos) {
    file.time_format = text.substr(line_end + 1);
    text = text.substr(0, line_end);
  }

  std::optional<ValueParser> parser;
  try {
    parser.emplace(file);
  } catch (const Error&) {
    return 0;
  }
  Value value;
  if (const Flaw flaw = parser->parse(text, type, value); flaw != Flaw::none) {
    if (parser->explain(flaw, text, type).empty()) std::abort();
    return 0;
  }
  // Whatever was read can be written, and reads back the same.
  std::array<char, max_scalar_chars> written{};
  const std::optional<Value> again =
      parse_value({written.data(), write_iso_time(written.data(), value.as_timestamp())}, type);
  if (!again || again->raw_bits() != value.raw_bits()) std::abort();
  return 0;
}
