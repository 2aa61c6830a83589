#include "reconcile/packing.hpp"

#include <cstdint>
#include <limits>

namespace weir::reconcile {
namespace {

// A value's first byte. A number's is `zero_tag` plus its count of bytes, or for a negative one that far below -1's.
constexpr unsigned null_tag = 0;
constexpr unsigned text_tag = 1;
constexpr unsigned zero_tag = 0x80;

// Text ends in a zero byte. Within it, 0 and 1 are written as `escape` and then one more than themselves.
constexpr char escape = 1;

unsigned number_bytes(unsigned tag) noexcept { return tag >= zero_tag ? tag - zero_tag : zero_tag - 1 - tag; }

/// Turns a float's bits into a number of the same order, and back.
std::int64_t in_float_order(std::int64_t bits) noexcept {
  return bits < 0 ? bits ^ std::numeric_limits<std::int64_t>::max() : bits;
}

void pack_number(std::string& record, Int128 number) {
  unsigned bytes = 0;
  for (Int128 rest = number < 0 ? ~number : number; rest != 0; rest >>= 8U) ++bytes;
  record += static_cast<char>(number < 0 ? zero_tag - 1 - bytes : zero_tag + bytes);
  for (unsigned byte = bytes; byte > 0; --byte) record += static_cast<char>(number >> (8 * (byte - 1)));
}

void pack_text(std::string& record, std::string_view text) {
  record += static_cast<char>(text_tag);
  for (const char letter : text) {
    const bool is_special = letter == 0 || letter == escape;
    if (is_special) record += escape;
    record += static_cast<char>(is_special ? letter + 1 : letter);
  }
  record += '\0';
}

}  // namespace

void pack(std::string& record, const Value& value) {
  if (value.is_null()) {
    record += static_cast<char>(null_tag);
  } else if (value.type() == Type::string) {
    pack_text(record, value.raw_text());
  } else if (value.type() == Type::floating) {
    pack_number(record, in_float_order(Value(value.as_float() + 0.0).raw_bits()));
  } else {
    pack_number(record, value.raw_units());
  }
}

std::size_t packed_size(std::string_view record, std::size_t values) {
  std::size_t size = 0;
  for (; values > 0; --values) {
    const auto tag = static_cast<unsigned char>(record[size++]);
    if (tag == null_tag) continue;
    size = tag == text_tag ? record.find('\0', size) + 1 : size + number_bytes(tag);
  }
  return size;
}

Value Unpacker::take(FieldType type) {
  const auto tag = static_cast<unsigned char>(bytes_[at_++]);
  if (tag == null_tag) return {};
  if (tag == text_tag) return take_text();
  Int128 bits = tag < zero_tag ? -1 : 0;
  for (unsigned left = number_bytes(tag); left > 0; --left)
    bits = (bits << 8U) | static_cast<unsigned char>(bytes_[at_++]);
  const auto number = static_cast<std::int64_t>(bits);
  if (number != bits) return wides_.emplace_front(WideDecimal{bits, type.scale});
  return Value::from_bits(type, type.type == Type::floating ? in_float_order(number) : number);
}

/// In place, since it can only shrink.
std::string_view Unpacker::take_text() {
  char* const start = bytes_.data() + at_;
  char* end = start;
  for (char letter = bytes_[at_++]; letter != 0; letter = bytes_[at_++]) {
    *end++ = letter == escape ? static_cast<char>(bytes_[at_++] - 1) : letter;
  }
  return {start, end};
}

}  // namespace weir::reconcile
