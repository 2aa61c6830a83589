#include "pipeline_argument.hpp"

#include <fmt/format.h>

#include <weir/error.hpp>
#include <weir/pipeline.hpp>

namespace weir::cli {
namespace {

template <typename Input>
void require_paths(const PipelineSpec& spec, std::string_view section, const std::vector<Input>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].file.path.empty()) continue;
    const auto place = spec.places.find(fmt::format("{}.{}", section, i));
    throw Error(ErrorKind::pipeline,
                fmt::format(R"({}: {} "{}" has no path. Add path = "FILE", or path = "-" for standard input.)",
                            place == spec.places.end() ? spec.file : place->second, section, inputs[i].name));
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
