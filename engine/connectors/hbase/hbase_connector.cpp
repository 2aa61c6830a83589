#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <weir/connectors.hpp>
#include <weir/error.hpp>

#include "connectors/common/lookup_backend.hpp"
#include "connectors/hbase/gateway.hpp"
#include "connectors/hbase/java_bytes.hpp"
#include "plan/input_rules.hpp"
#include "plan/logical/outside.hpp"
#include "plan/place.hpp"
#include "types/parse_number.hpp"
#include "types/utf8.hpp"

namespace weir::hbase {
namespace {

SqlType type_of(const InputPlan& input, std::size_t field) {
  return input.sql ? input.sql->fields[field].type : sql_type(input.fields[field].type);
}

/// `family:qualifier`. Empty for the key, and for a family's own ROW.
std::string column_of(const TablePlan& table, std::size_t field) {
  std::string name = table.input.fields[field].name;
  const std::size_t dot = name.find('.');
  if (field == table.key_fields.front() || dot == std::string::npos || !is_in_row(table.input, field)) return {};
  return name.replace(dot, 1, ":");
}

class RowLookup final : public LookupBackend {
 public:
  RowLookup(const Gateway::Target& target, const TablePlan& table, bool is_binary)
      : gateway_(target), target_(target), file_(table.input.file), is_binary_(is_binary) {
    for (const Field& stored : stored_fields(table)) {
      const auto field = static_cast<std::size_t>(std::ranges::find(table.input.fields, stored.name, &Field::name) -
                                                  table.input.fields.begin());
      fields_.push_back({stored.name, column_of(table, field), type_of(table.input, field)});
    }
    cells_.resize(fields_.size());
  }

  void fetch(std::span<const Value> keys, StoredRows& rows) override {
    std::vector<std::string> row_keys;
    for (const Value& key : keys) {
      // No row has an empty key.
      row_keys.push_back(is_binary_ ? to_java_bytes(key, fields_[0].type).value_or("") : key_text(key, file_));
    }
    const Rows found = gateway_.get(row_keys);
    for (std::size_t key = 0; key < keys.size(); ++key) {
      const auto row = found.find(row_keys[key]);
      if (row == found.end() || !has_declared_column(row->second)) continue;
      if (const Stored* bad = read(row->second)) refuse(keys[key], *bad, row->second);
      rows.add_for(keys.subspan(key, 1), cells_);
    }
  }

  void scan(std::size_t most, StoredRows& rows) override {
    const SqlType type = fields_[0].type;
    // Any other key has several spellings, and a get finds only one of them.
    if (type.kind != SqlType::Kind::string && !type.is_integer()) return;
    for (const auto& [row_key, cells] : gateway_.first_rows(most)) {
      const std::optional<std::string> key = is_binary_ ? from_java_bytes(row_key, type) : row_key;
      if (!key || (type.is_integer() && std::to_string(parse_int(*key, {}).bits) != *key)) continue;
      if (!has_declared_column(cells) || read(cells) != nullptr) continue;
      cells_[0] = {*key, type.is_integer()};
      rows.add(cells_);
    }
  }

 private:
  struct Stored {
    std::string name;
    std::string column;
    SqlType type;
    std::string text{};
  };

  [[nodiscard]] bool has_declared_column(const Cells& cells) const {
    const auto is_there = [&](const std::string& column) { return cells.contains(column); };
    return target_.columns.empty() || std::ranges::any_of(target_.columns, is_there);
  }

  /// Fills all of `cells_` but the key's. Returns a field whose bytes are not of its type, if there is one.
  const Stored* read(const Cells& cells) {
    for (std::size_t index = 1; index < fields_.size(); ++index) {
      Stored& field = fields_[index];
      StoredCell& cell = cells_[index];
      const auto found = cells.find(field.column);
      const bool is_text = !is_binary_ || field.type.kind == SqlType::Kind::string;
      if (field.type.kind == SqlType::Kind::row) {
        cell = {"true"};
      } else if (found == cells.end() || (found->second.empty() && !is_text)) {
        cell = {};
      } else if (is_text) {
        cell = {found->second};
      } else if (std::optional<std::string> text = from_java_bytes(found->second, field.type)) {
        field.text = *std::move(text);
        cell = {field.text, true, field.type.is_time()};
      } else {
        return &field;
      }
    }
    return nullptr;
  }

  [[noreturn]] void refuse(const Value& key, const Stored& field, const Cells& cells) const {
    throw Error(
        ErrorKind::data,
        fmt::format("{}: the row of {} = {}: {}: its {} bytes are not how Java encodes a {}. Change the type, or "
                    "add ?values=text to the URL if numbers are stored as text.",
                    target_.place, fields_[0].name, quoted_excerpt(key_text(key, file_)), field.name,
                    cells.at(field.column).size(), to_string(field.type)));
  }

  Gateway gateway_;
  Gateway::Target target_;
  const FileSpec& file_;
  bool is_binary_;
  /// The key comes first.
  std::vector<Stored> fields_;
  std::vector<StoredCell> cells_;
};

/// Returns whether values are binary, as they are in SQL unless the URL says otherwise.
bool check_parameters(const Gateway::Target& target, const InputPlan& input) {
  bool is_binary = input.sql != nullptr;
  for (const auto& [name, value] : target.url.parameters) {
    if (name == "values" && (value == "text" || value == "binary")) {
      is_binary = value == "binary";
    } else if (name != "ssl_ca" && (name != "ssl" || (value != "true" && value != "false"))) {
      throw Error(ErrorKind::pipeline, fmt::format("{}: the URL's parameter {} is unknown, or its value is. Use "
                                                   "ssl=true, ssl_ca=FILE, values=text or values=binary.",
                                                   target.place, in_quotes(name)));
    }
  }
  return is_binary;
}

class HBaseDriver final : public Driver {
 public:
  [[nodiscard]] std::string_view scheme() const noexcept override { return "hbase"; }

  [[nodiscard]] std::unique_ptr<LookupStore> open_lookup(const Plan& plan, std::size_t table,
                                                         const EngineContext& context) const override {
    const LookupSpec& spec = *plan.spec.tables[table].lookup;
    const TablePlan& own = plan.tables[table];
    // The URL may have come from a variable.
    check_hbase_fields(own, Place(plan.spec).at("table").entry(table, own.input.name));
    Gateway::Target target{Url::parse(spec.url), lookup_place(plan, table), spec.table, {}, spec.timeout};
    if (target.url.host.empty()) {
      throw Error(ErrorKind::pipeline, target.place + ": the URL has no host. Write it as in hbase://gateway:8080.");
    }
    for (std::size_t field = 0; field < own.input.fields.size(); ++field) {
      if (std::string column = column_of(own, field); !column.empty()) target.columns.push_back(std::move(column));
    }
    return serve_lookups(plan, table, context, [target, &own, is_binary = check_parameters(target, own.input)] {
      return std::make_unique<RowLookup>(target, own, is_binary);
    });
  }
};

}  // namespace
}  // namespace weir::hbase

namespace weir {

Connector hbase_connector() {
  static const hbase::HBaseDriver driver;
  return Connector(driver);
}

}  // namespace weir
