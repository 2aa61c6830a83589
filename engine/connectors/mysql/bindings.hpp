#pragma once

#include <mysql.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "connectors/common/sql_connection.hpp"
#include "types/format.hpp"

// The buffers through which values pass to and from a prepared statement.

namespace weir {

/// MySQL's DECIMAL has no more places. A decimal with more is kept as text.
inline constexpr unsigned mysql_decimal_places = 30;

class BoundParameters {
 public:
  /// The text of the values outlives this.
  BoundParameters(std::span<const Value> values, SqlConnection::Strings strings);

  [[nodiscard]] MYSQL_BIND* binds() noexcept { return binds_.data(); }

 private:
  std::vector<MYSQL_BIND> binds_;
  /// A number's bits, or a decimal's digits.
  struct alignas(std::int64_t) Scalar {
    std::array<char, max_scalar_chars> bytes;
  };
  std::vector<Scalar> scalars_;
};

/// Takes each result row of a statement that has been executed.
class BoundRow {
 public:
  explicit BoundRow(MYSQL_STMT* statement);

  // These two return false if the statement has failed.
  [[nodiscard]] bool bind();
  /// After a fetch that cut some cells short.
  [[nodiscard]] bool fetch_long_cells();

  /// Of the row that was fetched last.
  [[nodiscard]] std::span<const StoredCell> cells();

 private:
  struct Column {
    enum_field_types type = MYSQL_TYPE_NULL;
    std::string text;
    double number = 0;
    unsigned long size = 0;
    my_bool is_null = 0;
  };

  MYSQL_STMT* statement_;
  std::vector<Column> columns_;
  std::vector<MYSQL_BIND> binds_;
  std::vector<StoredCell> cells_;
};

}  // namespace weir
