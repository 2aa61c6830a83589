#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "plan/logical/steps.hpp"
#include "types/limits.hpp"

namespace weir {
namespace {

void add_table(Query& query, std::size_t table, const JoinSpec& join, const Place& place) {
  if (keeps_right(join.kind)) {
    place.at("kind").refuse("a table join is inner or left. Use one of those, or make the table a [[source]].");
  }
  if (join.within) {
    place.at("within").refuse("`within` joins two streams. Remove it; to join a table as of a time, set its `time`.");
  }
  if (join.wait && (*join.wait < Duration::zero() || join.wait->count() > limits::duration_ticks)) {
    place.at("wait").refuse("this is out of range. Use 0s to ten years.");
  }
  query.tables[table].position = query.inputs.size();
  query.inputs.push_back({true, table, join.kind});
}

void plan_within(Plan& plan, const Within& within, const Place& place) {
  if (plan.spec.sources.size() != 2) {
    place.refuse("an interval join takes exactly two streams. Use a window join, or pipe one weir into the next.");
  }
  if (plan.grace) place.refuse("an interval join has no grace. Remove [time] grace, and use `lag` for late rows.");
  if (plan.window && plan.window->uses_counts()) {
    place.refuse("an interval join cannot be grouped by counts of rows. Give the [window] durations.");
  }
  if (within.lower > within.upper) place.refuse("the first bound is above the second. Swap them.");
  const TimeUnit resolution = plan.spec.time.resolution;
  plan.within = {to_ticks(within.lower, resolution, place), to_ticks(within.upper, resolution, place)};
}

void add_stream(Query& query, StreamPlan stream, const JoinSpec& join, const Place& place) {
  Plan& plan = query.plan;
  if (join.wait) place.at("wait").refuse("`wait` is for table joins. Remove it; streams wait for each other by `lag`.");
  if (join.within) plan_within(plan, *join.within, place.at("within"));
  stream.join = query.inputs.size() - 1;
  stream.kind = join.kind;
  query.inputs.push_back({false, plan.streams.size(), join.kind});
  plan.streams.push_back(std::move(stream));
}

void check_all_joined(const PipelineSpec& spec, const std::vector<std::string>& names,
                      const std::vector<bool>& joined) {
  const std::size_t missing = std::ranges::find(joined, false) - joined.begin();
  if (missing == joined.size()) return;
  const bool is_source = missing < spec.sources.size();
  Place(spec)
      .at(is_source ? "source" : "table")
      .entry(missing - (is_source ? 0 : spec.sources.size()), names[missing])
      .refuse(fmt::format("it is never joined. Add a [[join]] that has with = {}, or remove it.",
                          in_quotes(names[missing])));
}

}  // namespace

Place place_of_join(const PipelineSpec& spec, std::size_t join) {
  return Place(spec).at("join").entry(join, spec.joins[join].with);
}

void order_joins(Query& query, std::vector<StreamPlan> sources) {
  Plan& plan = query.plan;
  const PipelineSpec& spec = plan.spec;
  std::vector<std::string> names;
  for (const SourceSpec& source : spec.sources) names.push_back(source.name);
  for (const TableSpec& table : spec.tables) names.push_back(table.name);
  std::vector<bool> joined(names.size());
  joined[0] = true;
  query.inputs.emplace_back();
  plan.streams.push_back(std::move(sources[0]));

  for (std::size_t i = 0; i < spec.joins.size(); ++i) {
    const JoinSpec& join = spec.joins[i];
    const Place place = place_of_join(spec, i);
    const std::size_t input = std::ranges::find(names, join.with) - names.begin();
    if (input == names.size()) {
      place.at("with").refuse(fmt::format("no source or table is named {}. {}", in_quotes(join.with),
                                          suggest(join.with, std::span(names).subspan(1))));
    }
    if (joined[input]) {
      place.at("with").refuse(
          fmt::format("{}. To use its rows twice, declare it again under another name.",
                      input == 0 ? "the first source is the left side of the joins" : "it is joined already"));
    }
    joined[input] = true;
    if (input < sources.size()) {
      add_stream(query, std::move(sources[input]), join, place);
    } else {
      add_table(query, input - sources.size(), join, place);
    }
  }
  check_all_joined(spec, names, joined);
  if (plan.streams.size() > 1 && !plan.window && !plan.within) {
    place_of_join(spec, plan.streams[1].join)
        .refuse(spec.window ? "sessions are cut from joined rows, so a `gap` does not bound a join. Add `within`, or "
                              "give the [window] a length."
                            : "a join of streams needs a bound in time. Add a [window], or `within`; slow data can be "
                              "a [[table]].");
  }
  query.streams.resize(plan.streams.size());
  plan.judges_lateness = spec.window || plan.within ||
                         std::ranges::any_of(spec.tables, [](const TableSpec& table) { return !table.time.empty(); });
}

}  // namespace weir
