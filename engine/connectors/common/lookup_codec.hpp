#pragma once

#include <cstddef>
#include <forward_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/common/lookup_backend.hpp"
#include "expr/evaluator.hpp"
#include "types/parse.hpp"

namespace weir {

/// Translates between a store's values and a table's packed keys and rows. One thread at a time uses it.
/// It works on one row: first its key is set or read, then its other cells. A result is good until the next of its
/// kind.
class LookupCodec {
 public:
  LookupCodec(const Plan& plan, std::size_t table);

  /// Appends a packed key's value for each key field, which may point into `key` or `wides`. Appends nothing if the key
  /// fields' types cannot hold it, as an int cannot hold 1.5.
  void unpack_key(std::string_view key, std::vector<Value>& values, std::forward_list<Int128>& wides) const;

  /// Returns the packed key.
  [[nodiscard]] std::string_view set_key(std::span<const Value> key);
  /// Empty if a part of it is null or no value of its type.
  [[nodiscard]] std::optional<std::string_view> read_key(std::span<const StoredCell> cells);
  /// Returns the packed row. Empty if a value does not fit.
  [[nodiscard]] std::optional<std::string_view> read_row(std::span<const StoredCell> cells);
  /// Throws the `Error` for the row that did not fit.
  [[noreturn]] void refuse_row() const;

 private:
  bool read(std::size_t field, const StoredCell& cell);
  /// Checks the first time that a field is given.
  bool has_sure_unit(std::size_t field, std::string_view text);
  std::string_view pack(std::span<const NodeId> nodes, Bytes& to);

  const Plan& plan_;
  const TablePlan& table_;
  std::string place_;
  std::vector<std::size_t> stored_;
  ValueParser text_parser_;
  ValueParser number_parser_;
  ValueParser instant_parser_;
  Tables no_tables_;
  Evaluator evaluator_;
  /// By declared field.
  std::vector<Value> values_;
  std::vector<Int128> wides_;
  std::vector<bool> is_unit_checked_;
  ColumnSet frame_;
  Bytes key_;
  /// Never without storage: a row may have no cells.
  Bytes row_{0};
  std::string flaw_;
};

}  // namespace weir
