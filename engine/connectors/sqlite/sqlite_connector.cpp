#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <system_error>
#include <thread>
#include <unordered_map>
#include <weir/connectors.hpp>
#include <weir/error.hpp>

#include "connectors/common/sql_connection.hpp"
#include "plan/place.hpp"
#include "types/format.hpp"

namespace weir {
namespace {

using Clock = std::chrono::steady_clock;
using NumberText = std::array<char, max_scalar_chars>;

constexpr SqlDialect sqlite_dialect{.begin = "BEGIN IMMEDIATE",
                                    .locking = "",
                                    .on_conflict = " ON CONFLICT ({}) DO UPDATE SET ",
                                    .inserted = "excluded.{}",
                                    .create_table = "CREATE TABLE IF NOT EXISTS {0} (/* {2} */ {1})"};

/// The steps of SQLite's machine between two looks at the clock.
constexpr int steps_per_check = 10'000;
constexpr int longest_lock_pause_ms = 25;
constexpr std::chrono::milliseconds lock_patience_when_stopping{500};

/// SQLite derives how a column compares from the words in its type.
SqlColumn column_of(std::string_view name, std::string_view type) {
  SqlColumn column{.name = std::string(name), .type = in_lower_case(type)};
  const auto has = [&](std::string_view word) { return column.type.find(word) != std::string::npos; };
  // Any column may hold a blob, which equals no text.
  column.candidates = "?, CAST(? AS BLOB)";
  if (has("int")) {
    column.numbers = SqlColumn::Numbers::whole;
  } else if (has("char") || has("clob") || has("text")) {
    column.numbers = SqlColumn::Numbers::none;
  } else if (has("blob") || type.empty() || column.type == "any") {
    // Such a column converts nothing, and 5 is not '5' to it.
    column.candidates = "CAST(? AS TEXT), CAST(? AS NUMERIC), CAST(? AS BLOB)";
  } else {
    column.numbers = SqlColumn::Numbers::any;
  }
  return column;
}

int bind(sqlite3_stmt* statement, int index, const Value& value, SqlConnection::Strings strings) {
  switch (value.type()) {
    case Type::null: return sqlite3_bind_null(statement, index);
    case Type::floating: return sqlite3_bind_double(statement, index, value.as_float());
    case Type::decimal: {
      NumberText digits;
      const auto size = static_cast<int>(write_scalar(digits.data(), value) - digits.data());
      return sqlite3_bind_text(statement, index, digits.data(), size, SQLITE_TRANSIENT);
    }
    case Type::string: {
      // A null pointer would be bound as null.
      const std::string_view text = value.raw_text().empty() ? "" : value.raw_text();
      return strings == SqlConnection::Strings::bytes
                 ? sqlite3_bind_blob64(statement, index, text.data(), text.size(), SQLITE_STATIC)
                 : sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
    }
    default: return sqlite3_bind_int64(statement, index, value.raw_bits());
  }
}

StoredCell cell_of(sqlite3_stmt* statement, int column, NumberText& digits) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
    // SQLite's own text of a float has only 15 digits.
    const Value number = type == SQLITE_FLOAT ? Value(sqlite3_column_double(statement, column))
                                              : Value(sqlite3_column_int64(statement, column));
    return {std::string_view(digits.data(), write_scalar(digits.data(), number)), true};
  }
  const void* bytes =
      type == SQLITE_BLOB ? sqlite3_column_blob(statement, column) : sqlite3_column_text(statement, column);
  return {std::string_view(static_cast<const char*>(bytes), sqlite3_column_bytes(statement, column))};
}

class SqliteConnection final : public SqlConnection {
 public:
  explicit SqliteConnection(const SqlTarget& target) : target_(target) {
    // With a folder in front, no name is special, as ":memory:" and "file:…" are.
    const std::string path = (target.url.path.starts_with('/') ? "" : "./") + target.url.path;
    // A reader asks for write access too, and gets it where it may: only so does it clear away the write-ahead log's
    // files when it is the last to leave.
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (target.writes ? SQLITE_OPEN_CREATE : 0);
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(path.c_str(), &opened, flags, nullptr);
    database_.reset(opened);
    check(code);
    const auto on_busy = [](void* self, int tries) -> int {
      return static_cast<SqliteConnection*>(self)->wait_for_lock(tries);
    };
    sqlite3_busy_handler(opened, on_busy, this);
    if (target.writes) {
      set_up_writing();
    } else {
      run("PRAGMA query_only = ON");
      const auto is_overdue = [](void* deadline) -> int {
        return Clock::now() > *static_cast<Clock::time_point*>(deadline);
      };
      sqlite3_progress_handler(opened, steps_per_check, is_overdue, &deadline_);
    }
  }

  [[nodiscard]] SqlTable describe(const std::string& name) override {
    const std::array<Value, 1> parameters = {name};
    SqlTable table;
    std::map<std::string, std::vector<std::string>> keys;
    run("SELECT name, type FROM pragma_table_xinfo(?)", parameters,
        [&](auto cells) { table.columns.push_back(column_of(*cells[0].text, *cells[1].text)); });
    // An INTEGER PRIMARY KEY has no index, so primary keys are found by their columns.
    run("SELECT '', name FROM pragma_table_xinfo(?1) WHERE pk UNION ALL "
        "SELECT list.name, part.name FROM pragma_index_list(?1) AS list, pragma_index_info(list.name) AS part "
        "WHERE list.`unique` AND NOT list.partial AND list.origin != 'pk'",
        parameters, [&](auto cells) { keys[std::string(*cells[0].text)].emplace_back(cells[1].text.value_or("")); });
    for (auto& [index, columns] : keys) table.unique_keys.push_back(std::move(columns));
    run("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE", parameters,
        [&](auto cells) { table.comment = cells[0].text.value_or(""); });
    return table;
  }

  /// A decimal is text, because a column of any numeric type would round it to a float.
  [[nodiscard]] std::string column_type(FieldType type, std::span<const Field> /*key*/) const override {
    switch (type.type) {
      case Type::integer:
      case Type::boolean:
      case Type::timestamp: return "INTEGER";
      case Type::floating: return "REAL";
      default: return "TEXT";
    }
  }

  [[nodiscard]] const SqlDialect& dialect() const noexcept override { return sqlite_dialect; }

 private:
  struct Close {
    void operator()(sqlite3* database) const noexcept { sqlite3_close(database); }
    void operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }
  };

  /// Returns whether the lock is to be tried again.
  bool wait_for_lock(int tries) noexcept {
    if (tries == 0) locked_since_ = Clock::now();
    const auto waited = Clock::now() - locked_since_;
    if (waited >= target_.timeout) return false;
    if (waited >= lock_patience_when_stopping && target_.is_stopping && target_.is_stopping()) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(tries + 1, longest_lock_pause_ms)));
    return true;
  }

  void set_up_writing() {
    bool is_new = false;
    run("PRAGMA page_count", {}, [&](auto cells) { is_new = cells[0].text == "0"; });
    // With a write-ahead log, readers and the writer do not wait for each other. Another's file keeps its mode.
    if (is_new) run("PRAGMA journal_mode = WAL");
    run("PRAGMA synchronous = FULL");
  }

  std::uint64_t execute(const std::string& sql, std::span<const Value> parameters, const SqlRowCallback& on_row,
                        Strings strings) override {
    deadline_ = Clock::now() + target_.timeout;
    sqlite3_stmt* statement = prepared(sql);
    int index = 0;
    for (const Value& parameter : parameters) check(bind(statement, ++index, parameter, strings));
    std::vector<StoredCell> cells(on_row ? sqlite3_column_count(statement) : 0);
    std::vector<NumberText> digits(cells.size());
    while (check(sqlite3_step(statement)) == SQLITE_ROW) {
      if (!on_row) continue;
      for (std::size_t column = 0; column < cells.size(); ++column) {
        cells[column] = cell_of(statement, static_cast<int>(column), digits[column]);
      }
      on_row(cells);
      deadline_ = Clock::now() + target_.timeout;
    }
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return sqlite3_changes(database_.get());
  }

  sqlite3_stmt* prepared(const std::string& sql) {
    if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
    if (statements_.size() == most_prepared_statements) statements_.clear();
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, nullptr));
    statements_[sql].reset(statement);
    return statement;
  }

  int check(int code) const {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
    std::string cause = sqlite3_errmsg(database_.get());
    const char* advice = "Check the table's definition.";
    switch (code) {
      case SQLITE_BUSY:
      case SQLITE_LOCKED:
      case SQLITE_PROTOCOL:
        throw Outage("the database is locked by another connection", "End that connection's transaction");
      case SQLITE_INTERRUPT:
        throw Outage("the query timed out, as it may where the key has no index", "Give the key an index");
      case SQLITE_CANTOPEN:
        cause = "cannot open the file: " + std::generic_category().message(sqlite3_system_errno(database_.get()));
        advice = target_.writes ? "Check that its folder exists and may be written." : "Check the path.";
        break;
      case SQLITE_NOTADB: advice = "Check the path."; break;
      case SQLITE_READONLY:
      case SQLITE_PERM: advice = "Check the permissions of the file and its folder."; break;
      case SQLITE_FULL:
      case SQLITE_IOERR: advice = "Check the disk and the room on it, and run again."; break;
      case SQLITE_CORRUPT: advice = "Restore the file, or use a new one."; break;
      default: break;
    }
    throw Error(ErrorKind::io, fmt::format("{}: {}. {}", target_.place, cause, advice));
  }

  SqlTarget target_;
  /// For the next row of a query.
  Clock::time_point deadline_;
  Clock::time_point locked_since_;
  std::unique_ptr<sqlite3, Close> database_;
  std::unordered_map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

class SqliteDriver final : public SqlDriver {
 public:
  [[nodiscard]] std::string_view scheme() const noexcept override { return "sqlite"; }
  [[nodiscard]] std::unique_ptr<SqlConnection> connect(const SqlTarget& target) const override {
    return std::make_unique<SqliteConnection>(target);
  }
  [[nodiscard]] std::optional<FileId> file_at(const SqlTarget& target) const override {
    struct stat status{};
    if (::stat(target.url.path.c_str(), &status) != 0) return std::nullopt;
    return FileId{status.st_dev, status.st_ino};
  }
};

}  // namespace

Connector sqlite_connector() {
  static const SqliteDriver driver;
  return Connector(driver);
}

}  // namespace weir
