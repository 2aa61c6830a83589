#include "functions/sql_type.hpp"

#include <fmt/core.h>

namespace weir {

std::string to_string(SqlType type) {
  using enum SqlType::Kind;
  switch (type.kind) {
    case null: break;
    case boolean: return "BOOLEAN";
    case tinyint: return "TINYINT";
    case smallint: return "SMALLINT";
    case integer: return "INT";
    case bigint: return "BIGINT";
    case decimal: return fmt::format("DECIMAL({}, {})", type.precision, type.scale);
    case real: return "FLOAT";
    case double_precision: return "DOUBLE";
    case string: return type.precision == 0 ? "STRING" : fmt::format("VARCHAR({})", type.precision);
    case date: return "DATE";
    case timestamp: return fmt::format("TIMESTAMP({})", type.precision);
    case timestamp_ltz: return fmt::format("TIMESTAMP_LTZ({})", type.precision);
    case interval: return "INTERVAL DAY TO SECOND";
    case months: return "INTERVAL YEAR TO MONTH";
    case row: return "ROW";
  }
  return "NULL";
}

FieldType field_type(SqlType type, TimeUnit resolution) noexcept {
  using enum SqlType::Kind;
  if (type.kind == null) return {};
  if (type.kind == boolean || type.kind == row) return {Type::boolean};
  if (type.kind == decimal) return {Type::decimal, static_cast<std::uint8_t>(type.scale)};
  if (type.kind == string) return {Type::string};
  if (type.is_time()) return {Type::timestamp, static_cast<std::uint8_t>(resolution)};
  return {type.is_float() ? Type::floating : Type::integer};
}

SqlType sql_type(FieldType type) noexcept {
  using enum SqlType::Kind;
  switch (type.type) {
    case Type::null: break;
    case Type::string: return {string};
    case Type::integer: return {bigint};
    case Type::floating: return {double_precision};
    case Type::decimal: return {decimal, Value::max_scale, type.scale};
    case Type::boolean: return {boolean};
    case Type::timestamp: return {timestamp, type.scale};
  }
  return {};
}

}  // namespace weir
