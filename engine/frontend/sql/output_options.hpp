#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frontend/sql/table_options.hpp"
#include "plan/written_table.hpp"

namespace weir {

/// What becomes of a value whose type weir's outputs do not know, such as a date.
enum class Spelling : std::uint8_t {
  /// It stays a number.
  none,
  /// `2024-03-01 06:00:00.250`, an instant in the job's zone.
  local,
  /// The same, an instant in UTC.
  utc,
  /// The same, an instant with a Z.
  sql,
  /// As `sql`, with a T.
  iso,
  /// As Java's `toString` has it.
  java,
};

/// The options of a table that is written, with its columns still as names.
struct OutputOptions {
  enum class Connector : std::uint8_t { filesystem, kafka, upsert_kafka, jdbc, print, blackhole, push };

  Connector connector = Connector::push;
  /// It has no columns yet.
  WrittenTable table{};
  Spelling row_spelling = Spelling::local;
  Spelling key_spelling = Spelling::local;
  /// Of a message or of a database's row.
  std::vector<std::string> key{};
  /// What a message's key leaves out of their names.
  std::string key_prefix{};
  bool repeats_key = true;
};

/// Also sets the output's keys.
[[nodiscard]] OutputOptions read_output_options(TableOptions& options, SpecKeys& keys);

/// The URL that a pipeline file would have for a `jdbc` table. Sets it, and the table's name, under `section`.
void add_jdbc_keys(TableOptions& options, const std::string& section, SpecKeys& keys);

}  // namespace weir
