#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "recovery/job.hpp"
#include "support/catch.hpp"

// Each job of fixtures/sharded was stopped by SIGTERM about halfway, on two or three shards, by the `weir` program of
// each checkpoint version. They are never to be made again.

namespace weir::test {
namespace {

/// The program stops only between chunks of 128 KiB. So it read these rows with a long cell that no pipeline uses.
std::string with_filler(const std::filesystem::path& csv) {
  std::ifstream file(csv);
  std::string text;
  for (std::string line; std::getline(file, line);) {
    text += line + ',' + (text.empty() ? "filler" : std::string(8000, '.')) + '\n';
  }
  return text;
}

void check_old_job_resumes(Mode mode, const std::string& shards) {
  const std::string name = GENERATE("groups", "left", "full", "dedup", "three-inner", "three-outer", "top",
                                    "grace-inner", "grace-outer", "once-inner", "once-outer", "within");
  const std::string version = GENERATE("version-1", "version-2");
  CAPTURE(name, version, shards);
  const std::filesystem::path fixtures = "tests/recovery/fixtures/sharded";
  Job job;
  for (const char* input : {"a.csv", "b.csv", "c.csv"}) job.write(input, with_filler(fixtures / input));
  std::filesystem::copy(fixtures / name / "pipeline.toml", job.path(""));
  std::filesystem::copy(fixtures / name / version, job.path(""), std::filesystem::copy_options::recursive);

  Stats resumed;
  {
    Options options = job.options();
    options.mode = mode;
    options.chunk_bytes = 30'000;
    Engine engine(job.pipeline(std::vector{"engine.shards=" + shards}), options);
    engine.finish();
    resumed = engine.stats();
  }
  const Answer found = job.answer();
  CHECK(job.warnings.find("damaged") == std::string::npos);
  CHECK(resumed.resumed_rows > rows_read(resumed) / 3);
  CHECK(resumed.resumed_rows < rows_read(resumed) * 3 / 4);
  const bool has_grace = name.starts_with("grace");
  CHECK(counts_of(resumed, has_grace) == counts_of(job.run_unbroken(), has_grace));
  check_same(found, job.answer());
}

TEST_CASE("Joins that earlier versions stopped on several shards resume inline", "[migration]") {
  check_old_job_resumes(Mode::inlined, "1");
}

TEST_CASE("Joins that earlier versions stopped resume on another number of shards", "[migration][threads]") {
  check_old_job_resumes(Mode::sharded, "4");
}

}  // namespace
}  // namespace weir::test
