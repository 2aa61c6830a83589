#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "functions/calendar.hpp"
#include "functions/decimals.hpp"

// Values to and from text, as Flink's CAST has them.

namespace weir {

/// Such as `10.0`, `1.0E7` or `NaN`. It touches up to `max_scalar_chars` bytes, and returns the text's end.
char* write_java_float(char* to, double number, bool has_32_bits) noexcept;

/// Writes times as `2024-03-01 06:00:00.250`, in the same way. It is quickest for those of one day.
class TimeWriter {
 public:
  char* write_date(char* to, std::int64_t days) noexcept;
  char* write(char* to, Moment time, int precision) noexcept;

 private:
  std::int64_t days_ = lowest_int;
  std::array<char, 48> date_{};
  std::size_t date_size_ = 0;
};

/// What follows a point is dropped.
[[nodiscard]] std::optional<std::int64_t> read_whole_number(std::string_view text) noexcept;
/// It may have an exponent.
[[nodiscard]] std::optional<Int128> read_decimal(std::string_view text, SqlType type) noexcept;
[[nodiscard]] std::optional<double> read_java_float(std::string_view text, bool has_32_bits) noexcept;
[[nodiscard]] std::optional<bool> read_boolean(std::string_view text) noexcept;
/// In days.
[[nodiscard]] std::optional<std::int64_t> read_date(std::string_view text) noexcept;
[[nodiscard]] std::optional<Moment> read_timestamp(std::string_view text) noexcept;

/// Removes from `least` to `most` digits, which is at most 18, and returns their number.
[[nodiscard]] std::optional<std::int64_t> take_number(std::string_view& text, std::size_t least,
                                                      std::size_t most) noexcept;
/// The same for the digits of a fraction of a second, in nanoseconds.
[[nodiscard]] std::optional<std::int64_t> take_nanos(std::string_view& text, std::size_t least,
                                                     std::size_t most) noexcept;
/// As Java checks the parts of a time: a 30th of February is that month's last day, and 24:00:00 is the next midnight.
[[nodiscard]] std::optional<Moment> checked_moment(CivilDate date, std::int64_t hour, std::int64_t minute,
                                                   std::int64_t second, std::int64_t nanos) noexcept;

}  // namespace weir
