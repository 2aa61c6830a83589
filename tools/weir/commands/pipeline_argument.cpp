#include "commands/pipeline_argument.hpp"

#include <fmt/format.h>

#include <weir/error.hpp>
#include <weir/pipeline.hpp>

namespace weir::cli {
namespace {

bool has_origin(const SourceSpec& source) { return !source.file.path.empty() || source.kafka; }
bool has_origin(const TableSpec& table) { return !table.file.path.empty() || table.kafka || table.lookup; }

template <typename Input>
void require_paths(const PipelineSpec& spec, std::string_view section, const std::vector<Input>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (has_origin(inputs[i])) continue;
    const auto place = spec.places.find(fmt::format("{}.{}", section, i));
    if (!spec.sql.empty()) {
      throw Error(
          ErrorKind::pipeline,
          fmt::format("{}: table \"{}\" has nothing to read. Add a 'connector', such as 'filesystem' or 'kafka'.",
                      place == spec.places.end() ? spec.file : place->second, inputs[i].name));
    }
    throw Error(ErrorKind::pipeline,
                fmt::format(R"({}: {} "{}" has no path. Add path = "FILE", path = "-" for standard input, or {}.)",
                            place == spec.places.end() ? spec.file : place->second, section, inputs[i].name,
                            section == "table" ? "`kafka` or `lookup`" : "`kafka`"));
  }
}

}  // namespace

PipelineSpec PipelineArgument::load() const {
  PipelineSpec spec = load_spec(path, overrides);
  require_paths(spec, "source", spec.sources);
  require_paths(spec, "table", spec.tables);
  return spec;
}

}  // namespace weir::cli
