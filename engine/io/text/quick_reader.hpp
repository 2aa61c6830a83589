#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <weir/value.hpp>

#include "types/parse.hpp"
#include "types/parse_quickly.hpp"

namespace weir {

/// Reads one field's values in their commonest spellings, from padded text. What it declines goes to the
/// `ValueParser` that it was made from, which would give the same value for all that it accepts.
class QuickReader {
 public:
  QuickReader(const ValueParser& parser, FieldType type, std::optional<TimeUnit> unit) noexcept
      : parser_(&parser), type_(type), style_(parser.likely_style()), unit_(unit) {
    if (type.type == Type::integer) places_ = 0;
    if (type.type == Type::timestamp) places_ = parser.epoch_places(type, unit);
    // Three digits after a comma may be ambiguous, which only the full parser knows.
    if (type.type == Type::decimal && !(style_.doubts_comma && type.scale >= 3)) places_ = type.scale;
    for (const std::string& spelling : parser.null_spellings()) null_sizes_ |= size_bit(spelling.size());
  }

  [[nodiscard]] FieldType type() const noexcept { return type_; }
  /// The power of ten by which plain digits become a value. Empty where it takes more than that.
  [[nodiscard]] std::optional<unsigned> places() const noexcept { return places_; }
  [[nodiscard]] char decimal_mark() const noexcept { return style_.decimal_mark; }
  [[nodiscard]] std::optional<TimeUnit> unit() const noexcept { return unit_; }
  [[nodiscard]] bool has_null_spellings() const noexcept { return null_sizes_ != 0; }
  [[nodiscard]] bool could_spell_null(std::size_t size) const noexcept { return (null_sizes_ & size_bit(size)) != 0; }

  /// For any type but string.
  template <Type type>
  [[nodiscard, gnu::always_inline]] bool try_read(const char* text, std::size_t size, Value& value) const {
    std::int64_t bits = 0;
    if constexpr (type == Type::integer) {
      if (!try_int(text, size, bits)) return false;
    } else if constexpr (type == Type::decimal) {
      if (!places_ || !try_decimal(text, size, type_.scale, style_.decimal_mark, bits)) return false;
    } else if constexpr (type == Type::timestamp) {
      if (!places_ || !try_digits(text, size, bits)) {
        const Parsed parsed = parser_->parse_time({text, size}, static_cast<TimeUnit>(type_.scale), unit_);
        if (!parsed.ok()) return false;
        bits = parsed.bits;
      } else if (__builtin_mul_overflow(bits, powers_of_ten[*places_], &bits)) {
        return false;
      }
    } else {
      const Parsed parsed = type == Type::floating ? parse_float({text, size}, style_) : parse_bool({text, size});
      if (!parsed.ok()) return false;
      bits = parsed.bits;
    }
    value = Value::from_bits({type, type_.scale}, bits);
    return true;
  }

  /// The same, for a caller that does not know the type. It declines strings.
  [[nodiscard, gnu::always_inline]] bool try_read_any(std::string_view text, Value& value) const {
    switch (type_.type) {
      case Type::integer: return try_read<Type::integer>(text.data(), text.size(), value);
      case Type::decimal: return try_read<Type::decimal>(text.data(), text.size(), value);
      case Type::timestamp: return try_read<Type::timestamp>(text.data(), text.size(), value);
      case Type::floating: return try_read<Type::floating>(text.data(), text.size(), value);
      case Type::boolean: return try_read<Type::boolean>(text.data(), text.size(), value);
      default: return false;
    }
  }

 private:
  static std::uint64_t size_bit(std::size_t size) noexcept { return std::uint64_t{1} << (size % 64); }

  const ValueParser* parser_;
  FieldType type_;
  NumberStyle style_;
  std::optional<TimeUnit> unit_;
  std::optional<unsigned> places_;
  std::uint64_t null_sizes_ = 0;
};

}  // namespace weir
