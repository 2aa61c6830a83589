#include "io/binary/weir_column_reader.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "io/binary/weir_packing.hpp"
#include "types/decimal.hpp"
#include "types/digits.hpp"
#include "types/multiversion.hpp"
#include "types/utf8.hpp"

namespace weir::binary {
namespace {

WEIR_MULTIVERSION void unpack(const Packed packed, std::span<std::int64_t> numbers) noexcept { packed.unpack(numbers); }

/// With a spare row, which wide stores may touch.
void prepare(ColumnBuffer& out, FieldType type, std::size_t rows) {
  if (out.type() != type) out = ColumnBuffer(type, 0);
  out.clear();
  out.reserve(rows + 1);
}

bool has_bit(std::string_view bits, std::size_t row) noexcept { return ((bits[row / 8] >> (row % 8)) & 1) != 0; }

/// Takes the count of nulls, and the bits that mark them if there are any.
std::string_view take_null_bits(Cursor& cursor, std::size_t rows, std::size_t& present) {
  const std::size_t nulls = cursor.take<std::uint32_t>();
  if (nulls > rows) throw Damage("a column has more nulls than rows");
  present = rows - nulls;
  if (nulls == 0) return {};
  const std::string_view bits = cursor.take((rows + 7) / 8);
  std::size_t marked = 0;
  for (std::size_t row = 0; row < rows; row += 64) {
    marked +=
        std::popcount(load<std::uint64_t>(bits.data() + (row / 8)) << (64 - std::min<std::size_t>(rows - row, 64)));
  }
  if (marked != nulls) throw Damage("a column's count of nulls is wrong");
  return bits;
}

/// Moves the first `present` values to their rows, from the back. `values` has a spare one.
template <typename Plain>
void insert_nulls(std::string_view null_bits, std::size_t rows, std::size_t present, Plain* values, Plain null,
                  std::uint8_t* nulls) noexcept {
  values[rows] = null;
  for (std::size_t row = rows; row-- > 0;) {
    const std::size_t is_null = has_bit(null_bits, row) ? 1 : 0;
    present -= 1 - is_null;
    values[row] = values[present + ((rows - present) & (0 - is_null))];
    nulls[row] = static_cast<std::uint8_t>(is_null);
  }
}

Content read_numbers(Cursor& cursor, Type type, std::span<std::int64_t> words) {
  unpack(Packed(cursor, words.size()), words);
  const auto is_bool = [](std::int64_t word) { return (word & ~1) == 0; };
  if (type == Type::boolean && !std::ranges::all_of(words, is_bool)) throw Damage("a bool is neither 0 nor 1");
  const auto is_finite = [](std::int64_t word) { return std::isfinite(std::bit_cast<double>(word)); };
  return type != Type::floating || std::ranges::all_of(words, is_finite) ? Content::stored : Content::doubtful;
}

void read_wide_numbers(Cursor& cursor, std::string_view null_bits, std::size_t rows, std::size_t present,
                       ColumnBuffer& out) {
  const Packed lower(cursor, present);
  const Packed upper(cursor, present);
  for (std::size_t row = 0, i = 0; row < rows; ++row) {
    if (present < rows && has_bit(null_bits, row)) {
      out.set_null(row);
      continue;
    }
    const Int128 units = (Int128{static_cast<std::int64_t>(upper[i])} << 64U) | lower[i];
    if (!fits_decimal(units)) throw Damage("a decimal has more than 38 digits");
    out.set_units(row, units);
    ++i;
  }
}

Content read_texts(Cursor& cursor, std::span<Text> texts) {
  const Packed sizes(cursor, texts.size());
  const std::string_view all = cursor.take_sized();
  // The parts of valid UTF-8 are valid unless one starts inside a character.
  bool splits_character = false;
  std::size_t at = 0;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::uint64_t size = sizes[i];
    if (size > all.size() - at) throw Damage("a text is longer than its column");
    splits_character |= size > 0 && (all[at] & 0xC0) == 0x80;
    texts[i] = Text::of_padded({all.data() + at, size});
    at += size;
  }
  if (at != all.size()) throw Damage("a column has text to spare");
  return !splits_character && is_utf8(all) ? Content::stored : Content::doubtful;
}

/// Writes each short text in its place, and over the start of the next.
WEIR_MULTIVERSION void write_short_keys(std::span<const std::int64_t> numbers, std::string_view prefix,
                                        unsigned fewest_digits, Text* texts) noexcept {
  const Text start = Text::of(prefix);
  for (const std::int64_t number : numbers) {
    char* const cell = reinterpret_cast<char*>(texts++);
    store(cell, start);
    *cell = static_cast<char>(write_digits(cell + 1 + prefix.size(), number, fewest_digits) - cell - 1);
  }
}

}  // namespace

Content ColumnReader::read(std::string_view bytes, FieldType stored, FieldType wish, std::size_t rows,
                           ColumnBuffer& out) {
  Cursor cursor(bytes);
  std::size_t present = 0;
  const std::string_view null_bits = take_null_bits(cursor, rows, present);
  const auto encoding = cursor.take<Encoding>();
  const bool is_wide = encoding == Encoding::wide_numbers && stored.type == Type::decimal;
  if (!is_wide &&
      (encoding > Encoding::numbered_text || (encoding == Encoding::numbers) == (stored.type == Type::string))) {
    throw Damage("a column's encoding does not suit its type");
  }
  if (encoding != Encoding::numbered_text) prepare(out, stored, rows);
  Content content = Content::stored;
  switch (encoding) {
    case Encoding::numbers: content = read_numbers(cursor, stored.type, {out.words(), present}); break;
    case Encoding::text: content = read_texts(cursor, {out.texts(), present}); break;
    case Encoding::dictionary: content = read_dictionary(cursor, {out.texts(), present}); break;
    case Encoding::numbered_text: content = read_numbered(cursor, wish, rows, present, out); break;
    case Encoding::wide_numbers: read_wide_numbers(cursor, null_bits, rows, present, out); break;
  }
  cursor.expect_end();
  if (present == rows || is_wide) return content;
  out.type().type == Type::string
      ? insert_nulls(null_bits, rows, present, out.texts(), Text::null(), out.nulls(rows))
      : insert_nulls<std::int64_t>(null_bits, rows, present, out.words(), 0, out.nulls(rows));
  return content;
}

Content ColumnReader::read_dictionary(Cursor& cursor, std::span<Text> texts) {
  const std::size_t count = cursor.take<std::uint32_t>();
  if (count > texts.size()) throw Damage("a dictionary has more entries than its column has values");
  entries_.resize(std::max(entries_.size(), count));
  const std::span entries(entries_.data(), count);
  const Content content = read_texts(cursor, entries);
  numbers_.resize(texts.size());
  unpack(Packed(cursor, texts.size()), numbers_);
  for (Text* text = texts.data(); const std::uint64_t index : numbers_) {
    if (index >= count) throw Damage("a value is not in its dictionary");
    *text++ = entries[index];
  }
  return content;
}

Content ColumnReader::read_numbered(Cursor& cursor, FieldType wish, std::size_t rows, std::size_t count,
                                    ColumnBuffer& out) {
  const auto scale = cursor.take<std::uint8_t>();
  const auto fewest_digits = cursor.take<std::uint8_t>();
  const std::string_view prefix = cursor.take(cursor.take<std::uint8_t>());
  if (scale >= fewest_digits || fewest_digits > max_digits || prefix.size() > max_prefix_bytes) {
    throw Damage("the shape of a numbered text is out of range");
  }
  const Packed packed(cursor, count);
  const bool is_wished =
      wish.type != Type::null && prefix.empty() && scale == (wish.type == Type::decimal ? wish.scale : 0);
  prepare(out, is_wished ? wish : FieldType{Type::string}, rows);
  if (!is_wished) numbers_.resize(count);
  const std::span numbers(is_wished ? out.words() : numbers_.data(), count);
  unpack(packed, numbers);
  const auto have_at_most = [&](std::size_t digits) {
    const auto limit = static_cast<std::uint64_t>(powers_of_ten[digits]);
    return packed.bound() < limit || std::ranges::all_of(numbers, [=](std::uint64_t number) { return number < limit; });
  };
  if (!have_at_most(max_digits)) throw Damage("a numbered text has too many digits");
  if (is_wished) return Content::wished;

  if (scale == 0 && prefix.size() + fewest_digits <= Text::longest_inline &&
      have_at_most(Text::longest_inline - prefix.size())) {
    write_short_keys(numbers, prefix, fewest_digits, out.texts());
  } else {
    const auto padded_prefix = load<std::array<char, max_prefix_bytes>>(prefix.data());
    char* to = text_.room(count * (prefix.size() + max_digits + 1));
    for (Text* text = out.texts(); const std::int64_t number : numbers) {
      store(to, padded_prefix);
      char* const end = write_fixed_point(to + prefix.size(), number, scale, fewest_digits);
      *text++ = Text::of_padded({std::exchange(to, end), end});
    }
  }
  return is_utf8(prefix) ? Content::stored : Content::doubtful;
}

}  // namespace weir::binary
