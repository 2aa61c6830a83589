#include "connectors/common/sql_connection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <weir/error.hpp>

#include "plan/place.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

/// Within SQLite's limits, which are the lower ones: 32,766 parameters, and expressions 1,000 deep.
constexpr std::size_t most_parameters = 30'000;
constexpr std::size_t most_rows = 256;

std::size_t parameter_count(const SqlColumn& column) { return std::ranges::count(column.candidates, '?'); }

}  // namespace

const SqlColumn* SqlTable::find(std::string_view name) const noexcept {
  const auto found =
      std::ranges::find_if(columns, [&](const SqlColumn& column) { return equal_in_any_case(column.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

std::vector<const SqlColumn*> SqlTable::require(std::span<const Field> fields, std::string_view table,
                                                std::string_view place) const {
  if (columns.empty()) {
    throw Error(ErrorKind::io,
                fmt::format("{}: the database has no table {}. Check `table` and the URL.", place, in_quotes(table)));
  }
  std::vector<const SqlColumn*> found;
  std::vector<std::string> missing;
  for (const Field& field : fields) {
    found.push_back(find(field.name));
    if (found.back() == nullptr) missing.push_back(in_quotes(field.name));
  }
  if (missing.empty()) return found;
  std::vector<std::string> names;
  for (const SqlColumn& column : columns) names.push_back(column.name);
  throw Error(ErrorKind::io, fmt::format("{}: the table {} has no column {}. It has {}. Add what is missing, change "
                                         "the names in the pipeline, or set another `table`.",
                                         place, in_quotes(table), list_of(missing, "or"), list_of(names, "and")));
}

std::string sql_name(std::string_view name) {
  std::string quoted = "`";
  for (const char letter : name) quoted.append(letter == '`' ? 2 : 1, letter);
  return quoted + '`';
}

std::string sql_names(std::span<const Field> fields) {
  std::string names;
  for (const Field& field : fields) names += (names.empty() ? "" : ", ") + sql_name(field.name);
  return names;
}

std::string repeated(std::string_view part, std::size_t times, std::string_view link) {
  std::string text(part);
  for (; times > 1; --times) text.append(link).append(part);
  return text;
}

std::size_t rows_per_statement(std::size_t parameters) noexcept {
  return std::bit_floor(std::clamp<std::size_t>(most_parameters / parameters, 1, most_rows));
}

void KeyFilter::run(SqlConnection& connection, const std::string& head, std::span<const Value> keys,
                    const SqlRowCallback& on_row) const {
  std::size_t width = 0;
  for (const SqlColumn& column : columns_) width += parameter_count(column);
  std::vector<Value> parameters;
  const auto send = [&] {
    // Filled up with keys that match nothing, so that a few prepared statements serve all counts.
    const std::size_t count = std::bit_ceil(parameters.size() / width);
    parameters.resize(count * width);
    connection.run(head + " WHERE " + any_of(count), parameters, on_row);
    parameters.clear();
  };
  for (; !keys.empty(); keys = keys.subspan(columns_.size())) {
    const std::span<const Value> key = keys.first(columns_.size());
    if (std::ranges::any_of(key, &Value::is_null)) {
      std::vector<Value> parts;
      const std::string sql = head + " WHERE " + condition(key, parts);
      connection.run(sql, parts, on_row);
      continue;
    }
    for (std::size_t part = 0; part < key.size(); ++part) {
      parameters.insert(parameters.end(), parameter_count(columns_[part]), key[part]);
    }
    if (parameters.size() == rows_per_statement(width) * width) send();
  }
  if (!parameters.empty()) send();
}

std::string KeyFilter::condition(std::span<const Value> key, std::vector<Value>& parameters) const {
  std::string sql;
  for (std::size_t part = 0; part < key.size(); ++part) {
    const SqlColumn& column = columns_[part];
    sql += (part == 0 ? "" : " AND ") + sql_name(column.name);
    sql += key[part].is_null() ? " IS NULL" : " IN (" + column.candidates + ")";
    if (!key[part].is_null()) parameters.insert(parameters.end(), parameter_count(column), key[part]);
  }
  return sql;
}

std::string KeyFilter::any_of(std::size_t keys) const {
  if (columns_.size() == 1) {
    return fmt::format("{} IN ({})", sql_name(columns_[0].name), repeated(columns_[0].candidates, keys, ", "));
  }
  const std::vector<Value> any_key(columns_.size(), Value(0));
  std::vector<Value> unused;
  return repeated("(" + condition(any_key, unused) + ")", keys, " OR ");
}

}  // namespace weir
