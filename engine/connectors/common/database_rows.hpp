#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weir/row.hpp>

#include "connectors/common/database_changes.hpp"
#include "connectors/common/database_layout.hpp"
#include "connectors/common/sql_connection.hpp"
#include "types/parse.hpp"

namespace weir {

/// Reads and changes the rows of a database output's table. Its calls throw like those of a connection.
class TableRows {
 public:
  /// Opens the table as `TableLayout::open` does. The connection and the layout outlive this.
  TableRows(SqlConnection& connection, const TableLayout& layout, bool may_create);

  void read(const RowCallback& on_row) const;
  /// Takes net changes, in the caller's transaction. Of the rows added for a key the last one is upserted. Where none
  /// is added, a row that is taken back is deleted if the table holds just that row.
  void apply(std::span<const Change> changes) const;

 private:
  [[nodiscard]] std::vector<Value> unpack(std::span<const std::string_view> rows) const;
  void parse(std::span<const StoredCell> cells, std::span<Value> values, std::span<Int128> wides) const;
  /// Passes on the stored rows that have the keys of these rows, and perhaps others that a collation takes for equal.
  void read_like(std::span<const Value> rows, const RowCallback& on_row) const;
  void append_key(std::span<const Value> row, std::vector<Value>& keys) const;
  [[nodiscard]] SqlRowCallback parsing(const RowCallback& on_row) const;

  void remove(std::span<const Value> rows) const;
  void upsert(std::span<const Value> rows) const;
  void upsert_with_null_key(std::span<const Value> row) const;
  void require_stored(std::span<const Value> rows) const;
  [[noreturn]] void refuse_lost(std::span<const Value> row) const;

  SqlConnection& connection_;
  const TableLayout& layout_;
  bool is_exact_;
  KeyFilter filter_;
  ValueParser parser_ = ValueParser().for_literals();
  std::string select_;
  std::string insert_;
  std::string one_row_;
  std::string on_conflict_;
  std::string update_;
};

}  // namespace weir
