#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <weir/value.hpp>

#include "functions/sql_type.hpp"

// Values as HBase's class `Bytes` encodes them, and Flink's connector with it: numbers with their highest byte first, a
// date as an int of days, a timestamp as a long of milliseconds, and a decimal as an int for its scale and its digits.

namespace weir::hbase {

/// Empty if the type cannot hold the value.
[[nodiscard]] std::optional<std::string> to_java_bytes(const Value& value, SqlType type);
/// As a literal, with a time in UTC. Empty if the bytes are no value of the type.
[[nodiscard]] std::optional<std::string> from_java_bytes(std::string_view bytes, SqlType type);

}  // namespace weir::hbase
