#include <fmt/core.h>

#include <array>
#include <optional>
#include <span>
#include <weir/error.hpp>
#include <weir/pipeline.hpp>

#include "plan/place.hpp"
#include "types/numbers.hpp"

namespace weir {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t size = 1;
};

// The largest first.
constexpr std::array<Unit, 7> duration_units{{{"d", 86'400'000'000'000},
                                              {"h", 3'600'000'000'000},
                                              {"m", 60'000'000'000},
                                              {"s", 1'000'000'000},
                                              {"ms", 1'000'000},
                                              {"us", 1'000},
                                              {"ns", 1}}};
constexpr std::array<Unit, 6> size_units{
    {{"TiB", std::int64_t{1} << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"B", 1}, {"", 1}}};

struct Quantity {
  /// In the smallest unit, rounded down.
  Int128 amount = 0;
  bool is_exact = true;
};

/// Digits with at most one point, then one of the units.
std::optional<Quantity> read_quantity(std::string_view text, std::span<const Unit> units) {
  constexpr std::size_t most_digits = 24;  // Times the largest unit, this still fits 128 bits.
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view name = without_outer_spaces(text.substr(number.size()));
  const std::size_t point = number.find('.');
  if (number.empty() || number == "." || number.size() > most_digits || point != number.rfind('.')) return std::nullopt;
  Int128 digits = 0;
  Int128 divisor = 1;
  for (std::size_t i = 0; i < number.size(); ++i) {
    if (i != point) digits = (digits * 10) + (number[i] - '0');
    if (i > point) divisor *= 10;
  }
  for (const Unit& unit : units) {
    if (unit.name == name) return Quantity{digits * unit.size / divisor, digits * unit.size % divisor == 0};
  }
  return std::nullopt;
}

[[noreturn]] void refuse(std::string_view text, std::string_view reason) {
  throw Error(ErrorKind::pipeline, fmt::format("{} {}", in_quotes(text), reason));
}

}  // namespace

Duration parse_duration(std::string_view text) {
  std::string_view rest = without_outer_spaces(text);
  if (rest == "0") return {};
  const bool is_negative = rest.starts_with('-');
  if (is_negative || rest.starts_with('+')) rest.remove_prefix(1);
  const std::optional<Quantity> quantity = read_quantity(rest, duration_units);
  if (!quantity) refuse(text, "is not a duration. Write a number and ns, us, ms, s, m, h or d, as in \"10s\".");
  if (!quantity->is_exact) refuse(text, "is finer than a nanosecond. Round it.");
  if (!fits_64_bits(quantity->amount)) refuse(text, "is past the limit of 292 years. Use a shorter duration.");
  return Duration(static_cast<std::int64_t>(is_negative ? -quantity->amount : quantity->amount));
}

std::size_t parse_size(std::string_view text) {
  const std::optional<Quantity> quantity = read_quantity(without_outer_spaces(text), size_units);
  if (!quantity) refuse(text, "is not a size. Write a number and KiB, MiB or GiB, as in \"512MiB\".");
  if (!fits_64_bits(quantity->amount)) refuse(text, "is too large. Use a smaller size.");
  return static_cast<std::size_t>(quantity->amount);
}

std::string format_duration(Duration duration) {
  if (duration == Duration::zero()) return "0s";
  const Unit* unit = duration_units.data();
  while (duration.count() % unit->size != 0) ++unit;
  return fmt::format("{}{}", duration.count() / unit->size, unit->name);
}

std::string format_size(std::size_t size_bytes) {
  for (const Unit& unit : size_units) {
    if (unit.size > 1 && size_bytes >= static_cast<std::size_t>(unit.size)) {
      return fmt::format("{:.1f} {}", static_cast<double>(size_bytes) / static_cast<double>(unit.size), unit.name);
    }
  }
  return fmt::format("{} B", size_bytes);
}

}  // namespace weir
