#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <weir/value.hpp>

namespace weir {

/// The most that `write_scalar` or `write_iso_time` touches.
inline constexpr std::size_t max_scalar_chars = 48;

/// Writes any value but a string as outputs spell it, and returns its end. Null is nothing.
char* write_scalar(char* to, const Value& value) noexcept;
/// Writes a time such as `2024-03-01T06:00:00.250Z`, and returns its end.
char* write_iso_time(char* to, Timestamp time) noexcept;

[[nodiscard]] inline std::string time_text(std::int64_t ticks, TimeUnit unit) {
  std::array<char, max_scalar_chars> text{};
  return {text.data(), write_iso_time(text.data(), {ticks, unit})};
}

}  // namespace weir
