#include "connectors/common/database_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <weir/error.hpp>

#include "plan/place.hpp"
#include "plan/written_table.hpp"
#include "types/cell.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

constexpr std::string_view format_label = "weir format ";
constexpr std::string_view format_version = "1";

bool has_unique_key(const SqlTable& table, std::span<const Field> key) {
  return std::ranges::any_of(table.unique_keys, [&](const std::vector<std::string>& names) {
    return names.size() == key.size() && std::ranges::all_of(key, [&](const Field& field) {
             return std::ranges::any_of(names, [&](const auto& name) { return equal_in_any_case(name, field.name); });
           });
  });
}

/// With the version of weir's format in its comment, unless another process has just created it.
void create_table(SqlConnection& connection, const std::string& name, const std::string& definitions) {
  connection.run(fmt::format(fmt::runtime(connection.dialect().create_table), sql_name(name), definitions,
                             fmt::format("{}{}", format_label, format_version)));
}

/// Whether weir created the table. Throws `Error` if that was a later release, with another format.
bool check_format(const SqlTable& table, const std::string& name, const std::string& place) {
  const std::size_t label = table.comment.find(format_label);
  if (label == std::string::npos) return false;
  std::string_view rest = std::string_view(table.comment).substr(label + format_label.size());
  const std::string_view version = take_digits(rest);
  if (version.empty() || version == format_version) return !version.empty();
  throw Error(ErrorKind::io, fmt::format("{}: the table {} is in format {}, which a later release of weir writes. Use "
                                         "that release, or another table.",
                                         place, in_quotes(name), version));
}

}  // namespace

TableLayout TableLayout::of(const Plan& plan, std::size_t output) {
  const DatabaseSpec& spec = *plan.spec.outputs[output].database;
  const OutputPlan& planned = plan.outputs[output];
  TableLayout layout{.place = fmt::format("output {} ({})", in_quotes(planned.name), Url::parse(spec.url).shown()),
                     .name = spec.table,
                     .columns = {planned.columns.begin() + (planned.has_changes ? 1 : 0), planned.columns.end()},
                     .key = {},
                     .times = {},
                     .refuses_nan = planned.table != nullptr};
  for (std::size_t column = 0; planned.table && !planned.table->keeps_times && column < layout.columns.size();
       ++column) {
    const SqlType type = planned.table->columns[column].type;
    if (type.is_time()) layout.times[column] = type;
  }
  for (const std::string& name : spec.key) {
    layout.key.push_back(std::ranges::find(layout.columns, name, &Field::name) - layout.columns.begin());
  }
  return layout;
}

std::vector<Field> TableLayout::key_fields() const {
  std::vector<Field> fields;
  for (const std::size_t column : key) fields.push_back(columns[column]);
  return fields;
}

bool TableLayout::is_in_key(std::size_t column) const noexcept { return std::ranges::find(key, column) != key.end(); }

std::string TableLayout::column_type(const SqlConnection& connection, std::size_t column) const {
  const SqlDialect& dialect = connection.dialect();
  if (const auto time = times.find(column); time != times.end() && time->second.precision <= dialect.time_digits) {
    if (time->second.kind == SqlType::Kind::date) return "DATE";
    return time->second.precision == 0 ? "DATETIME" : fmt::format("DATETIME({})", time->second.precision);
  }
  return connection.column_type(columns[column].type, is_in_key(column) ? key_fields() : std::vector<Field>());
}

std::string TableLayout::key_of(std::string_view row) const {
  std::string parts;
  for (const std::size_t column : key) {
    const Value part = read_cell(skip_cells(row.data(), column), columns[column].type);
    parts += identity_of({&part, 1});
  }
  return parts;
}

std::string_view TableLayout::saved_row(Saved& saved) const {
  const char* start = nullptr;
  const char* end = nullptr;
  for (const Field& column : columns) {
    const std::string_view cell = saved.text();
    end = cell.data() + cell.size();
    if (start == nullptr) start = cell.data() - (cell.size() < null_cell ? 1 : 1 + sizeof(std::uint32_t));
    const bool is_number = column.type.type != Type::string && !is_null_cell(cell.data() - 1);
    const std::size_t most_bytes = column.type.type == Type::decimal ? sizeof(Int128) : sizeof(std::int64_t);
    Saved::require(!is_number || (!cell.empty() && cell.size() <= most_bytes));
  }
  return {start, end};
}

bool TableLayout::open(SqlConnection& connection, bool may_create) const {
  const std::vector<Field> unique = key_fields();
  std::vector<std::string> types;
  std::string definitions;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    types.push_back(column_type(connection, column));
    definitions += fmt::format("{} {}, ", sql_name(columns[column].name), types.back());
  }
  SqlTable table = connection.describe(name);
  if (table.columns.empty() && may_create) {
    // A primary key would not take a null group.
    create_table(connection, name,
                 fmt::format("{}UNIQUE ({}){}", definitions, sql_names(unique), connection.required_primary_key()));
    table = connection.describe(name);
  }

  const bool is_ours = check_format(table, name, place);
  const std::vector<const SqlColumn*> found = table.require(columns, name, place);
  if (may_create && !has_unique_key(table, unique)) {
    throw Error(ErrorKind::io,
                fmt::format("{}: the table {} has no unique key on just the columns of `key`, so its rows would be "
                            "doubled. Set `key` to the one it has, set another `table`, or run: CREATE UNIQUE INDEX {} "
                            "ON {} ({})",
                            place, in_quotes(name), sql_name(name + "_key"), sql_name(name), sql_names(unique)));
  }
  return is_ours && table.unique_keys.size() == 1 &&
         std::ranges::equal(found, types, equal_in_any_case, &SqlColumn::type);
}

std::string identity_of(std::span<const Value> values) {
  std::string bytes;
  for (const Value& value : values) {
    const std::size_t size = bytes.size();
    bytes.resize(size + cell_bound(value));
    const bool is_zero = value.type() == Type::floating && value.as_float() == 0;
    bytes.resize(write_cell(bytes.data() + size, is_zero ? Value(0.0) : value) - bytes.data());
  }
  return bytes;
}

void open_own_table(SqlConnection& connection, const std::string& name, const std::string& definitions,
                    const std::string& place) {
  const SqlTable table = connection.describe(name);
  if (table.columns.empty()) create_table(connection, name, definitions);
  check_format(table, name, place);
}

}  // namespace weir
