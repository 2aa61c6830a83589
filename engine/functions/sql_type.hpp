#pragma once

#include <cstdint>
#include <string>
#include <vector>
#include <weir/value.hpp>

#include "expr/node.hpp"

namespace weir {

/// A type as SQL names it. Several of them share each `FieldType`.
struct SqlType {
  enum class Kind : std::uint8_t {
    /// Of a bare NULL.
    null,
    boolean,
    // Ints.
    tinyint,
    smallint,
    integer,
    bigint,
    decimal,
    /// FLOAT: a float whose value 32 bits can hold.
    real,
    double_precision,
    string,
    // Timestamps in the job's resolution. A date is its midnight. Only `timestamp_ltz` is an instant: the other two
    // are what a clock on the wall shows, counted as if in UTC.
    date,
    timestamp,
    timestamp_ltz,
    /// An int of ticks.
    interval,
    /// An int of months.
    months,
    /// A bool that is true, or null for a null row. See `Typed::members`.
    row,
  };

  Kind kind = Kind::null;
  /// All digits of a decimal, those after the second of a timestamp, or a string's length (0: any).
  int precision = 0;
  int scale = 0;

  friend bool operator==(const SqlType&, const SqlType&) = default;

  [[nodiscard]] bool is_integer() const noexcept { return kind >= Kind::tinyint && kind <= Kind::bigint; }
  [[nodiscard]] bool is_float() const noexcept { return kind == Kind::real || kind == Kind::double_precision; }
  [[nodiscard]] bool is_number() const noexcept { return kind >= Kind::tinyint && kind <= Kind::double_precision; }
  [[nodiscard]] bool is_time() const noexcept { return kind >= Kind::date && kind <= Kind::timestamp_ltz; }
};

/// As SQL spells it, such as `DECIMAL(8, 2)`.
[[nodiscard]] std::string to_string(SqlType type);
[[nodiscard]] FieldType field_type(SqlType type, TimeUnit resolution) noexcept;
/// The widest type that is kept so.
[[nodiscard]] SqlType sql_type(FieldType type) noexcept;

/// A bound expression: a column of a table, or a member of a ROW, if it has a name.
struct Typed {
  NodeId node = 0;
  SqlType type{};
  std::string name{};
  /// Of a ROW. Each is null where the row is.
  std::vector<Typed> members{};
};

}  // namespace weir
