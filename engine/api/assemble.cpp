#include "api/assemble.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weir/error.hpp>

#include "formats/open.hpp"
#include "runtime/cores.hpp"
#include "runtime/memory_report.hpp"
#include "value/limits.hpp"

namespace weir {
namespace {

Sinks open_sinks(const Plan& plan) {
  Sinks sinks;
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    const OutputSpec& output = plan.spec.outputs[index];
    sinks.outputs.push_back(output.on_row || output.on_window ? nullptr
                                                              : open_sink(output, plan.outputs[index].columns));
  }
  if (!plan.spec.late.path.empty()) sinks.late = open_late_sink(plan.spec);
  if (!plan.spec.rejects.path.empty()) sinks.rejects = open_rejects_sink(plan.spec.rejects.path);
  return sinks;
}

std::size_t shard_count(const PipelineSpec& spec, const Options& options) {
  if (options.cores.size() > limits::shards) {
    throw Error(ErrorKind::usage, fmt::format("Options::cores names {} cores, and the limit is {}.",
                                              options.cores.size(), limits::shards));
  }
  if (!options.cores.empty()) return options.cores.size();
  return spec.engine.shards.value_or(std::min(usable_cores().size(), limits::shards));
}

}  // namespace

std::unique_ptr<Runtime> assemble(const Pipeline& pipeline, Options options, Threads threads) {
  const PipelineSpec& spec = pipeline.spec();
  refuse_overwrites(spec);
  const Openers openers{open_reader, open_sinks};
  const bool is_inline = options.mode == Mode::inlined && threads != Threads::manual;
  const std::size_t shards = is_inline ? 1 : shard_count(spec, options);
  try {
    if (is_inline) return make_inline_runtime(pipeline, std::move(options), openers);
    return make_sharded_runtime(pipeline, std::move(options), shards, openers, threads);
  } catch (const MemoryLimitReached&) {
    throw startup_memory_error(spec.engine.memory_limit.value_or(0), shards);
  }
}

}  // namespace weir
