#include "reconcile/reading.hpp"

#include <fmt/core.h>

#include <utility>

#include "console.hpp"

namespace weir::reconcile {

std::string as_quoted_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

Options reading_options() { return {.log = cli::log, .connectors = all_connectors(), .read_only = true}; }

PipelineSpec reader_of(SourceSpec source, std::span<const std::string> fields, TimeUnit resolution,
                       RowCallback on_row) {
  OutputSpec output{.name = "rows", .on_row = std::move(on_row)};
  for (const std::string& field : fields) {
    output.select.push_back(fmt::format("{} as c{}", as_quoted_name(source.name + "." + field), output.select.size()));
  }
  output.select.emplace_back("arrival()");
  return {.sources = {std::move(source)}, .time = {.resolution = resolution}, .outputs = {std::move(output)}};
}

SourceSpec source_with(std::span<const Field> columns) {
  SourceSpec source{.name = "output"};
  for (const Field& column : columns) source.fields.push_back(column.name + ":" + to_string(column.type));
  return source;
}

}  // namespace weir::reconcile
