#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>
#include <weir/error.hpp>

#include "random/dice.hpp"
#include "recovery/job.hpp"
#include "support/catch.hpp"

namespace weir::test {
namespace {

namespace fs = std::filesystem;

/// Runs until the sources have given `rows` rows in all, on `shards` shards or else inline. It then stops, or is
/// dropped with whatever checkpoint it had got to.
void run_leg(Job& job, std::uint64_t rows, std::size_t shards, bool stops) {
  Options options = job.options();
  options.mode = shards == 0 ? Mode::inlined : Mode::sharded;
  const std::vector<std::string> overrides{"checkpoint.every=1ms",
                                           "engine.shards=" + std::to_string(std::max<std::size_t>(shards, 1))};
  Engine engine(job.pipeline(overrides), options);
  while (rows_read(engine.stats()) < rows && !engine.wait_for(std::chrono::microseconds(200))) {
  }
  if (!stops) return;
  engine.stop();
  engine.finish();
}

TEST_CASE("A job that is stopped and resumed writes and counts what an unbroken one does") {
  for (const Query& query : queries()) {
    CAPTURE(query.name);
    Job job(query, 300);
    const bool has_grace = query.name.ends_with("grace");
    const Stats unbroken = job.run_unbroken();
    const Answer expected = job.answer();
    for (const auto& [name, lines] : expected) {
      CAPTURE(name);
      REQUIRE((lines.size() > 1 || name == "out/late.jsonl" || name == "out/rejects.jsonl"));
    }

    std::uint64_t covered = 0;
    for (const std::uint64_t percent : {0, 15, 50, 85}) {
      const Stats stopped = job.stop_at(rows_read(unbroken) * percent / 100);
      CHECK(stopped.resumed_rows == covered);
      covered = rows_read(stopped);
    }
    REQUIRE(covered < rows_read(unbroken));
    const Stats resumed = job.finish();
    CHECK(resumed.resumed_rows == covered);
    CHECK(counts_of(resumed, has_grace) == counts_of(unbroken, has_grace));
    check_same(job.answer(), expected);
  }
}

TEST_CASE("A job resumes on any number of shards, after a stop or with none", "[threads]") {
  const std::uint64_t seed = chosen_seed();
  reference::Dice dice(seed);
  for (const Query& query : queries()) {
    CAPTURE(query.name, seed);
    Job job(query, 300, seed);
    const bool has_grace = query.name.ends_with("grace");
    const Stats unbroken = job.run_unbroken();
    const Answer expected = job.answer();

    for (std::uint64_t leg = 0; leg < 3; ++leg) {
      const std::size_t shards = dice.below(5);
      const std::uint64_t rows = rows_read(unbroken) * ((leg * 30) + dice.below(30)) / 100;
      run_leg(job, rows, shards, dice.chance(60));
    }
    CHECK(counts_of(job.finish(), has_grace) == counts_of(unbroken, has_grace));
    check_same(job.answer(), expected);
  }
}

TEST_CASE("A stop leaves open windows open") {
  Job job(query_named("aggregates"), 300);
  const std::vector<std::string> one_window{"window.length=1d", "window.slide=1d", "window.offset=-1h"};
  job.stop_at(200, one_window);
  CHECK(job.read("out/empties.csv") == "windowStart,windowEnd,n\n");
  const std::uint64_t accepted = job.finish(one_window).sources[0].accepted;
  CHECK(job.read("out/empties.csv") == "windowStart,windowEnd,n\n-3600000,82800000," + std::to_string(accepted) + "\n");
}

TEST_CASE("A run that fails resumes once the cause is gone") {
  Job job(query_named("full join"), 300);
  const Stats unbroken = job.run_unbroken();
  const Answer expected = job.answer();
  const std::uint64_t covered = rows_read(job.stop_at(100));
  {
    PipelineSpec spec = job.pipeline().spec();
    spec.on_window_close = [left = 3](const WindowBounds&) mutable {
      if (--left == 0) throw Error(ErrorKind::io, "no room");
    };
    Engine engine(Pipeline(spec), job.options());
    CHECK_THROWS_WITH(engine.finish(), "no room");
  }
  const Stats resumed = job.finish();
  CHECK(resumed.resumed_rows >= covered);
  CHECK(counts_of(resumed, false) == counts_of(unbroken, false));
  check_same(job.answer(), expected);
}

TEST_CASE("A bad row that has ended a run ends the next one too", "[threads]") {
  Job job(query_named("aggregates"), 300);
  PipelineSpec spec = job.pipeline(std::vector<std::string>{"checkpoint.every=1ms"}).spec();
  spec.rejects.path.clear();
  const auto error_of = [&](Options options) -> std::string {
    try {
      Engine(Pipeline(spec), std::move(options)).finish();
    } catch (const Error& error) {
      return error.what();
    }
    return "none";
  };
  const std::string expected = error_of({});
  REQUIRE(expected.find("a.csv:") != std::string::npos);
  for (const Mode mode : {Mode::inlined, Mode::sharded, Mode::inlined}) {
    Options options = job.options();
    options.mode = mode;
    CHECK(error_of(options) == expected);
  }
}

TEST_CASE("A finished job that is run again changes nothing") {
  Job job(query_named("tables"), 300);
  const Stats first = job.finish();
  const Files outputs = job.files_in("out");
  const Files checkpoints = job.files_in("saved");
  const auto long_ago = fs::last_write_time(job.path("a.csv")) - std::chrono::hours(1);
  for (const auto& [name, content] : outputs) fs::last_write_time(job.path(name), long_ago);

  const Stats again = job.finish();
  CHECK(again.resumed_rows == rows_read(first));
  CHECK(counts_of(again, false) == counts_of(first, false));
  CHECK((job.files_in("out") == outputs));
  CHECK((job.files_in("saved") == checkpoints));
  for (const auto& [name, content] : outputs) CHECK((fs::last_write_time(job.path(name)) == long_ago));
}

// These were written when their version was new, and are never to be made again.
TEST_CASE("Checkpoints of every version resume") {
  const auto [version, count] = GENERATE(std::pair("1", 5U), std::pair("2", 2U), std::pair("3", 4U));
  std::size_t tried = 0;
  for (const auto& fixture : fs::directory_iterator("tests/recovery/fixtures/version-" + std::string(version))) {
    CAPTURE(fixture.path());
    Job job;
    fs::copy(fixture.path(), job.path(""), fs::copy_options::recursive);
    const Stats resumed = job.finish();
    const Answer found = job.answer();
    CHECK(job.warnings.find("damaged") == std::string::npos);
    CHECK(resumed.resumed_rows > 0);
    CHECK(resumed.resumed_rows < rows_read(resumed));
    CHECK(counts_of(resumed, true) == counts_of(job.run_unbroken(), true));
    check_same(found, job.answer());
    ++tried;
  }
  CHECK(tried == count);
}

}  // namespace
}  // namespace weir::test
