#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "connectors/common/sql_connection.hpp"
#include "functions/sql_type.hpp"
#include "plan/plan.hpp"
#include "state/saved.hpp"

namespace weir {

/// The table that a database output writes.
struct TableLayout {
  /// Throws `Error` for a URL that cannot be read.
  [[nodiscard]] static TableLayout of(const Plan& plan, std::size_t output);

  /// Creates the table if it is missing and `may_create`. Throws `Error` if it cannot serve. Returns whether it is as
  /// weir makes it, and so known to hold each value exactly.
  bool open(SqlConnection& connection, bool may_create) const;

  [[nodiscard]] std::vector<Field> key_fields() const;
  [[nodiscard]] bool is_in_key(std::size_t column) const noexcept;
  /// The type that weir gives it.
  [[nodiscard]] std::string column_type(const SqlConnection& connection, std::size_t column) const;
  /// Equal for packed rows of one key.
  [[nodiscard]] std::string key_of(std::string_view row) const;
  /// The next packed row of what weir has stored beside the table. Throws `Error` if it is not whole.
  [[nodiscard]] std::string_view saved_row(Saved& saved) const;

  /// For messages.
  std::string place;
  std::string name;
  /// Without `op`.
  std::vector<Field> columns;
  /// In `columns`.
  std::vector<std::size_t> key;
  /// The string columns that hold a SQL job's dates and times.
  std::map<std::size_t, SqlType> times;
  /// A SQL job's floats can be NaN, which SQLite would take for null.
  bool refuses_nan = false;
};

/// Equal for values that are the same to a database, which has only one zero.
[[nodiscard]] std::string identity_of(std::span<const Value> values);

/// Creates one of weir's own tables if it is missing. Throws `Error` if a later release has, with another format.
void open_own_table(SqlConnection& connection, const std::string& name, const std::string& definitions,
                    const std::string& place);

}  // namespace weir
