#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <weir/value.hpp>

// Values as the program's messages and reports spell them.

namespace weir::cli {

/// "1 row", "2 rows".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);
/// "950", "12.5k", "9.5M".
[[nodiscard]] std::string rounded_count(double count);
/// The epoch number, then the UTC time in brackets.
[[nodiscard]] std::string readable_time(Timestamp time);
/// In quotes, escaped.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace weir::cli
