#include "io/binary/weir_layout.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "io/checksum.hpp"
#include "types/limits.hpp"

namespace weir::binary {
namespace {

/// A type's code in the file is its place here, from 1.
constexpr std::array types{Type::string, Type::integer, Type::floating, Type::decimal, Type::boolean, Type::timestamp};

std::uint64_t checksum_of(const FrameHead& head) noexcept {
  const auto bytes = std::bit_cast<std::array<char, sizeof head>>(head);
  return checksum({bytes.data(), offsetof(FrameHead, head_checksum)});
}

bool has_valid_scale(FieldType type) noexcept {
  if (type.type == Type::decimal) return type.scale <= Value::max_scale;
  return type.type == Type::timestamp ? type.scale % 3 == 0 && type.scale <= 9 : type.scale == 0;
}

}  // namespace

FrameHead head_for(std::string_view payload, std::size_t rows, std::uint64_t rows_before) noexcept {
  FrameHead head{static_cast<std::uint32_t>(payload.size()), static_cast<std::uint32_t>(rows), rows_before,
                 checksum(payload)};
  head.head_checksum = checksum_of(head);
  return head;
}

FrameHead end_marker(std::uint64_t rows_before, bool is_finished) noexcept {
  FrameHead head{.rows_before = rows_before, .payload_checksum = is_finished ? checksum("") : 0};
  head.head_checksum = checksum_of(head);
  return head;
}

bool is_intact(const FrameHead& head) noexcept { return head.head_checksum == checksum_of(head); }

void append_schema(Bytes& out, std::span<const Field> fields) {
  out.append_plain(static_cast<std::uint32_t>(fields.size()));
  for (const Field& field : fields) {
    // A column that is null in every row has no type of its own, and is stored as strings.
    const Type type = field.type.type == Type::null ? Type::string : field.type.type;
    out.append_plain(static_cast<std::uint8_t>(std::ranges::find(types, type) - types.begin() + 1));
    out.append_plain(field.type.scale);
    out.append_plain(static_cast<std::uint32_t>(field.name.size()));
    out.append(field.name);
  }
}

std::vector<Field> read_schema(std::string_view payload) {
  Cursor cursor(payload);
  const auto count = cursor.take<std::uint32_t>();
  if (count == 0 || count > limits::fields) throw Damage("its number of columns is out of range");
  std::vector<Field> fields(count);
  for (Field& field : fields) {
    const auto code = cursor.take<std::uint8_t>();
    if (code == 0 || code > types.size()) throw Damage("a column's type is unknown");
    field.type = {types[code - 1], cursor.take<std::uint8_t>()};
    if (!has_valid_scale(field.type)) throw Damage("a column's scale does not suit its type");
    field.name = cursor.take_sized();
  }
  cursor.expect_end();
  return fields;
}

}  // namespace weir::binary
