#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "frontend/sql/catalog.hpp"
#include "frontend/sql/table_options.hpp"
#include "plan/input_rules.hpp"

namespace weir {

/// A table that is read: the fields of its input frame, and where each comes from.
struct ReadTable {
  /// Refuses columns and options that cannot be read. Leaves the options that it does not know to the caller.
  ReadTable(const Catalog& catalog, TableOptions& options);

  [[nodiscard]] bool is_lookup_only() const noexcept {
    return connector == "jdbc" || connector == "redis" || connector.starts_with("hbase");
  }

  std::string connector;
  Format format = Format::by_extension;
  /// Those that its options come to.
  SpecKeys keys;
  SqlRules rules;
  /// By field. A ROW's members follow it. A computed event time is the last.
  std::vector<Name> names;
  /// By column. A computed one has none.
  std::vector<std::optional<std::size_t>> field_of;
  std::optional<std::size_t> time_column;
  std::optional<std::size_t> time_field;
};

/// The part of its constructor that reads the options of the connector and the format.
void read_source_options(TableOptions& options, ReadTable& table);
/// The same for those that name columns, once those have their fields.
void read_key_options(TableOptions& options, ReadTable& table);

}  // namespace weir
