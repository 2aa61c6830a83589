#include "connectors/hbase/java_bytes.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>

#include "types/decimal.hpp"
#include "types/digits.hpp"
#include "types/format.hpp"

namespace weir::hbase {
namespace {

using Kind = SqlType::Kind;

constexpr std::int64_t day_ms = 86'400'000;
constexpr std::size_t scale_bytes = 4;

std::size_t width_of(Kind kind) noexcept {
  if (kind == Kind::boolean || kind == Kind::tinyint) return 1;
  if (kind == Kind::smallint) return 2;
  return kind == Kind::integer || kind == Kind::real || kind == Kind::date ? 4 : 8;
}

bool fits_width(Int128 number, std::size_t width) noexcept {
  const Int128 rest = number >> ((8 * width) - 1);
  return rest == 0 || rest == -1;
}

std::string big_endian(Int128 number, std::size_t width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
  return bytes;
}

/// Of 1 to 16 bytes.
Int128 signed_number(std::string_view bytes) noexcept {
  Uint128 bits = (static_cast<unsigned char>(bytes.front()) & 0x80U) != 0 ? ~Uint128{0} : 0;
  for (const char byte : bytes) bits = (bits << 8U) | static_cast<unsigned char>(byte);
  return static_cast<Int128>(bits);
}

std::optional<std::string> decimal_text(std::string_view bytes, SqlType type) {
  if (bytes.size() <= scale_bytes || bytes.size() > scale_bytes + sizeof(Int128)) return std::nullopt;
  auto scale = static_cast<std::int64_t>(signed_number(bytes.substr(0, scale_bytes)));
  Int128 units = signed_number(bytes.substr(scale_bytes));
  if (scale < -Value::max_scale || scale > 2 * Value::max_scale) return std::nullopt;
  if (scale <= 0) return fmt::format("{}{}", units, std::string(static_cast<std::size_t>(-scale), '0'));
  // Halves round away from zero, so only the first digit that is dropped counts.
  for (; scale > type.scale; --scale) units = (units / 10) + (scale == type.scale + 1 ? units % 10 / 5 : 0);
  std::array<char, max_scalar_chars> text{};
  return std::string(text.data(), write_wide_decimal(text.data(), units, static_cast<unsigned>(scale)));
}

}  // namespace

std::optional<std::string> to_java_bytes(const Value& value, SqlType type) {
  if (type.kind == Kind::string) return std::string(value.raw_text());
  Int128 number = value.raw_units();
  if (type.kind == Kind::decimal) {
    std::size_t width = 1;
    while (!fits_width(number, width)) ++width;
    return big_endian(value.scale(), scale_bytes) + big_endian(number, width);
  }
  if (type.kind == Kind::boolean) number = -number;
  if (type.kind == Kind::real) number = std::bit_cast<std::int32_t>(static_cast<float>(value.as_float()));
  if (type.is_time()) {
    const Int128 step = Int128{type.kind == Kind::date ? day_ms : 1} * powers_of_ten[value.scale()];
    if (number * 1000 % step != 0) return std::nullopt;
    number = number * 1000 / step;
  }
  const std::size_t width = width_of(type.kind);
  return fits_width(number, width) ? std::optional(big_endian(number, width)) : std::nullopt;
}

std::optional<std::string> from_java_bytes(std::string_view bytes, SqlType type) {
  if (type.kind == Kind::string) return std::string(bytes);
  if (type.kind == Kind::decimal) return decimal_text(bytes, type);
  if (bytes.size() != width_of(type.kind)) return std::nullopt;
  const auto number = static_cast<std::int64_t>(signed_number(bytes));
  switch (type.kind) {
    case Kind::boolean: return number != 0 ? "true" : "false";
    case Kind::real: return fmt::format("{}", std::bit_cast<float>(static_cast<std::int32_t>(number)));
    case Kind::double_precision: return fmt::format("{}", std::bit_cast<double>(number));
    case Kind::date: return time_text(number * (day_ms / 1000), TimeUnit::s).substr(0, 10);
    case Kind::timestamp:
    case Kind::timestamp_ltz: return time_text(number, TimeUnit::ms);
    default: return std::to_string(number);
  }
}

}  // namespace weir::hbase
