#include <algorithm>
#include <array>
#include <cstdlib>

#include "sql/random_run.hpp"
#include "support/catch.hpp"

// Seeded random SQL jobs must give the batch answer, however they are run. A job that fails is shrunk and printed.
//
//   WEIR_SEED=5000 WEIR_SEEDS=2000 sql_tests [random]      tries 2000 seeds from 5000 on, in each test case
//   DUCKDB=/usr/bin/duckdb sql_tests [random]              also holds each answer against DuckDB's

namespace weir::batch {
namespace {

std::uint64_t number_in_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

/// Drops stages, and then ever shorter runs of rows, for as long as the job still fails.
Recipe shrunk(Recipe recipe, Way way) {
  const auto keep_if_failing = [&](Recipe smaller) {
    if (!fault_of(random_job(smaller), way, smaller.seed).empty()) recipe = std::move(smaller);
  };
  for (std::size_t stages = 1; stages < recipe.most_stages; ++stages) {
    Recipe smaller = recipe;
    smaller.most_stages = stages;
    keep_if_failing(smaller);
  }
  for (std::size_t length = 2 * recipe.most_rows; length > 0; length /= 2) {
    const std::vector<std::int64_t> rows = random_job(recipe).row_numbers;
    for (std::size_t first = 0; first < rows.size(); first += length) {
      Recipe smaller = recipe;
      for (std::size_t i = first; i < std::min(rows.size(), first + length); ++i) smaller.left_out.insert(rows[i]);
      keep_if_failing(smaller);
    }
  }
  return recipe;
}

std::string report_of(Recipe recipe, Way way, const std::string& fault) {
  if (way != Way::killed && way != Way::threads) recipe = shrunk(recipe, way);
  const RandomJob job = random_job(recipe);
  const std::string smaller_fault = fault_of(job, way, recipe.seed);
  std::string text = smaller_fault.empty() ? fault : smaller_fault;
  for (const auto& [name, content] : job.files) text += "--- " + name + "\n" + content.substr(0, 8000);
  return way == Way::duckdb ? text + "--- for DuckDB\n" + job.duckdb : text;
}

void try_jobs(Recipe pattern, std::uint64_t usual_count, std::vector<Way> ways) {
  if (std::getenv("DUCKDB") != nullptr) ways.insert(ways.begin(), Way::duckdb);
  const std::uint64_t first = number_in_environment("WEIR_SEED", pattern.seed);
  const std::uint64_t count = number_in_environment("WEIR_SEEDS", usual_count);
  for (pattern.seed = first; pattern.seed < first + count; ++pattern.seed) {
    Recipe recipe = pattern;
    const RandomJob job = random_job(recipe);
    std::string report;
    for (auto way = ways.begin(); way != ways.end() && report.empty(); ++way) {
      if (const std::string fault = fault_of(job, *way, recipe.seed); !fault.empty())
        report = report_of(recipe, *way, fault);
    }
    INFO(report);
    CHECK(report.empty());
  }
}

constexpr std::uint64_t usual_jobs = 120;

TEST_CASE("random SQL jobs give the batch answer", "[random]") {
  try_jobs({}, usual_jobs, {Way::inlined});
  try_jobs({.seed = 501}, 25, {Way::stepped});
}

TEST_CASE("those jobs have every kind of stage, late rows and results", "[random]") {
  std::array<std::size_t, stage_kinds> stages{};
  std::size_t with_rows = 0;
  std::size_t with_late_rows = 0;
  for (std::uint64_t seed = 1; seed <= usual_jobs; ++seed) {
    Recipe recipe{seed};
    const RandomJob job = random_job(recipe);
    for (const Stage stage : job.stages) ++stages.at(static_cast<std::size_t>(stage));
    with_rows += job.outputs.front().rows.empty() ? 0 : 1;
    with_late_rows += job.late_rows.at("t0") > 0 ? 1 : 0;
  }
  CHECK(std::ranges::min(stages) >= 5);
  CHECK(with_rows >= usual_jobs * 2 / 3);
  CHECK(with_late_rows >= usual_jobs / 4);
}

TEST_CASE("random SQL jobs resume on other shard counts", "[random]") { try_jobs({.seed = 1001}, 15, {Way::resumed}); }

TEST_CASE("random SQL jobs give the batch answer on threads", "[random][threads]") {
  try_jobs({.seed = 2001}, 6, {Way::threads});
}

TEST_CASE("random SQL jobs with several batches to a chunk give the batch answer", "[random]") {
  try_jobs({.seed = 3001, .most_rows = 700, .most_stages = 2}, 2, {Way::stepped, Way::resumed});
}

TEST_CASE("a job with each kind of stage is killed again and again, and gives the batch answer", "[kill]") {
  for (std::size_t stage = 0; stage < stage_kinds; ++stage) {
    CAPTURE(stage);
    try_jobs({4001 + stage, 200, 1, static_cast<Stage>(stage), 10'000}, 1, {Way::killed});
  }
}

}  // namespace
}  // namespace weir::batch
