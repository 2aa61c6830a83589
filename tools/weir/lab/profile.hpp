#pragma once

#include <optional>
#include <string>
#include <vector>
#include <weir/survey.hpp>

#include "lab/common.hpp"
#include "lab/grid.hpp"
#include "lab/measurement.hpp"

namespace weir::lab {

struct Point {
  Setting setting;
  Measurement measured;
  /// None for a pipeline with stages.
  std::optional<StateEstimate> predicted;
  /// The mean of the snapshots after state has filled. None if the input is too short for that.
  std::optional<Snapshot> steady;

  /// Otherwise memory ran out, and there is only the prediction.
  [[nodiscard]] bool has_run() const noexcept { return !measured.totals.failure; }
  [[nodiscard]] double late_share() const noexcept;
  [[nodiscard]] double rows_per_second() const noexcept;
};

struct Profile {
  std::string pipeline_file;
  std::vector<std::string> sources;
  std::size_t shards = 1;
  std::vector<Point> points;
  std::vector<std::string> notes;
};

/// Runs each setting in a process of its own, then predicts it if it can. Throws `Error` for any failure but a lack of
/// memory.
[[nodiscard]] Profile run_profile(const PipelineSpec& spec, const GridOptions& options, Duration sample_time);

/// The main columns, for people.
[[nodiscard]] Table summary_of(const Profile& profile);
[[nodiscard]] std::string csv_of(const Profile& profile);
[[nodiscard]] std::string json_of(const Profile& profile);
/// One page that needs no other file.
[[nodiscard]] std::string html_of(const Profile& profile);

}  // namespace weir::lab
