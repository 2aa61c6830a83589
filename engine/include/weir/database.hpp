#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <weir/options.hpp>
#include <weir/pipeline.hpp>
#include <weir/row.hpp>
#include <weir/value.hpp>

namespace weir {

/// The table of a database output, for reading and correcting it outside a run. One thread at a time uses it.
/// Every call may throw `Error`, and waits out an outage for `EngineSpec::retry_for`.
class DatabaseTable {
 public:
  /// Of the options it takes `connectors`, `log` and `is_stopping`. It connects at the first call that needs to.
  DatabaseTable(const Pipeline& pipeline, std::string_view output, const Options& options);
  DatabaseTable(DatabaseTable&& other) noexcept;
  DatabaseTable& operator=(DatabaseTable&& other) noexcept;
  /// Corrections since the last `commit` may or may not have been made.
  ~DatabaseTable();

  /// The output's columns, without `op`.
  [[nodiscard]] std::span<const Field> columns() const noexcept;

  /// Passes on every row, in no order and without holding them. It writes nothing, so a missing table is an error.
  /// The callback must not call `apply` or `commit`.
  void read(const RowCallback& on_row);

  /// Takes `op` and then a value for each column: null, or of the column's type and scale. "+" upserts the row, and "-"
  /// deletes it if the table holds just that row. So the two may come in any order, and a second time change nothing.
  /// Corrections are made in transactions of about a megabyte. A missing table is created.
  void apply(std::span<const Value> correction);
  /// Returns once the database has all corrections so far.
  void commit();

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace weir
