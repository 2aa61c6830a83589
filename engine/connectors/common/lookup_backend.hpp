#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "connectors/common/retry.hpp"
#include "operators/lookup/lookup_store.hpp"
#include "runtime/driver.hpp"

// What a store has to do to serve a lookup table: plain blocking calls. The rest is shared.

namespace weir {

/// One stored value, as text. It is parsed like a cell of a file, under the table's keys such as `time_format`.
struct StoredCell {
  /// Empty for null.
  std::optional<std::string_view> text{};
  /// The store holds it as a number, so `decimal_mark` and `thousands_mark` do not apply.
  bool is_number = false;
  /// The store holds it as an instant and spells it in UTC, so `time_zone` and `time_format` do not apply.
  bool is_instant = false;
};

/// The fields that a backend reads: the key fields in the order of `key`, then the others that the pipeline uses.
[[nodiscard]] std::vector<Field> stored_fields(const TablePlan& table);

/// A part of a key as outputs spell it, but a timestamp in the table's `epoch_unit`.
[[nodiscard]] std::string key_text(const Value& part, const FileSpec& file);

/// Takes the rows that a backend finds, each as one cell for each of `stored_fields`. It copies them.
/// A value that does not fit its type is an `Error` in `fetch`. In `scan`, its row is left out.
class StoredRows {
 public:
  StoredRows() = default;
  StoredRows(const StoredRows&) = delete;
  StoredRows& operator=(const StoredRows&) = delete;
  virtual ~StoredRows() = default;

  /// Rows may come in any order, and the last one of a key wins. Keys are compared exactly, so a row that only the
  /// store's collation takes for a match is left out.
  virtual void add(std::span<const StoredCell> cells) = 0;
  /// For a backend that knows the row's key. The key's cells are not read.
  virtual void add_for(std::span<const Value> key, std::span<const StoredCell> cells) = 0;
};

/// One connection to a store. One thread at a time calls it. A call throws `Outage` for a failure that may pass, which
/// includes taking longer than `LookupSpec::timeout`: the backend is then destroyed, the rows that it has added are
/// dropped, and the call is made again on a new one. It throws `Error`, with its place, for any other failure.
class LookupBackend {
 public:
  LookupBackend() = default;
  LookupBackend(const LookupBackend&) = delete;
  LookupBackend& operator=(const LookupBackend&) = delete;
  virtual ~LookupBackend() = default;

  /// Adds the rows of 1 to `LookupSpec::batch` keys. A key with no row is a miss. `keys` has one value for each key
  /// field, key after key, each of its field's type and not null.
  virtual void fetch(std::span<const Value> keys, StoredRows& rows) = 0;
  /// Adds any `most` of the table's rows, or all if there are fewer.
  virtual void scan(std::size_t most, StoredRows& rows) = 0;
  /// Whether another store has taken this one's place, which only a new backend would reach.
  [[nodiscard]] virtual bool is_replaced() const { return false; }
};

/// Throws like the calls of a backend.
using ConnectLookup = std::function<std::unique_ptr<LookupBackend>()>;

/// For messages, as in `table "user" (redis://cache:6379)`.
[[nodiscard]] std::string lookup_place(const Plan& plan, std::size_t table);

/// Connects, and from then on serves the table from a thread of its own, with retries. Throws `Error`.
[[nodiscard]] std::unique_ptr<LookupStore> serve_lookups(const Plan& plan, std::size_t table,
                                                         const EngineContext& context, ConnectLookup connect);

}  // namespace weir
