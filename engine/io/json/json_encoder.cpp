#include "io/json/json_encoder.hpp"

#include <bit>
#include <cmath>

#include "io/text/text_cells.hpp"
#include "types/code_point.hpp"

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

inline char* write_string(char* to, std::string_view text) noexcept {
  const auto special = [](std::uint64_t word) {
    return word | bytes_below(word, ' ') | bytes_equal(word, '"') | bytes_equal(word, '\\');
  };
  *to++ = '"';
  to = text.empty() || has_byte(text, special) ? write_escaped(to, text) : copy_bytes(to, text.data(), text.size());
  return store(to, '"');
}

inline char* write_value(char* to, const Value& value, bool iso_times) noexcept {
  if (value.type() == Type::string) return write_string(to, value.raw_text());
  if (value.is_null()) return copy_bytes(to, "null", 4);
  if (iso_times && value.type() == Type::timestamp) {
    const Timestamp time{value.raw_bits(), static_cast<TimeUnit>(value.scale())};
    return store(write_iso_time(store(to, '"'), time), '"');
  }
  if (value.type() == Type::floating && !std::isfinite(std::bit_cast<double>(value.raw_bits()))) {
    return store(write_scalar(store(to, '"'), value), '"');
  }
  return write_number(to, value);
}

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

JsonEncoder::JsonEncoder(std::span<const Field> fields, bool iso_times) : fields_(fields), iso_times_(iso_times) {
  for (const Field& field : fields) {
    Bytes lead;
    lead.append(leads_.empty() ? "{" : ",");
    append_json_string(lead, field.name);
    lead.append(":");
    leads_.emplace_back(lead.view());
    row_bytes_ += lead.size() + max_scalar_chars;
  }
}

void JsonEncoder::encode(Columns columns, RowNumbers rows, Bytes& out) const {
  const bool iso_times = iso_times_;
  char* to = out.room((escaped_bytes * text_bytes(columns, rows)) + (rows.size() * row_bytes_));
  for (const std::size_t row : rows) {
    const std::string* lead = leads_.data();
    for (const Column& column : columns) {
      const Value value = column[row];
      to = write_value(copy_bytes(to, lead->data(), lead->size()), value, iso_times);
      ++lead;
    }
    to = copy_bytes(to, "}\n", 2);
  }
  out.commit(to);
}

}  // namespace weir
