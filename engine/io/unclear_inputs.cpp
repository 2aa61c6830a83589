#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <weir/files.hpp>

#include "io/file/input_file.hpp"
#include "io/file_set/file_list.hpp"
#include "plan/logical/live_tables.hpp"
#include "plan/place.hpp"

// Refuses pipelines that are sound in themselves, and unclear once it is known which inputs are files.

namespace weir {
namespace {

bool may_go_on(const InputPlan& input) {
  return input.origin != Origin::file || input.file.follow || is_pipe(input.file.path);
}

/// A path that is not there yet may become a named pipe.
bool is_complete_file(const InputPlan& input) {
  struct stat status{};
  const std::string& path = input.file.path;
  return !may_go_on(input) && (path == "-" || is_file_set(input.file) || ::stat(path.c_str(), &status) == 0);
}

void refuse_clock_over_files(const Plan& plan) {
  const bool has_durations = plan.within || (plan.spec.window && plan.spec.window->gap) ||
                             (plan.window && !(plan.window->length.counts_rows && plan.window->slide.counts_rows));
  if (plan.event_time || plan.spec.time.processing || !has_durations) return;
  if (!std::ranges::all_of(plan.streams, is_complete_file, &StreamPlan::input)) return;
  const InputPlan& input = plan.streams.front().input;
  const auto field = std::ranges::find(input.fields, Type::timestamp, [](const Field& one) { return one.type.type; });
  const std::string way_out = field != input.fields.end()
                                  ? fmt::format("Name its time field, as in time = {}", in_quotes(field->name))
                                  : R"(Declare its time field, as in "at:timestamp", and name it with time = "at")";
  Place(plan.spec)
      .at("source")
      .entry(plan.streams.front().source, input.name)
      .refuse(
          fmt::format("it has no `time`, so {} would follow the clock and show only how fast a file is read. {}. If "
                      "the clock is what you want, set [time] processing = true.",
                      plan.spec.window ? "the windows" : "`within`", way_out));
}

void refuse_unclear_table(const Plan& plan, std::size_t table) {
  const InputPlan& input = plan.tables[table].input;
  if (input.origin == Origin::lookup || !may_go_on(input)) return;
  const Place place = Place(plan.spec).at("table").entry(table, input.name);
  const std::optional<bool> is_live =
      is_live_table(plan, table, std::ranges::any_of(plan.streams, may_go_on, &StreamPlan::input));
  const bool bounds_wait = !input.time_field || plan.spec.time.idle || join_of_table(plan, table).wait;
  if (!is_live) {
    place.refuse(
        fmt::format("it comes through a pipe, and a pause there does not show whether all its rows have come. "
                    "Set live = false to read it to its end first, or live = true if it goes on changing while "
                    "the streams run{}.",
                    bounds_wait ? "" : ", with `wait` on its join or [time] idle"));
  }
  if (!*is_live || bounds_wait || plan.spec.file.empty()) return;
  place.refuse(
      "a row waits until this live table's watermark has passed it, which is for ever if the table falls quiet. "
      "Say how long it may wait, with `wait` on the join (\"0s\" never waits) or with [time] idle.");
}

}  // namespace

void refuse_unclear_inputs(const Pipeline& pipeline) {
  const Plan& plan = plan_of(pipeline);
  refuse_clock_over_files(plan);
  for (std::size_t table = 0; table < plan.tables.size(); ++table) refuse_unclear_table(plan, table);
}

}  // namespace weir
