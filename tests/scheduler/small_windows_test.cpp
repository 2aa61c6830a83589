#include <fmt/core.h>

#include <cstdint>
#include <string>

#include "api/assemble.hpp"
#include "scheduler/files.hpp"

namespace weir::test {

TEST_CASE("workers do not have to meet for every small window") {
  constexpr std::int64_t windows = 4000;
  const bool has_second_key = GENERATE(false, true);
  const Scratch scratch;
  std::int64_t right_rows = 0;
  PipelineSpec spec = pairs([&](const RowView& row) { right_rows += row.values().back().as_int() == 1 ? 1 : 0; });
  spec.outputs[0] = {.name = "out", .aggregate = {"count(*) as n"}, .on_row = spec.outputs[0].on_row};
  spec.window = tumbling(1ms);
  spec.engine.shards = 2;
  if (has_second_key) {
    spec.sources.push_back(stream("c"));
    spec.joins.push_back({.with = "c", .on = "b.n = c.n"});
  }
  std::string text = "key,n,t\n";
  for (std::int64_t row = 0; row < windows; ++row) text += fmt::format("k{0},{0},{0}\n", row);
  for (SourceSpec& source : spec.sources) source.file.path = scratch.write(source.name + ".csv", text);

  const auto runtime = assemble(Pipeline(spec), {.mode = Mode::sharded, .ring_batches = 4}, Threads::manual);
  // As on a busy machine, each runs for as long as it can while the other stands still.
  std::int64_t meetings = 0;
  for (std::size_t worker = 0; !runtime->ended(); worker = 1 - worker, ++meetings) {
    while (runtime->step(worker, 8192)) {
    }
  }
  runtime->rethrow();
  CHECK(right_rows == windows);
  CHECK(meetings < windows / 40);
}

}  // namespace weir::test
