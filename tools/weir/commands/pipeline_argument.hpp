#pragma once

#include <string>
#include <vector>
#include <weir/spec.hpp>

#include "commands/command.hpp"

namespace weir::cli {

/// `PIPELINE` and `--set`, for every command that reads a pipeline file or a SQL job.
struct PipelineArgument {
  std::string path;
  std::vector<std::string> overrides;

  [[nodiscard]] Option path_option() { return {"PIPELINE", "", "The pipeline file, or a SQL job (.sql)", &path}; }
  [[nodiscard]] Option set_option() {
    return {"--set", "KEY=VALUE", "Override a key of the file, as in time.lag=60s; may be repeated", &overrides};
  }

  /// Refuses a source or table with no path, topic or store: only a program that embeds weir can push rows.
  [[nodiscard]] PipelineSpec load() const;
};

}  // namespace weir::cli
