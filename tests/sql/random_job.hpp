#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

// Random SQL jobs of up to four stages, each with its inputs and its answer.

namespace weir::batch {

enum class Stage : std::uint8_t {
  // Of event time.
  window_aggregate,
  session,
  window_top,
  window_join,
  interval_join,
  temporal_join,
  keep_one,
  over,
  // Of any rows.
  projection,
  union_all,
  set_operation,
  subquery,
  join,
  group_by,
  top,
};
inline constexpr std::size_t stage_kinds = static_cast<std::size_t>(Stage::top) + 1;

/// Whether a result takes rows back. `perhaps`: it only grows, but Flink does not see that.
enum class Changes : std::uint8_t { no, perhaps, yes };

/// The same recipe gives the same job. Its SQL depends only on `seed`, `most_stages` and `first_stage`.
struct Recipe {
  std::uint64_t seed = 1;
  /// In each table.
  std::size_t most_rows = 50;
  std::size_t most_stages = 4;
  std::optional<Stage> first_stage{};
  /// Of a column that nothing reads, to make many chunks of few rows.
  std::size_t filler_bytes = 0;
  /// Rows are numbered across tables.
  std::set<std::int64_t> left_out{};
};

struct RandomJob {
  struct Output {
    /// "select", or a table whose file is NAME.csv.
    std::string name;
    Changes changes = Changes::no;
    /// As lines of CSV with no quotes, sorted.
    std::vector<std::string> rows;
  };

  /// By name. The job is "job.sql".
  std::map<std::string, std::string> files;
  std::vector<Output> outputs;
  /// By table.
  std::map<std::string, std::uint64_t> late_rows;
  /// The same job for DuckDB, with its rows in it. It writes the same files.
  std::string duckdb;
  std::vector<Stage> stages;
  std::vector<std::int64_t> row_numbers;
};

/// Lowers `most_rows` until no join grows too large.
[[nodiscard]] RandomJob random_job(Recipe& recipe);

}  // namespace weir::batch
