#include "lookup/stores.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>
#include <weir/error.hpp>

namespace weir::test {
namespace {

std::string name_in(std::string_view field) { return std::string(field.substr(0, field.find(':'))); }

/// Makes a text of each of the first `count` fields, and puts `link` between them.
template <typename Text>
std::string each_field(std::size_t count, std::string_view link, Text text_of) {
  std::vector<std::string> texts;
  for (std::size_t field = 0; field < count; ++field) texts.push_back(text_of(field));
  return fmt::format("{}", fmt::join(texts, link));
}

std::string as_csv(const TableRows& table) {
  std::string text = each_field(table.fields.size(), ",", [&](std::size_t i) { return name_in(table.fields[i]); });
  for (const auto& row : table.rows) text += fmt::format("\n{}", fmt::join(row, ","));
  return text + "\n";
}

std::string as_hashes(const TableRows& table) {
  std::string commands;
  for (const auto& row : table.rows) {
    commands += fmt::format("HSET \"{}:{}\" unused 1", table.name,
                            each_field(table.key_size, ":", [&](std::size_t i) { return row[i]; }));
    for (std::size_t i = table.key_size; i < row.size(); ++i) {
      if (!row[i].empty()) commands += fmt::format(" {} \"{}\"", name_in(table.fields[i]), row[i]);
    }
    commands += '\n';
  }
  return commands;
}

std::string as_sql(const TableRows& table) {
  const std::map<std::string, std::string> types{{"string", "VARCHAR(40)"},
                                                 {"int", "BIGINT"},
                                                 {"float", "DOUBLE"},
                                                 {"decimal(1)", "DECIMAL(18,1)"},
                                                 {"decimal(2)", "DECIMAL(18,2)"},
                                                 {"decimal(20)", "DECIMAL(38,20)"},
                                                 {"bool", "BOOLEAN"},
                                                 {"timestamp", "BIGINT"}};
  const auto column = [&](std::size_t i) {
    const std::string& field = table.fields[i];
    return fmt::format("`{}` {}", name_in(field), types.at(field.substr(field.find(':') + 1)));
  };
  std::string sql = fmt::format("CREATE TABLE `{0}` ({1});\nINSERT INTO `{0}` VALUES", table.name,
                                each_field(table.fields.size(), ", ", column));
  for (const auto& row : table.rows) {
    const auto value = [&](std::size_t i) { return row[i].empty() ? "NULL" : "'" + row[i] + "'"; };
    sql += fmt::format("\n({}){}", each_field(row.size(), ", ", value), &row == &table.rows.back() ? ';' : ',');
  }
  return sql;
}

}  // namespace

Store::Store(Backend backend, const Scratch& scratch) : backend_(backend), scratch_(scratch) {
  if (backend == Backend::redis) redis_.emplace("a secret");
  if (backend == Backend::mysql) mysql_.emplace("a secret");
}

std::string_view Store::name() const {
  constexpr std::array names{"file", "redis", "sqlite", "mysql"};
  return names.at(static_cast<std::size_t>(backend_));
}

void Store::load(const TableRows& table) const {
  switch (backend_) {
    case Backend::file: scratch_.write(table.name + ".csv", as_csv(table)); break;
    case Backend::redis: redis_->run(as_hashes(table)); break;
    case Backend::mysql: mysql_->run(as_sql(table)); break;
    case Backend::sqlite:
      scratch_.write("load.sql", as_sql(table));
      const Outcome loaded = run_shell("sqlite3 store.db < load.sql", scratch_.path(""));
      if (loaded.status != 0) throw std::runtime_error(loaded.err);
  }
}

std::string Store::declare(const TableRows& table, std::string_view cache, std::string_view lookup) const {
  const auto key_field = [&](std::size_t i) { return name_in(table.fields[i]); };
  const std::string head =
      fmt::format("[[table]]\nname = \"{}\"\nfields = [\"{}\"]\nkey = [\"{}\"]\n", table.name,
                  fmt::join(table.fields, "\", \""), each_field(table.key_size, "\", \"", key_field));
  if (backend_ == Backend::file) return fmt::format("{}path = \"{}.csv\"\n", head, table.name);
  const std::string place =
      redis_ ? fmt::format("url = \"{}\", key = \"{}:{{{}}}\"", redis_->url(), table.name,
                           each_field(table.key_size, "}:{", key_field))
             : fmt::format("url = \"{}\", table = \"{}\"", mysql_ ? mysql_->url() : "sqlite:store.db", table.name);
  return fmt::format("{}lookup = {{ {}{}{} }}\ncache = {{ {} }}\n", head, place, lookup.empty() ? "" : ", ", lookup,
                     cache);
}

std::vector<std::string> sorted_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  std::ranges::sort(lines);
  return lines;
}

Stats run_pipeline(const Scratch& scratch, std::string_view text, Mode mode) {
  PipelineSpec spec = load_spec(scratch.write("pipeline.toml", text));
  spec.engine.shards = 2;
  spec.engine.pin = false;
  Engine engine(Pipeline(std::move(spec)), {.mode = mode, .chunk_bytes = 4096, .connectors = all_connectors()});
  engine.finish();
  return engine.stats();
}

std::string failure_of(const Scratch& scratch, std::string_view text) {
  try {
    run_pipeline(scratch, text);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace weir::test
