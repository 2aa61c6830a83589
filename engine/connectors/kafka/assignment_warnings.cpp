#include "connectors/kafka/assignment_warnings.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "formats/output_file.hpp"
#include "plan/place.hpp"

namespace weir::kafka {
namespace {

bool goes_to_regular_file(const OutputSpec& output) noexcept {
  struct stat status{};
  return !standard_output_for(output.path) && ::stat(output.path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

void AssignmentWarnings::check(const Points& starts) {
  if (surroundings_.takes_checkpoints() || surroundings_.read_only || starts.empty()) return;
  const auto goes_on = [this](const auto& start) {
    const auto [stream, number] = start.first;
    return start.second != topics_[stream]->fresh_point(number);
  };
  if (!std::exchange(has_been_assigned_, true) && std::ranges::any_of(starts, goes_on)) warn_of_emptied_files();

  std::size_t slots = 0;
  for (const auto& topic : topics_) slots += topic ? topic->partitions() : 0;
  if (starts.size() < slots && !std::exchange(has_shared_, true)) warn_of_partial_aggregates();
}

void AssignmentWarnings::warn_of_emptied_files() const {
  for (const OutputSpec& output : plan_.spec.outputs) {
    if (!goes_to_regular_file(output)) continue;
    surroundings_.log(LogLevel::warning,
                      fmt::format("{} was started anew, and lacks the results from before the group's offsets. To keep "
                                  "one file over several runs, use --checkpoint.",
                                  output.path));
  }
}

void AssignmentWarnings::warn_of_partial_aggregates() const {
  for (const OutputSpec& output : plan_.spec.outputs) {
    if (!output.database || output.aggregate.empty()) continue;
    surroundings_.log(LogLevel::warning,
                      fmt::format("output {} aggregates only this process's partitions. Unless its group_by has the "
                                  "key by which the topics are partitioned, the group's members overwrite each other's "
                                  "rows in table {}. Run one process, or give each a table of its own.",
                                  in_quotes(output.name), in_quotes(output.database->table)));
  }
}

}  // namespace weir::kafka
