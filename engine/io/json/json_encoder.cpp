#include "io/json/json_encoder.hpp"

#include <bit>
#include <cmath>

#include "types/code_point.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

/// As in `\u0001`.
constexpr std::size_t escaped_bytes = 6;

char* write_control(char* to, char letter) noexcept {
  constexpr std::string_view hex = "0123456789abcdef";
  switch (letter) {
    case '\n': return copy_bytes(to, "\\n", 2);
    case '\r': return copy_bytes(to, "\\r", 2);
    case '\t': return copy_bytes(to, "\\t", 2);
    default: return store(store(copy_bytes(to, "\\u00", 4), hex[letter / 16]), hex[letter % 16]);
  }
}

[[gnu::noinline]] char* write_escaped(char* to, std::string_view text) noexcept {
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    if (!point.is_valid) {
      to = copy_bytes(to, "\\ufffd", escaped_bytes);
    } else if (point.value < ' ') {
      to = write_control(to, text.front());
    } else {
      if (point.value == '"' || point.value == '\\') *to++ = '\\';
      to = copy_bytes(to, text.data(), point.size);
    }
    text.remove_prefix(point.size);
  }
  return to;
}

[[gnu::always_inline]] inline char* write_string(char* to, const Text& text) noexcept {
  const auto is_escaped = [](Unsigned16 letters) { return (letters < ' ') | (letters == '"') | (letters == '\\'); };
  *to++ = '"';
  char* end = try_copy(to, text, [&](Unsigned16 letters) { return is_escaped(letters) | (letters >= 0x80); });
  if (end == nullptr && is_utf8(text.view())) end = try_copy(to, text, is_escaped);
  return store(end != nullptr ? end : write_escaped(to, text.view()), '"');
}

inline char* write_value(char* to, const Value& value, bool iso_times) noexcept {
  if (value.type() == Type::string) return write_string(to, Text::of(value.raw_text()));
  if (value.is_null()) return copy_bytes(to, "null", 4);
  if (iso_times && value.type() == Type::timestamp) {
    const Timestamp time{value.raw_bits(), static_cast<TimeUnit>(value.scale())};
    return store(write_iso_time(store(to, '"'), time), '"');
  }
  if (value.type() == Type::floating && !std::isfinite(std::bit_cast<double>(value.raw_bits()))) {
    return store(write_scalar(store(to, '"'), value), '"');
  }
  return write_scalar(to, value);
}

struct JsonCells {
  bool iso_times;

  [[gnu::always_inline]] static char* write(char* to, const Text& text) noexcept {
    return text.is_null() ? write_value(to, {}, false) : write_string(to, text);
  }
  char* write(char* to, const Value& value) const noexcept { return write_value(to, value, iso_times); }
};

}  // namespace

void append_json_string(Bytes& out, std::string_view text) { append_json_value(out, text); }

void append_json_value(Bytes& out, const Value& value) {
  out.commit(write_value(out.room((escaped_bytes * value.raw_text().size()) + max_scalar_chars), value, false));
}

void append_json_member(Bytes& out, char before, std::string_view name, const Value& value) {
  out.append_plain(before);
  append_json_string(out, name);
  out.append(":");
  append_json_value(out, value);
}

JsonEncoder::JsonEncoder(std::span<const Field> fields, bool iso_times)
    : iso_times_(iso_times), lines_(escaped_bytes, "}\n") {
  for (const Field& field : fields) {
    Bytes lead;
    lead.append(&field == fields.data() ? "{" : ",");
    append_json_string(lead, field.name);
    lead.append(":");
    lines_.add_column(lead.view());
  }
}

void JsonEncoder::encode(Columns columns, RowNumbers rows, Bytes& out) const {
  lines_.write(columns, rows, JsonCells{iso_times_}, out);
}

}  // namespace weir
