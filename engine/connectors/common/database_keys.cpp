#include "connectors/common/database_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "io/checksum.hpp"
#include "types/cell.hpp"

namespace weir {
namespace {

constexpr const char* ledger_name = "weir_keys";
constexpr std::size_t slot_bytes = 64;

void append_bits(std::string& text, std::uint64_t bits) {
  for (unsigned shift = 64; shift > 0; shift -= 8) text += static_cast<char>(bits >> (shift - 8));
}

/// Slots sort much as their keys do, so that rows which lie together in the table's index do so in the ledger too.
std::string slot_of(std::string_view row, const TableLayout& layout, const std::string& owner) {
  std::string slot = owner;
  for (const std::size_t column : layout.key) {
    const Value part = read_cell(skip_cells(row.data(), column), layout.columns[column].type);
    if (part.type() == Type::string || part.is_wide()) {
      slot += part.raw_text();
    } else if (!part.is_null()) {
      append_bits(slot, part.type() == Type::floating && part.as_float() == 0 ? 0 : part.raw_bits());
    }
    slot += part.is_null() ? '\1' : '\0';
  }
  if (slot.size() < slot_bytes) return slot;
  const std::uint64_t hash = checksum(slot);
  slot.resize(slot_bytes - sizeof hash);
  append_bits(slot, hash);
  return slot;
}

std::int64_t number_in(const StoredCell& cell) { return parse_int(cell.text.value_or(""), {}).bits; }

/// Runs `head`, `part` for each group of `width` parameters, and `tail`, in statements of a few sizes.
void run_groups(SqlConnection& connection, const std::array<std::string, 3>& sql, std::span<const Value> parameters,
                std::size_t width, const SqlRowCallback& on_row = {}) {
  const auto& [head, part, tail] = sql;
  while (!parameters.empty()) {
    const std::size_t count = std::min(std::bit_floor(parameters.size() / width), rows_per_statement(width));
    connection.run(head + repeated(part, count, ", ") + tail, parameters.first(count * width), on_row,
                   SqlConnection::Strings::bytes);
    parameters = parameters.subspan(count * width);
  }
}

}  // namespace

KeyLedger::KeyLedger(const Job& job, const TableLayout& layout, const std::string& output)
    : job_(job), layout_(layout), generation_(job.start.generation) {
  append_bits(owner_, owner_of(job.start.run, layout, output));
}

void KeyLedger::rewind(SqlConnection& connection) {
  open_own_table(connection, ledger_name,
                 "slot VARBINARY(64) NOT NULL, generation BIGINT NOT NULL, step BIGINT NOT NULL, "
                 "contested BIGINT, claims LONGBLOB NOT NULL, PRIMARY KEY (slot, generation)",
                 layout_.place);
  if (job_.is_shared) {
    // Whoever has emptied the table wants a new start.
    bool has_rows = false;
    connection.run(fmt::format("SELECT 1 FROM {} LIMIT 1", sql_name(layout_.name)), {}, [&](auto) { has_rows = true; });
    if (!has_rows) forget(connection);
    return;
  }
  run_in_parts(connection, "DELETE", fmt::format("generation >= {}", generation_));
  contested_.clear();
  run_in_parts(connection, "SELECT contested, slot", "contested IS NOT NULL",
               [&](auto cells) { contested_.emplace(number_in(cells[0]), cells[1].text.value_or("")); });
}

void KeyLedger::forget(SqlConnection& connection) const { run_in_parts(connection, "DELETE", "generation >= 0"); }

void KeyLedger::run_in_parts(SqlConnection& connection, const std::string& head, const std::string& condition,
                             const SqlRowCallback& on_row) const {
  const std::string end = owner_ + std::string(slot_bytes, '\xFF');
  const std::string range = fmt::format(" FROM {} WHERE slot > ? AND slot <= ?", ledger_name);
  for (std::string after = owner_, last; after != end; after = last) {
    last = end;
    connection.run(
        "SELECT slot" + range + " ORDER BY slot LIMIT 1 OFFSET 20000", std::array<Value, 2>{after, end},
        [&](auto cells) { last = cells[0].text.value_or(end); }, SqlConnection::Strings::bytes);
    connection.run(fmt::format("{}{} AND {}", head, range, condition), std::array<Value, 2>{after, last}, on_row,
                   SqlConnection::Strings::bytes);
  }
}

KeyLedger::Entries KeyLedger::gather(std::span<const Change> changes, const Finality& finality) const {
  Entries entries;
  for (const Change& change : changes) entries[slot_of(change.row, layout_, owner_)].changes.push_back(&change);
  for (auto due = contested_.begin(); due != contested_.end() && due->first < finality.final_before; ++due) {
    entries.try_emplace(due->second);
  }
  return entries;
}

void KeyLedger::load(SqlConnection& connection, Entries& entries) const {
  if (job_.is_shared) {
    // The processes take turns by the lock on one row. Locks on slots that are not there yet would deadlock.
    connection.run(fmt::format("INSERT INTO {} VALUES (?, 0, 0, NULL, x''){}step = 0", ledger_name,
                               fmt::format(fmt::runtime(connection.dialect().on_conflict), "slot, generation")),
                   std::array<Value, 1>{owner_}, {}, SqlConnection::Strings::bytes);
  }
  std::vector<Value> slots;
  for (const auto& [slot, entry] : entries) slots.emplace_back(slot);
  run_groups(connection,
             {fmt::format("SELECT slot, generation, step, claims FROM {} WHERE slot IN (", ledger_name), "?",
              ") ORDER BY slot, generation"},
             slots, 1, [&](auto cells) {
               Entry& entry = entries[std::string(cells[0].text.value_or(""))];
               entry.generations.push_back(number_in(cells[1]));
               entry.step = number_in(cells[2]);
               entry.claims = cells[3].text.value_or("");
             });
}

Bytes KeyLedger::resolve(SqlConnection& connection, std::span<const Change> changes, const Finality& finality) {
  Entries entries = gather(changes, finality);
  load(connection, entries);
  const auto is_of_this_step = [this](const Entry& entry) {
    return !entry.generations.empty() && entry.generations.back() == generation_ && entry.step == step_;
  };
  // A commit that seemed to fail has gone through.
  if (!job_.is_shared && std::ranges::any_of(entries, is_of_this_step, &Entries::value_type::second)) return {};

  Bytes table_changes;
  newly_contested_.clear();
  judged_before_ = finality.final_before;
  for (auto next = entries.begin(); next != entries.end();) {
    auto& [slot, entry] = *next;
    KeyClaims claims(layout_, job_.keeps_latest, entry.claims);
    for (const Change* change : entry.changes) claims.take(*change, finality, table_changes);
    // A shared job outlives its runs, and someone may have deleted the row meanwhile.
    entry.contested = claims.settle(finality, job_.is_shared, table_changes);
    if (entry.contested) newly_contested_.emplace(*entry.contested, slot);
    const std::string before = std::exchange(entry.claims, claims.text());
    next = entry.claims == before ? entries.erase(next) : std::next(next);
  }
  store(connection, entries);
  return table_changes;
}

void KeyLedger::store(SqlConnection& connection, const Entries& entries) const {
  std::vector<Value> rows;
  std::map<std::int64_t, std::vector<Value>> outdated;
  for (const auto& [slot, entry] : entries) {
    rows.insert(rows.end(), {slot, generation_, step_, entry.contested ? Value(*entry.contested) : Value(),
                             std::string_view(entry.claims)});
    // Of those before the oldest resume, the last is still needed.
    const auto kept = std::ranges::lower_bound(entry.generations, kept_from_);
    for (auto old = entry.generations.begin(); kept - old > 1; ++old) outdated[*old].emplace_back(slot);
  }
  run_groups(connection,
             {fmt::format("REPLACE INTO {} (slot, generation, step, contested, claims) VALUES ", ledger_name),
              "(?, ?, ?, ?, ?)", ""},
             rows, 5);
  for (const auto& [generation, slots] : outdated) {
    run_groups(connection,
               {fmt::format("DELETE FROM {} WHERE generation = {} AND slot IN (", ledger_name, generation), "?", ")"},
               slots, 1);
  }
}

void KeyLedger::next_step() {
  ++step_;
  contested_.erase(contested_.begin(), contested_.lower_bound(judged_before_));
  contested_.merge(newly_contested_);
}

}  // namespace weir
