#include "endpoints.hpp"

namespace weir::cli {
namespace {

std::string file_or_topic(const FileSpec& file, const std::optional<KafkaSpec>& kafka) {
  if (kafka) return "topic " + kafka->topic;
  return file.path == "-" ? "standard input" : file.path;
}

std::string database_table(const std::string& url, const std::string& table) {
  if (url.starts_with("sqlite:")) return "SQLite table " + table;
  return (url.starts_with("mysql:") ? "MySQL table " : "database table ") + table;
}

}  // namespace

bool is_standard_output(const OutputSpec& output) noexcept {
  return !output.kafka && !output.database && (output.path.empty() || output.path == "-");
}

std::string origin_of(const SourceSpec& source) { return file_or_topic(source.file, source.kafka); }

std::string origin_of(const TableSpec& table) {
  if (!table.lookup) return file_or_topic(table.file, table.kafka);
  const LookupSpec& lookup = *table.lookup;
  return lookup.table.empty() ? "Redis hashes " + lookup.key : database_table(lookup.url, lookup.table);
}

std::string destination_of(const OutputSpec& output) {
  if (output.kafka) return "topic " + output.kafka->topic;
  if (output.database) return database_table(output.database->url, output.database->table);
  return is_standard_output(output) ? "standard output" : output.path;
}

std::string destination_of(const LateSpec& late) {
  if (late.kafka) return "topic " + late.kafka->topic;
  return late.path == "-" ? "standard output" : late.path;
}

}  // namespace weir::cli
