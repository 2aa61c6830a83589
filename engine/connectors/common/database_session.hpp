#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "connectors/common/database_journal.hpp"
#include "connectors/common/database_keys.hpp"
#include "connectors/common/database_layout.hpp"
#include "connectors/common/database_rows.hpp"
#include "connectors/common/retry.hpp"
#include "connectors/common/sql_connection.hpp"
#include "state/counter.hpp"

namespace weir {

/// A transaction takes rows until it has this much of them.
inline constexpr std::size_t transaction_bytes = std::size_t{1} << 20U;

/// What a session keeps in the database beside the table.
struct Bookkeeping {
  /// It rewinds the table to this mark, and notes all further changes.
  std::optional<JournalMark> journal{};
  /// It watches for different rows under one key.
  std::optional<KeyLedger::Job> keys{};
};

/// The way to a database output's table, across outages. One thread at a time calls it. Calls throw `Error`.
class DatabaseSession {
 public:
  enum class Access : std::uint8_t {
    read,
    write,
    /// Writes on from a checkpoint, so the table must be there.
    resume,
  };
  /// Whether more rows may follow soon.
  enum class Rest : std::uint8_t { follows, none };

  /// Connects and opens the table.
  DatabaseSession(const SqlDriver& driver, const Plan& plan, std::size_t output, const EngineContext& context,
                  Access access, const Bookkeeping& books = {});

  void read(const RowCallback& on_row);
  /// Commits packed rows. If more follow, a "-" whose key has no "+" among these is held back until the next call, so
  /// that readers do not miss a row that is only being corrected.
  void write(std::string_view rows, bool has_op, Rest rest, const Finality& finality = {});
  [[nodiscard]] bool holds_rows() const noexcept { return !held_.empty(); }

  /// Throws `Error` unless the table is still there, in the database that was opened.
  void require_table();

  // Without the bookkeeping that they bear on, these do nothing.
  void next_generation() noexcept;
  void forget_before(std::int64_t generation);
  void forget_keys();

  /// Any thread.
  [[nodiscard]] std::uint64_t failed_attempts() const noexcept { return failed_attempts_.get(); }

 private:
  /// Calls `work` with an open table until it gets through.
  void attempt(const std::function<void()>& work);
  void disconnect() noexcept;
  void require_same_file() const;
  void commit(std::span<const Change> fresh, Rest rest, Finality finality);
  void transact(std::span<const Change> changes, const Finality& finality);
  /// Moves the changes that are to wait into the result.
  [[nodiscard]] Bytes hold_back(std::vector<Change>& net) const;

  const SqlDriver& driver_;
  TableLayout layout_;
  SqlTarget target_;
  Retry retry_;
  std::optional<UndoJournal> journal_;
  std::optional<KeyLedger> keys_;
  /// The cells of a row without `op`.
  std::size_t width_;
  /// As of the last `write`.
  std::int64_t final_before_;
  std::optional<SqlDriver::FileId> file_;
  std::unique_ptr<SqlConnection> connection_;
  std::optional<TableRows> rows_;
  bool may_create_;
  bool is_resuming_;
  /// Rows with `op`.
  Bytes held_;
  Counter failed_attempts_;
};

}  // namespace weir
