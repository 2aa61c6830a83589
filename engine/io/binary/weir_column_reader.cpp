#include "io/binary/weir_column_reader.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "io/binary/weir_packing.hpp"
#include "types/decimal.hpp"
#include "types/digits.hpp"
#include "types/utf8.hpp"

namespace weir::binary {
namespace {

void unpack(const Packed packed, FieldType type, std::span<Value> values) noexcept {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = Value::from_bits(type, static_cast<std::int64_t>(packed[i]));
  }
}

Content read_numbers(Cursor& cursor, FieldType type, std::span<Value> values) {
  unpack(Packed(cursor, values.size()), type, values);
  const auto is_bool = [](const Value& value) { return (value.raw_bits() & ~1) == 0; };
  if (type.type == Type::boolean && !std::ranges::all_of(values, is_bool)) throw Damage("a bool is neither 0 nor 1");
  const auto is_finite = [](const Value& value) { return std::isfinite(std::bit_cast<double>(value.raw_bits())); };
  return type.type != Type::floating || std::ranges::all_of(values, is_finite) ? Content::stored : Content::doubtful;
}

Content read_texts(Cursor& cursor, std::span<Value> values) {
  const Packed sizes(cursor, values.size());
  const std::string_view all = cursor.take_sized();
  // The parts of valid UTF-8 are valid unless one starts inside a character.
  bool splits_character = false;
  std::size_t at = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t size = sizes[i];
    if (size > all.size() - at) throw Damage("a text is longer than its column");
    splits_character |= size > 0 && (all[at] & 0xC0) == 0x80;
    values[i] = std::string_view(all.data() + at, size);
    at += size;
  }
  if (at != all.size()) throw Damage("a column has text to spare");
  return !splits_character && is_utf8(all) ? Content::stored : Content::doubtful;
}

/// Moves the first `present` values to their rows, from the back.
void insert_nulls(std::string_view null_bits, std::size_t present, std::span<Value> values) {
  for (std::size_t row = values.size(); row-- > 0;) {
    const bool is_null = ((null_bits[row / 8] >> (row % 8)) & 1) != 0;
    if (is_null ? present > row : present == 0) throw Damage("a column's count of nulls is wrong");
    values[row] = is_null ? Value() : values[--present];
  }
}

}  // namespace

Content ColumnReader::read(std::string_view bytes, FieldType stored, FieldType wish, std::span<Value> values) {
  Cursor cursor(bytes);
  const auto nulls = cursor.take<std::uint32_t>();
  if (nulls > values.size()) throw Damage("a column has more nulls than rows");
  const std::string_view null_bits = cursor.take(nulls > 0 ? (values.size() + 7) / 8 : 0);
  const std::span<Value> present = values.first(values.size() - nulls);

  const auto encoding = cursor.take<Encoding>();
  const bool is_wide = encoding == Encoding::wide_numbers && stored.type == Type::decimal;
  if (!is_wide &&
      (encoding > Encoding::numbered_text || (encoding == Encoding::numbers) == (stored.type == Type::string))) {
    throw Damage("a column's encoding does not suit its type");
  }
  Content content{};
  switch (encoding) {
    case Encoding::numbers: content = read_numbers(cursor, stored, present); break;
    case Encoding::text: content = read_texts(cursor, present); break;
    case Encoding::dictionary: content = read_dictionary(cursor, present); break;
    case Encoding::numbered_text: content = read_numbered(cursor, wish, present); break;
    case Encoding::wide_numbers: read_wide_numbers(cursor, stored, present); break;
  }
  cursor.expect_end();
  if (nulls > 0) insert_nulls(null_bits, present.size(), values);
  return content;
}

void ColumnReader::read_wide_numbers(Cursor& cursor, FieldType type, std::span<Value> values) {
  const Packed lower(cursor, values.size());
  const Packed upper(cursor, values.size());
  wides_.resize(std::max(wides_.size(), values.size()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    wides_[i] = (Int128{static_cast<std::int64_t>(upper[i])} << 64U) | lower[i];
    if (!fits_decimal(wides_[i])) throw Damage("a decimal has more than 38 digits");
    values[i] = exact_value(type, wides_[i]);
  }
}

Content ColumnReader::read_dictionary(Cursor& cursor, std::span<Value> values) {
  const std::size_t count = cursor.take<std::uint32_t>();
  if (count > values.size()) throw Damage("a dictionary has more entries than its column has values");
  entries_.resize(std::max(entries_.size(), count));
  const std::span entries(entries_.data(), count);
  const Content content = read_texts(cursor, entries);
  const Packed indexes(cursor, values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t index = indexes[i];
    if (index >= count) throw Damage("a value is not in its dictionary");
    values[i] = entries[index];
  }
  return content;
}

Content ColumnReader::read_numbered(Cursor& cursor, FieldType wish, std::span<Value> values) {
  const auto scale = cursor.take<std::uint8_t>();
  const auto fewest_digits = cursor.take<std::uint8_t>();
  const std::string_view prefix = cursor.take(cursor.take<std::uint8_t>());
  if (scale >= fewest_digits || fewest_digits > max_digits || prefix.size() > max_prefix_bytes) {
    throw Damage("the shape of a numbered text is out of range");
  }
  const Packed numbers(cursor, values.size());
  const auto number_at = [numbers](std::size_t i) {
    const std::uint64_t number = numbers[i];
    if (number >= powers_of_ten[max_digits]) throw Damage("a numbered text has too many digits");
    return number;
  };

  if (wish.type != Type::null && prefix.empty() && scale == (wish.type == Type::decimal ? wish.scale : 0)) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = Value::from_bits(wish, static_cast<std::int64_t>(number_at(i)));
    }
    return Content::wished;
  }

  const auto padded_prefix = load<std::array<char, max_prefix_bytes>>(prefix.data());
  char* to = text_.room(values.size() * (prefix.size() + max_digits + 1));
  auto write_all = [=](auto write_number) mutable {
    for (std::size_t i = 0; i < values.size(); ++i) {
      store(to, padded_prefix);
      char* const end = write_number(to + prefix.size(), number_at(i));
      values[i] = std::string_view(std::exchange(to, end), end);
    }
  };
  // Keys are mostly short whole numbers, and get a loop with nothing else in it.
  if (scale == 0 && fewest_digits <= 8) {
    write_all([=](char* at, std::uint64_t n) { return write_digits(at, n, std::min<unsigned>(fewest_digits, 8)); });
  } else {
    write_all([=](char* at, std::uint64_t n) { return write_fixed_point(at, n, scale, fewest_digits); });
  }
  return is_utf8(prefix) ? Content::stored : Content::doubtful;
}

}  // namespace weir::binary
