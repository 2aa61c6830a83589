#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <weir/value.hpp>

#include "types/text.hpp"

namespace weir {

inline constexpr std::array time_units{TimeUnit::s, TimeUnit::ms, TimeUnit::us, TimeUnit::ns};

/// As a pipeline file spells it.
[[nodiscard]] constexpr std::string_view unit_name(TimeUnit unit) noexcept {
  return std::array{"s", "ms", "us", "ns"}[static_cast<std::size_t>(unit) / 3];
}

/// The unit in a declared field such as `"sent:timestamp(s)"`, or in its type alone.
[[nodiscard]] inline std::optional<TimeUnit> declared_unit(std::string_view declared) {
  std::string type(declared.substr(declared.rfind(':') + 1));
  std::erase_if(type, is_blank);
  for (const TimeUnit unit : time_units) {
    if (equal_in_any_case(type, std::string("timestamp(").append(unit_name(unit)) + ')')) return unit;
  }
  return std::nullopt;
}

}  // namespace weir
