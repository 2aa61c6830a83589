#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>

#include "scheduler/files.hpp"

namespace weir::test {

TEST_CASE("a stop does not wait out a fan-out, and stores no checkpoint that lacks its results", "[threads]") {
  IN_BOTH_MODES();
  const Scratch scratch;
  PipelineSpec spec = pairs({}, GENERATE(Emit::once, Emit::per_window));
  // Billions of pairs, of which few are written.
  read_numbered_rows(spec, scratch, 60'000, 1);
  spec.outputs[0].where = "a.n - b.n < 9 and b.n - a.n < 9";
  spec.outputs[0].path = scratch.path("out.csv");
  const Options options{.mode = mode, .chunk_bytes = 4U << 20U, .checkpoint_folder = scratch.path("state")};
  {
    Engine engine = start(spec, options);
    const std::jthread stopper([&] {
      while (engine.stats().joins[0].matched == 0) std::this_thread::yield();
      engine.stop();
    });
    engine.finish();
    CHECK(engine.stats().is_cut_short);
  }
  CHECK(scratch.read("out.csv").ends_with('\n'));
  const Engine next = start(spec, {.checkpoint_folder = options.checkpoint_folder});
  CHECK(next.stats().outputs[0].rows == 0);
}

TEST_CASE("a stop does not wait for rows to be written in a vast number of windows", "[threads]") {
  IN_BOTH_MODES();
  const Scratch scratch;
  PipelineSpec spec = pairs({});
  spec.sources.pop_back();
  spec.joins.clear();
  spec.window = sliding(1000s, 1ms);
  read_numbered_rows(spec, scratch, 5000, 5000);
  spec.outputs[0] =
      GENERATE(OutputSpec{.name = "out", .select = {"n"}, .where = "n + 1 < 2"},
               OutputSpec{.name = "out", .group_by = {"n"}, .aggregate = {"count(*)"}, .having = "n < 50"});
  std::atomic<bool> has_written = false;
  spec.outputs[0].on_row = [&](const RowView&) { has_written = true; };
  // Its last row closes them all, before the input has ended.
  spec.sources[0].file.path = scratch.write("a.csv", scratch.read("a.csv") + "last,9999,2000000\n");
  Engine engine = start(spec, {.mode = mode, .chunk_bytes = 4U << 20U});
  const std::jthread stopper([&] {
    while (!has_written) std::this_thread::yield();
    engine.stop();
  });
  engine.finish();
  CHECK(engine.stats().is_cut_short);
}

TEST_CASE("a stop delivers the matches of an ordinary backlog", "[threads]") {
  IN_BOTH_MODES();
  std::int64_t matches = 0;
  Engine engine = start(pairs([&](const RowView&) { ++matches; }), {.mode = mode, .push_budget = 1});
  Producer a = engine.producer("a");
  Producer b = engine.producer("b");
  for (std::int64_t n = 0; n < 300; ++n) {
    a.push({"hot", n, 1});
    b.push({"hot", n, 1});
  }
  while (engine.stats().sources[0].accepted + engine.stats().sources[1].accepted < 600) std::this_thread::yield();
  engine.stop();
  engine.finish();
  CHECK(matches == 300 * 300);
  CHECK_FALSE(engine.stats().is_cut_short);
}

}  // namespace weir::test
