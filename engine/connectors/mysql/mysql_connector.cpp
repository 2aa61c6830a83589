#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <weir/connectors.hpp>

#include "connectors/common/sql_connection.hpp"
#include "connectors/mysql/bindings.hpp"
#include "connectors/mysql/client.hpp"

namespace weir {
namespace {

constexpr SqlDialect mysql_dialect{
    .begin = "START TRANSACTION",
    .locking = " FOR UPDATE",
    .on_conflict = " ON DUPLICATE KEY UPDATE ",
    .inserted = "VALUES({})",
    .create_table = "CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC COMMENT = '{}'",
    .time_digits = 6};

constexpr const char* row_number = "weir_row";
/// 38 digits behind "-0."
constexpr std::size_t decimal_characters = 41;

/// The characters that each string of a key may have. They share what an InnoDB index holds.
std::size_t key_string_size(std::span<const Field> key) {
  constexpr std::size_t index_bytes = 3072;
  constexpr std::size_t character_bytes = 4;
  std::size_t strings = 0;
  std::size_t taken = 0;
  for (const auto& [name, type] : key) {
    if (type.type == Type::string) {
      ++strings;
    } else if (type.type == Type::decimal) {
      taken += type.scale > mysql_decimal_places ? decimal_characters * character_bytes : 20;
    } else {
      taken += 12;
    }
  }
  return (index_bytes - std::min(index_bytes, taken)) / character_bytes / std::max<std::size_t>(strings, 1);
}

/// From its name, data type, full type, character set and collation.
SqlColumn column_of(std::span<const StoredCell> cells) {
  SqlColumn column{.name = std::string(*cells[0].text), .type = std::string(*cells[2].text)};
  const std::string_view kind = *cells[1].text;
  if (column.type == "bigint(20)") column.type = "bigint";
  if (kind.ends_with("int") && !kind.ends_with("point")) column.numbers = SqlColumn::Numbers::whole;
  if (kind == "decimal" || kind == "double") column.numbers = SqlColumn::Numbers::any;
  if (cells[3].text && cells[4].text) {
    column.type += fmt::format(" COLLATE {}", *cells[4].text);
    // Unconverted, a number would not use the index, and a character that the column cannot hold would be an error.
    // MySQL gives a bare parameter the character set that it is converted to, and then refuses that character too.
    column.candidates = fmt::format("CONVERT(CONVERT(? USING utf8mb4) USING {}) COLLATE {}", sql_name(*cells[3].text),
                                    sql_name(*cells[4].text));
  }
  return column;
}

class MySqlConnection final : public SqlConnection {
 public:
  explicit MySqlConnection(const SqlTarget& target) : client_(target) {}

  [[nodiscard]] SqlTable describe(const std::string& name) override {
    const std::array<Value, 1> parameters = {name};
    const std::string of_table = " WHERE table_schema = DATABASE() AND table_name = ?";
    SqlTable table;
    run("SELECT column_name, data_type, column_type, character_set_name, collation_name "
        "FROM information_schema.columns" +
            of_table + " ORDER BY ordinal_position",
        parameters, [&](auto cells) { table.columns.push_back(column_of(cells)); });
    std::map<std::string, std::vector<std::string>> keys;
    run("SELECT index_name, column_name FROM information_schema.statistics" + of_table + " AND non_unique = 0",
        parameters, [&](auto cells) { keys[std::string(*cells[0].text)].emplace_back(cells[1].text.value_or("")); });
    for (auto& [index, columns] : keys) {
      if (columns != std::vector<std::string>{row_number}) table.unique_keys.push_back(std::move(columns));
    }
    run("SELECT table_comment FROM information_schema.tables" + of_table, parameters,
        [&](auto cells) { table.comment = cells[0].text.value_or(""); });
    return table;
  }

  [[nodiscard]] std::string column_type(FieldType type, std::span<const Field> key) const override {
    switch (type.type) {
      case Type::integer:
      case Type::timestamp: return "BIGINT";
      case Type::boolean: return "TINYINT(1)";
      case Type::floating: return "DOUBLE";
      default: break;
    }
    const bool is_decimal = type.type == Type::decimal;
    if (is_decimal && type.scale <= mysql_decimal_places) return fmt::format("DECIMAL(38,{})", type.scale);
    // Every other collation ignores letter case, or spaces at the end.
    const char* collation = client_.is_mariadb() ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin";
    if (key.empty() && !is_decimal) return fmt::format("MEDIUMTEXT COLLATE {}", collation);
    return fmt::format("VARCHAR({}) COLLATE {}", is_decimal ? decimal_characters : key_string_size(key), collation);
  }

  [[nodiscard]] std::string required_primary_key() override {
    bool is_required = false;
    run("SHOW VARIABLES WHERE variable_name IN ('sql_require_primary_key', 'innodb_force_primary_key')", {},
        [&](auto cells) { is_required = is_required || cells[1].text == "ON"; });
    // MariaDB has invisible columns since 10.3, and MySQL since 8.0.23.
    const char* invisible = client_.is_mariadb() ? "INVISIBLE" : "/*!80023 INVISIBLE */";
    return is_required ? fmt::format(", {} BIGINT NOT NULL AUTO_INCREMENT {} PRIMARY KEY", row_number, invisible) : "";
  }

  [[nodiscard]] const SqlDialect& dialect() const noexcept override { return mysql_dialect; }

 private:
  std::uint64_t execute(const std::string& sql, std::span<const Value> parameters, const SqlRowCallback& on_row,
                        Strings strings) override {
    return client_.execute(sql, parameters, on_row, strings);
  }

  MySqlClient client_;
};

class MySqlDriver final : public SqlDriver {
 public:
  [[nodiscard]] std::string_view scheme() const noexcept override { return "mysql"; }
  [[nodiscard]] std::unique_ptr<SqlConnection> connect(const SqlTarget& target) const override {
    return std::make_unique<MySqlConnection>(target);
  }
};

}  // namespace

Connector mysql_connector() {
  static const MySqlDriver driver;
  return Connector(driver);
}

}  // namespace weir
