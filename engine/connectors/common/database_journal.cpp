#include "connectors/common/database_journal.hpp"

#include <fmt/core.h>

#include <array>
#include <weir/error.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/file/folder.hpp"
#include "state/saved.hpp"

namespace weir {
namespace {

constexpr const char* journal_name = "weir_undo";
constexpr std::int64_t mark_version = 1;

bool has_whole_rows(std::string_view rows, const TableLayout& layout) {
  try {
    for (Saved cells(rows); !cells.empty(); (void)layout.saved_row(cells)) (void)cells.text();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::int64_t owner_of(std::uint64_t run, const TableLayout& layout, const std::string& output) {
  std::string text = sql_name(output) + sql_name(layout.name);
  for (const Field& column : layout.columns) text += sql_name(column.name) + to_string(column.type);
  return static_cast<std::int64_t>(XXH64(text.data(), text.size(), run));
}

JournalMark JournalMark::find(const std::optional<std::string>& resume, const std::string& folder) {
  if (!resume || resume->empty()) return {.run = run_id(folder)};
  Bytes padded;
  padded.append(*resume);
  Saved saved(padded.view());
  Saved::require(saved.number() == mark_version);
  JournalMark mark;
  saved.read(mark.run, mark.generation);
  return mark;
}

std::string JournalMark::text() const {
  Bytes bytes;
  save_numbers(bytes, mark_version, run, generation);
  return std::string(bytes.view());
}

UndoJournal::UndoJournal(const JournalMark& start, const TableLayout& layout, const std::string& output)
    : layout_(layout), owner_(owner_of(start.run, layout, output)), generation_(start.generation) {}

void UndoJournal::rewind(SqlConnection& connection, const TableRows& rows) const {
  open_own_table(connection, journal_name,
                 "owner BIGINT NOT NULL, generation BIGINT NOT NULL, step BIGINT NOT NULL, changes LONGBLOB NOT NULL, "
                 "PRIMARY KEY (owner, generation, step)",
                 layout_.place);
  for (bool has_more = true; has_more;) {
    connection.run(std::string(connection.dialect().begin));
    has_more = undo_last(connection, rows);
    connection.run("COMMIT");
  }
}

bool UndoJournal::undo_last(SqlConnection& connection, const TableRows& rows) const {
  std::vector<Value> entry = {owner_, generation_};
  Bytes noted;
  // The lock waits for a transaction that the dead run has left to the server.
  connection.run(fmt::format("SELECT generation, step, changes FROM {} WHERE owner = ? AND generation >= ? "
                             "ORDER BY generation DESC, step DESC LIMIT 1{}",
                             journal_name, connection.dialect().locking),
                 std::vector(entry), [&](std::span<const StoredCell> cells) {
                   const auto number = [](const StoredCell& cell) {
                     return parse_int(cell.text.value_or(""), {}).bits;
                   };
                   entry = {owner_, number(cells[0]), number(cells[1])};
                   noted.append(cells[2].text.value_or(""));
                 });
  if (entry.size() < 3) return false;

  std::vector<Change> changes;
  const bool is_whole = has_whole_rows(noted.view(), layout_);
  if (is_whole) read_changes(noted.view(), layout_.columns.size(), true, changes);
  for (Change& change : changes) change.adds = !change.adds;
  rows.apply(changes);
  const std::string drop = fmt::format("DELETE FROM {} WHERE owner = ? AND generation = ? AND step = ?", journal_name);
  if (is_whole && connection.run(drop, entry) > 0) return true;
  throw Error(ErrorKind::data, fmt::format("{}: the table {} is damaged. To start over, empty the output's table and "
                                           "remove the checkpoint folder.",
                                           layout_.place, journal_name));
}

void UndoJournal::note(SqlConnection& connection, std::span<const Change> changes) const {
  Bytes noted;
  for (const Change& change : changes) append_change(noted, change);
  const std::array<Value, 4> entry = {owner_, generation_, step_, noted.view()};
  connection.run(fmt::format("REPLACE INTO {} (owner, generation, step, changes) VALUES (?, ?, ?, ?)", journal_name),
                 entry, {}, SqlConnection::Strings::bytes);
}

void UndoJournal::forget_before(SqlConnection& connection, std::int64_t generation) const {
  const std::array<Value, 2> bounds = {owner_, generation};
  connection.run(fmt::format("DELETE FROM {} WHERE owner = ? AND generation < ?", journal_name), bounds);
}

}  // namespace weir
