#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <utility>

#include "connectors/common/lookup_backend.hpp"
#include "connectors/common/sql_connection.hpp"

namespace weir {
namespace {

/// Whether the database is sure to find every row whose cell reads as a given value. It would not find 5.00 as "5".
bool is_searchable(FieldType type, const SqlColumn& column, const FileSpec& file) noexcept {
  switch (type.type) {
    case Type::string: return true;
    case Type::integer: return column.numbers != SqlColumn::Numbers::none || !file.thousands_mark;
    case Type::decimal: return column.numbers != SqlColumn::Numbers::none;
    case Type::timestamp:
      return column.numbers == SqlColumn::Numbers::whole && file.time_format.empty() &&
             (!file.epoch_unit || static_cast<unsigned>(*file.epoch_unit) <= type.scale);
    default: return false;
  }
}

/// Finds a whole number that a text column spells otherwise than it would be searched for, such as 007 or +7. These
/// sort below "1", so an index makes it quick.
std::string padded_number_query(const std::string& table, const std::string& column) {
  return fmt::format(
      "SELECT 1 FROM {0} WHERE {1} > '' AND {1} < '1' AND {1} != '0' AND ({1} NOT LIKE '-%' OR {1} LIKE '-0%') LIMIT 1",
      sql_name(table), sql_name(column));
}

class SqlLookup final : public LookupBackend {
 public:
  SqlLookup(const SqlDriver& driver, const SqlTarget& target, const TablePlan& plan, const std::string& table)
      : driver_(driver),
        target_(target),
        opened_(driver.file_at(target)),
        connection_(driver.connect(target)),
        file_(plan.input.file),
        key_size_(plan.key_fields.size()) {
    const std::vector<Field> fields = stored_fields(plan);
    const SqlTable found = connection_->describe(table);
    const std::vector<const SqlColumn*> columns = found.require(fields, table, target.place);
    select_ = fmt::format("SELECT {} FROM {}", sql_names(fields), sql_name(table));
    for (std::size_t part = 0; part < key_size_; ++part) {
      const SqlColumn& column = *columns[part];
      if (!is_searchable(fields[part].type, column, file_)) continue;
      const bool may_be_padded = fields[part].type.type == Type::integer && column.numbers == SqlColumn::Numbers::none;
      searchable_.push_back({part, column, may_be_padded ? padded_number_query(table, column.name) : ""});
    }
  }

  /// The parts of the key that are not searched for are compared by `rows`.
  void fetch(std::span<const Value> keys, StoredRows& rows) override {
    std::vector<std::size_t> parts;
    std::vector<SqlColumn> columns;
    for (const Searchable& each : searchable_) {
      bool would_miss = false;
      if (!each.unless.empty()) connection_->run(each.unless, {}, [&](auto /*cells*/) { would_miss = true; });
      if (would_miss) continue;
      parts.push_back(each.part);
      columns.push_back(each.column);
    }
    if (parts.empty()) return scan(std::numeric_limits<std::size_t>::max(), rows);
    std::vector<Value> wanted;
    std::deque<std::string> texts;
    for (; !keys.empty(); keys = keys.subspan(key_size_)) {
      for (const std::size_t part : parts) {
        const bool is_rescaled = keys[part].type() == Type::timestamp && file_.epoch_unit;
        wanted.push_back(is_rescaled ? Value(texts.emplace_back(key_text(keys[part], file_))) : keys[part]);
      }
    }
    KeyFilter(std::move(columns)).run(*connection_, select_, wanted, [&](auto cells) { rows.add(cells); });
  }

  void scan(std::size_t most, StoredRows& rows) override {
    const std::size_t limit = std::min<std::size_t>(most, std::numeric_limits<std::int64_t>::max());
    connection_->run(fmt::format("{} LIMIT {}", select_, limit), {}, [&](auto cells) { rows.add(cells); });
  }

  [[nodiscard]] bool is_replaced() const override { return driver_.file_at(target_) != opened_; }

 private:
  struct Searchable {
    std::size_t part;
    SqlColumn column;
    /// If set: a query that finds a row whenever a search could miss one.
    std::string unless;
  };

  const SqlDriver& driver_;
  SqlTarget target_;
  std::optional<SqlDriver::FileId> opened_;
  std::unique_ptr<SqlConnection> connection_;
  const FileSpec& file_;
  std::size_t key_size_;
  std::string select_;
  std::vector<Searchable> searchable_;
};

}  // namespace

std::unique_ptr<LookupStore> SqlDriver::open_lookup(const Plan& plan, std::size_t table,
                                                    const EngineContext& context) const {
  const LookupSpec& spec = *plan.spec.tables[table].lookup;
  const SqlTarget target{.url = Url::parse(spec.url),
                         .place = lookup_place(plan, table),
                         .timeout = spec.timeout,
                         .is_stopping = context.is_stopping};
  return serve_lookups(plan, table, context,
                       [this, target, &plan, table, &spec, is_file = file_at(target).has_value()] {
                         // It may be between a removal and its successor.
                         if (is_file && !file_at(target)) throw Outage("the file is gone", "Put it back");
                         return std::make_unique<SqlLookup>(*this, target, plan.tables[table], spec.table);
                       });
}

}  // namespace weir
