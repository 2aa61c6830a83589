#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

#include "api/assemble.hpp"
#include "operators/window/step_schedule.hpp"
#include "scheduler/files.hpp"

namespace weir::test {
namespace {

/// Runs on two shards, and returns how many rows each output has had. It fails if the workers come to a standstill.
std::vector<std::int64_t> rows_written(PipelineSpec spec, std::int64_t rows) {
  const Scratch scratch;
  std::string text = "key,n,t\n";
  for (std::int64_t row = 0; row < rows; ++row) text += fmt::format("{0:0>500},{0},{0}\n", row);
  for (SourceSpec& source : spec.sources) source.file.path = scratch.write(source.name + ".csv", text);
  spec.time.lag = 0ms;
  std::vector<std::int64_t> written(spec.outputs.size());
  for (std::size_t output = 0; output < written.size(); ++output)
    spec.outputs[output].on_row = [&written, output](const RowView&) { ++written[output]; };
  const auto runtime = assemble(Pipeline(spec), {.mode = Mode::sharded, .chunk_bytes = 8192}, Threads::manual);
  for (int idle_rounds = 0; !runtime->ended() && idle_rounds < 100;) {
    const bool moved = runtime->step(0, 8192);
    idle_rounds = runtime->step(1, 8192) || moved ? 0 : idle_rounds + 1;
  }
  runtime->rethrow();
  CHECK(runtime->ended());
  return written;
}

}  // namespace

TEST_CASE("with grace, matches that fill their outbox before a window closes hold nothing up") {
  PipelineSpec spec = pairs({});
  spec.outputs[0].select = {"a.key"};
  spec.time.grace = 1s;
  CHECK(rows_written(spec, 4000) == std::vector<std::int64_t>{4000});
}

TEST_CASE("a turn whose windows are put off says that another follows, and has no late row") {
  PipelineSpec spec = pairs({});
  spec.outputs[0] = {.name = "out", .select = {"a.key"}, .path = "-"};
  const Timeline timeline(plan_of(Pipeline(spec)));
  StepSchedule schedule(timeline, 4, false);
  for (const std::int64_t first_open : {4, 5}) {
    const std::int64_t watermark = timeline.grid().start(first_open);
    schedule.advance({{.watermark = watermark, .first_open = first_open, .may_defer = true}});
  }
  REQUIRE(schedule.has_deferred());
  CHECK(schedule.reached().frontier.may_defer);
  CHECK(schedule.reached().frontier.oldest_row == end_of_time);
}

TEST_CASE("an output that is joined in long steps does not hold up one that is not") {
  constexpr std::int64_t rows = 600;
  constexpr std::int64_t ratio = 40;
  PipelineSpec spec = pairs({});
  spec.window = sliding(400ms, 10ms);
  if (GENERATE(false, true)) spec.time.grace = 1s;
  if (GENERATE(false, true)) {
    spec.sources.pop_back();
    spec.joins.clear();
  }
  spec.outputs = {{.name = "once", .select = {"a.n"}, .emit = Emit::once},
                  {.name = "keys", .group_by = {"a.key"}, .aggregate = {"count(*)"}},
                  {.name = "firsts", .aggregate = {"count(*)"}, .dedup = {"a.n"}}};
  CHECK(rows_written(spec, rows) == std::vector<std::int64_t>{rows, rows * ratio, (rows / 10) + ratio - 1});
}

}  // namespace weir::test
