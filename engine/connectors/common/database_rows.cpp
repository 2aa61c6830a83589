#include "connectors/common/database_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_set>
#include <weir/error.hpp>

#include "plan/place.hpp"
#include "types/cell.hpp"

namespace weir {
namespace {

std::vector<SqlColumn> key_columns(const TableLayout& layout) {
  std::vector<SqlColumn> columns(layout.key.size());
  for (std::size_t part = 0; part < columns.size(); ++part) columns[part].name = layout.columns[layout.key[part]].name;
  return columns;
}

/// Sets each column outside the key to `value`, in which `{}` is its name.
std::string assignments(const TableLayout& layout, std::string_view value) {
  std::string sql;
  for (std::size_t column = 0; column < layout.columns.size(); ++column) {
    if (layout.is_in_key(column)) continue;
    const std::string name = sql_name(layout.columns[column].name);
    sql += (sql.empty() ? "" : ", ") + name + " = " + fmt::format(fmt::runtime(value), name);
  }
  return sql.empty() ? fmt::format("{0} = {0}", sql_name(layout.columns[0].name)) : sql;
}

std::string shown(const Value& value) { return value.is_null() ? "null" : in_quotes(value.to_string()); }

/// A column may have more or fewer digits after the second than the job declares.
std::string time_as_declared(std::string_view time, SqlType type) {
  constexpr std::size_t date_size = 10;
  constexpr std::size_t seconds_size = 19;
  const bool is_date = type.kind == SqlType::Kind::date;
  const std::size_t size = is_date ? date_size : seconds_size + (type.precision > 0 ? 1 + type.precision : 0);
  if (time.size() < date_size || time.find_first_not_of(" :.0", size) != std::string_view::npos)
    return std::string(time);
  std::string text = "0000-00-00 00:00:00.000000000";
  return text.replace(0, time.size(), time).substr(0, size);
}

template <typename Visit>
void each_row(std::span<const Value> rows, std::size_t columns, Visit visit) {
  for (; !rows.empty(); rows = rows.subspan(columns)) visit(rows.first(columns));
}

}  // namespace

TableRows::TableRows(SqlConnection& connection, const TableLayout& layout, bool may_create)
    : connection_(connection),
      layout_(layout),
      is_exact_(layout.open(connection, may_create)),
      filter_(key_columns(layout)),
      select_(fmt::format("SELECT {} FROM {}", sql_names(layout.columns), sql_name(layout.name))),
      insert_(fmt::format("INSERT INTO {} ({}) VALUES ", sql_name(layout.name), sql_names(layout.columns))),
      one_row_("(" + repeated("?", layout.columns.size(), ", ") + ")"),
      on_conflict_(fmt::format(fmt::runtime(connection.dialect().on_conflict), sql_names(layout.key_fields())) +
                   assignments(layout, connection.dialect().inserted)),
      update_(fmt::format("UPDATE {} SET {} WHERE ", sql_name(layout.name), assignments(layout, "?"))) {}

void TableRows::read(const RowCallback& on_row) const { connection_.run(select_, {}, parsing(on_row)); }

void TableRows::read_like(std::span<const Value> rows, const RowCallback& on_row) const {
  std::vector<Value> keys;
  each_row(rows, layout_.columns.size(), [&](auto row) { append_key(row, keys); });
  filter_.run(connection_, select_, keys, parsing(on_row));
}

SqlRowCallback TableRows::parsing(const RowCallback& on_row) const {
  return [this, &on_row, values = std::vector<Value>(layout_.columns.size()),
          wides = std::vector<Int128>(layout_.columns.size()),
          times = std::vector<std::string>(layout_.times.size())](auto cells) mutable {
    parse(cells, values, wides);
    for (auto text = times.begin(); const auto& [column, type] : layout_.times) {
      if (!values[column].is_null()) values[column] = *text++ = time_as_declared(values[column].raw_text(), type);
    }
    on_row(RowView(layout_.columns, values));
  };
}

void TableRows::parse(std::span<const StoredCell> cells, std::span<Value> values, std::span<Int128> wides) const {
  for (std::size_t column = 0; column < values.size(); ++column) {
    const Field& field = layout_.columns[column];
    values[column] = cells[column].text;
    if (!cells[column].text || field.type.type == Type::string) continue;
    const Flaw flaw = parser_.parse(*cells[column].text, field.type, values[column], {}, &wides[column]);
    if (flaw == Flaw::none) continue;
    throw Error(
        ErrorKind::data,
        fmt::format("{}: column {} of the table {} holds {}, which is no {}. Mend that row, or give the column "
                    "the type {}.",
                    layout_.place, in_quotes(field.name), in_quotes(layout_.name), in_quotes(*cells[column].text),
                    to_string(field.type), layout_.column_type(connection_, column)));
  }
}

void TableRows::append_key(std::span<const Value> row, std::vector<Value>& keys) const {
  for (const std::size_t column : layout_.key) keys.push_back(row[column]);
}

std::vector<Value> TableRows::unpack(std::span<const std::string_view> rows) const {
  std::vector<Value> values(rows.size() * layout_.columns.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    read_row(rows[row].data(), layout_.columns, &values[row * layout_.columns.size()]);
  }
  for (std::size_t index = 0; layout_.refuses_nan && index < values.size(); ++index) {
    if (values[index].type() != Type::floating || !std::isnan(values[index].as_float())) continue;
    throw Error(ErrorKind::data,
                fmt::format("{}: column {} is NaN, which the database cannot hold. To get null for a "
                            "zero divisor, divide by NULLIF(divisor, 0).",
                            layout_.place, in_quotes(layout_.columns[index % layout_.columns.size()].name)));
  }
  // MySQL would keep a -0, and take it for another key than 0.
  for (Value& value : values) value = value.type() == Type::floating && value.as_float() == 0 ? Value(0.0) : value;
  return values;
}

void TableRows::apply(std::span<const Change> changes) const {
  std::unordered_set<std::string> added_keys(changes.size());
  std::vector<std::string_view> added;
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (change->adds && added_keys.insert(layout_.key_of(change->row)).second) added.push_back(change->row);
  }
  std::ranges::reverse(added);
  std::vector<std::string_view> removed;
  for (const Change& change : changes) {
    if (!change.adds && !added_keys.contains(layout_.key_of(change.row))) removed.push_back(change.row);
  }
  remove(unpack(removed));
  const std::vector<Value> rows = unpack(added);
  upsert(rows);
  if (!is_exact_) require_stored(rows);
}

/// The rows are compared here, because SQL's `=` follows the column's collation and its spelling of a decimal.
void TableRows::remove(std::span<const Value> rows) const {
  std::unordered_set<std::string> stored;
  read_like(rows, [&](const RowView& row) { stored.insert(identity_of(row.values())); });
  std::vector<Value> keys;
  each_row(rows, layout_.columns.size(), [&](auto row) {
    if (stored.contains(identity_of(row))) append_key(row, keys);
  });
  filter_.run(connection_, "DELETE FROM " + sql_name(layout_.name), keys);
}

void TableRows::upsert(std::span<const Value> rows) const {
  const std::size_t width = layout_.columns.size();
  std::vector<Value> plain;
  each_row(rows, width, [&](auto row) {
    if (std::ranges::any_of(layout_.key, [&](std::size_t column) { return row[column].is_null(); })) {
      upsert_with_null_key(row);
    } else {
      plain.insert(plain.end(), row.begin(), row.end());
    }
  });
  for (std::span<const Value> rest = plain; !rest.empty();) {
    // In powers of two, so that a few prepared statements serve all counts.
    const std::size_t count = std::min(std::bit_floor(rest.size() / width), rows_per_statement(width));
    connection_.run(insert_ + repeated(one_row_, count, ", ") + on_conflict_, rest.first(count * width));
    rest = rest.subspan(count * width);
  }
}

/// To a unique key no two nulls are equal, so the database would see no conflict.
void TableRows::upsert_with_null_key(std::span<const Value> row) const {
  std::vector<Value> parameters;
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (!layout_.is_in_key(column)) parameters.push_back(row[column]);
  }
  std::vector<Value> key;
  append_key(row, key);
  const std::string sql = update_ + filter_.condition(key, parameters);
  if (connection_.run(sql, parameters) == 0) connection_.run(insert_ + one_row_, row);
}

/// A table that someone else has made may round numbers, or take two keys for one, and report no error.
void TableRows::require_stored(std::span<const Value> rows) const {
  std::unordered_set<std::string> stored;
  read_like(rows, [&](const RowView& row) { stored.insert(identity_of(row.values())); });
  each_row(rows, layout_.columns.size(), [&](auto row) {
    if (!stored.contains(identity_of(row))) refuse_lost(row);
  });
}

void TableRows::refuse_lost(std::span<const Value> row) const {
  std::string cause;
  // A key that is taken for another explains the other columns too, so it is named first.
  std::vector<std::size_t> order = layout_.key;
  for (std::size_t column = 0; column < row.size(); ++column) order.push_back(column);
  read_like(row, [&](const RowView& stored) {
    for (const std::size_t column : order) {
      if (!cause.empty() || identity_of({&row[column], 1}) == identity_of({&stored[column], 1})) continue;
      cause = fmt::format("takes {} in column {} for {}. Give the column the type {}", shown(row[column]),
                          in_quotes(layout_.columns[column].name), shown(stored[column]),
                          layout_.column_type(connection_, column));
    }
  });
  if (cause.empty()) {
    std::vector<std::string> parts;
    for (const std::size_t column : layout_.key) parts.push_back(shown(row[column]));
    cause = fmt::format(
        "does not keep the row with the key {}. Check the types of the key's columns, and the other "
        "unique keys",
        list_of(parts, "and"));
  }
  throw Error(ErrorKind::data, fmt::format("{}: the table {} {}, or let weir create the table.", layout_.place,
                                           in_quotes(layout_.name), cause));
}

}  // namespace weir
