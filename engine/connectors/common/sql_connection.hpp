#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weir/value.hpp>

#include "connectors/common/lookup_backend.hpp"
#include "plan/url.hpp"
#include "runtime/driver.hpp"

// What a SQL database has to do to serve outputs and lookup tables. The rest is shared.

namespace weir {

struct SqlTarget {
  Url url;
  /// Begins each `Error`, as in `output "dashboard" (mysql://db:3306/shop)`.
  std::string place;
  /// The longest wait for a lock or an answer.
  Duration timeout{};
  /// Otherwise nothing is created or changed.
  bool writes = false;
  /// If set: once it holds, a wait for a lock may be cut short.
  std::function<bool()> is_stopping{};
};

struct SqlColumn {
  /// What a column is sure to compare by value.
  enum class Numbers : std::uint8_t { none, whole, any };

  std::string name;
  /// Spelled as by `SqlConnection::column_type`, in any letter case.
  std::string type;
  Numbers numbers = Numbers::none;
  /// For `name IN (…)`: the forms in which the column may hold one value, which each `?` stands for.
  std::string candidates = "?";
};

struct SqlTable {
  /// None if there is no such table.
  std::vector<SqlColumn> columns;
  /// The names of each one's columns.
  std::vector<std::vector<std::string>> unique_keys;
  /// Holds the comment that the table was created with.
  std::string comment;

  /// In any letter case. Null if there is none.
  [[nodiscard]] const SqlColumn* find(std::string_view name) const noexcept;
  /// The columns of these fields. Throws `Error` if the table or one of them is missing.
  [[nodiscard]] std::vector<const SqlColumn*> require(std::span<const Field> fields, std::string_view table,
                                                      std::string_view place) const;
};

/// Where the SQL of the databases differs.
struct SqlDialect {
  /// Starts a transaction that will write.
  std::string_view begin;
  /// Ends a SELECT that must wait for other transactions on its rows.
  std::string_view locking;
  /// Follows an INSERT, and precedes the assignments. `{}` is the key's columns.
  std::string_view on_conflict;
  /// In those assignments, the value that the INSERT has for the column `{}`.
  std::string_view inserted;
  /// Takes the name, the definitions and the comment.
  std::string_view create_table;
  /// The most digits after the second that a DATETIME holds. Negative: dates and times are text.
  int time_digits = -1;
};

/// The cells live until it returns. It does not call the connection.
using SqlRowCallback = std::function<void(std::span<const StoredCell>)>;

/// One thread at a time calls it. A call throws `Outage` for a failure that may pass, and otherwise `Error`. After
/// either it is only destroyed, which rolls its transaction back.
class SqlConnection {
 public:
  enum class Strings : std::uint8_t { text, bytes };

  SqlConnection() = default;
  SqlConnection(const SqlConnection&) = delete;
  SqlConnection& operator=(const SqlConnection&) = delete;
  virtual ~SqlConnection() = default;

  /// Runs a statement with a parameter for each `?`. A decimal is bound by its digits, and a bool or timestamp as an
  /// integer. For an UPDATE or DELETE, returns the number of rows that it matched.
  std::uint64_t run(const std::string& sql, std::span<const Value> parameters = {}, const SqlRowCallback& on_row = {},
                    Strings strings = Strings::text) {
    return execute(sql, parameters, on_row, strings);
  }

  [[nodiscard]] virtual SqlTable describe(const std::string& table) = 0;
  /// A type that holds each value exactly. `key` is the table's key if the column is part of it, and else empty.
  [[nodiscard]] virtual std::string column_type(FieldType type, std::span<const Field> key) const = 0;
  /// What must follow a new table's definitions on a server that takes no table without a primary key.
  [[nodiscard]] virtual std::string required_primary_key() { return {}; }
  [[nodiscard]] virtual const SqlDialect& dialect() const noexcept = 0;

 private:
  virtual std::uint64_t execute(const std::string& sql, std::span<const Value> parameters, const SqlRowCallback& on_row,
                                Strings strings) = 0;
};

class SqlDriver : public Driver {
 public:
  /// A device and an inode.
  using FileId = std::pair<std::uint64_t, std::uint64_t>;

  /// Throws like the calls of a connection.
  [[nodiscard]] virtual std::unique_ptr<SqlConnection> connect(const SqlTarget& target) const = 0;
  /// The file that the URL names now. A connection stays with the one that it opened. None for a server.
  [[nodiscard]] virtual std::optional<FileId> file_at(const SqlTarget& /*target*/) const { return std::nullopt; }

  [[nodiscard]] std::unique_ptr<Sink> open_sink(const Plan& plan, std::size_t output, const SinkOptions& options,
                                                const EngineContext& context) const final;
  [[nodiscard]] std::unique_ptr<LookupStore> open_lookup(const Plan& plan, std::size_t table,
                                                         const EngineContext& context) const final;
};

/// How many prepared statements a connection keeps.
inline constexpr std::size_t most_prepared_statements = 64;

/// Any text as an identifier. Both databases take backticks, and neither mistakes them for a string.
[[nodiscard]] std::string sql_name(std::string_view name);
/// Their names as identifiers, between commas.
[[nodiscard]] std::string sql_names(std::span<const Field> fields);
[[nodiscard]] std::string repeated(std::string_view part, std::size_t times, std::string_view link);
/// How many rows of so many parameters one statement takes. It is a power of two.
[[nodiscard]] std::size_t rows_per_statement(std::size_t parameters) noexcept;

/// Runs statements on the rows that have given keys, many keys at a time.
class KeyFilter {
 public:
  /// The columns of the key. Only their names and candidates count.
  explicit KeyFilter(std::vector<SqlColumn> columns) : columns_(std::move(columns)) {}

  /// Runs `head WHERE …`. `keys` has a value for each column, key after key, and a null in it matches null.
  void run(SqlConnection& connection, const std::string& head, std::span<const Value> keys,
           const SqlRowCallback& on_row = {}) const;
  /// The condition for one key. Appends its parameters.
  [[nodiscard]] std::string condition(std::span<const Value> key, std::vector<Value>& parameters) const;

 private:
  [[nodiscard]] std::string any_of(std::size_t keys) const;

  std::vector<SqlColumn> columns_;
};

}  // namespace weir
