#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <weir/error.hpp>
#include <weir/survey.hpp>

#include "runtime/scheduler/cores.hpp"
#include "survey/estimate.hpp"
#include "survey/value_model.hpp"
#include "types/decimal.hpp"
#include "types/limits.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

template <typename Packed>
InputSummary summary_of(const Plan& plan, const AllObservations& all, std::size_t input, const Packed& packed) {
  const Observations& seen = all[input];
  InputSummary summary;
  summary.name = packed.input.name;
  summary.is_table = input >= plan.streams.size();
  summary.is_looked_up = packed.input.origin == Origin::lookup;
  summary.rows = seen.rows;
  summary.duplicate = seen.duplicate;
  summary.rejected = seen.rejected;
  summary.is_cut_short = seen.is_cut_short;
  const Int128 span = std::clamp<Int128>(Int128{seen.times.last} - seen.times.first, 0, highest_int);
  summary.span = duration_of(static_cast<std::int64_t>(span), plan.spec.time.resolution);
  summary.key = seen.key_names;
  summary.distinct_keys = static_cast<std::uint64_t>(std::llround(seen.keys.distinct()));
  summary.top_key_share =
      static_cast<double>(seen.top_key.top_rows()) / std::max(1.0, static_cast<double>(seen.kept_rows));
  if (summary.is_looked_up || (!summary.is_table && !plan.stores_rows() && !plan.dataflow)) return summary;

  const ValueModel values(plan, all);
  if (summary.is_table) {
    for (const std::size_t field : plan.tables[input - plan.streams.size()].key_fields) {
      summary.kept.push_back({packed.input.fields[field].name, values.of_field(input, field, 1).bytes});
    }
  }
  for (std::size_t cell = 0; cell < packed.cells.size(); ++cell) {
    summary.kept.push_back({packed.cell_names[cell], values.of(packed.cells[cell], input).bytes});
  }
  std::ranges::sort(summary.kept, std::greater<>(), &FieldCost::bytes);
  return summary;
}

bool read_alike(const Plan& left, const Plan& right) {
  const auto are_alike = [](const auto& one, const auto& other) {
    return one.input.name == other.input.name && one.input.used == other.input.used;
  };
  return std::ranges::equal(left.streams, right.streams, are_alike) &&
         std::ranges::equal(left.tables, right.tables, are_alike) &&
         left.spec.time.resolution == right.spec.time.resolution;
}

}  // namespace

struct Survey::Findings {
  Pipeline pipeline;
  std::size_t shards;
  AllObservations seen;

  [[nodiscard]] const Plan& plan() const noexcept { return plan_of(pipeline); }
  [[nodiscard]] TimeUnit unit() const noexcept { return pipeline.spec().time.resolution; }
  [[nodiscard]] const Observations& of_source(std::size_t source) const {
    const auto& streams = plan().streams;
    const auto found = std::ranges::find(streams, source, &StreamPlan::source);
    if (found != streams.end()) return seen[found - streams.begin()];
    throw Error(ErrorKind::usage, fmt::format("There is no source {}. Use 0 to {}.", source, streams.size() - 1));
  }
};

Survey::Survey(const Pipeline& pipeline, const SurveyOptions& options) {
  const std::size_t shards = pipeline.spec().engine.shards.value_or(default_shards());
  findings_ =
      std::make_shared<Findings>(Findings{pipeline, shards, observe_inputs(plan_of(pipeline), shards, options)});
}

std::vector<InputSummary> Survey::inputs() const {
  const Plan& plan = findings_->plan();
  std::vector<InputSummary> inputs(plan.streams.size());
  for (std::size_t stream = 0; stream < plan.streams.size(); ++stream) {
    inputs[plan.streams[stream].source] = summary_of(plan, findings_->seen, stream, plan.streams[stream]);
  }
  for (const TablePlan& table : plan.tables) inputs.push_back(summary_of(plan, findings_->seen, inputs.size(), table));
  return inputs;
}

std::size_t Survey::shards() const noexcept { return findings_->shards; }

Duration Survey::delay_quantile(std::size_t source, double share) const {
  return duration_of(findings_->of_source(source).delays.quantile(share), findings_->unit());
}

double Survey::late_share(std::size_t source, Duration lag) const {
  return 1 - findings_->of_source(source).delays.share_within(ticks_of(lag, findings_->unit()));
}

double Survey::peak_rate(std::size_t source, Duration stretch) const {
  const Observations& seen = findings_->of_source(source);
  if (seen.kept_rows == 0 || seen.times.first == seen.times.last) return 0;
  const Int128 longest = std::min<Int128>(Int128{seen.times.last} - seen.times.first, limits::duration_ticks);
  const auto ticks = static_cast<std::int64_t>(std::clamp<Int128>(ticks_of(stretch, findings_->unit()), 1, longest));
  const double rows = seen.most_rows_in(ticks) * static_cast<double>(seen.rows) / static_cast<double>(seen.kept_rows);
  return rows / to_float(ticks, static_cast<unsigned>(findings_->unit()));
}

StateEstimate Survey::predict(const Pipeline& pipeline) const {
  if (pipeline.has_stages()) {
    throw Error(ErrorKind::usage, "There is no formula for the state of a pipeline with stages. Measure it in a run.");
  }
  if (!read_alike(findings_->plan(), plan_of(pipeline))) {
    throw Error(ErrorKind::usage, "This pipeline reads other inputs or fields than the surveyed one. Survey it anew.");
  }
  // With no lag stated, rows are kept for as long as the input is out of order.
  PipelineSpec spec = pipeline.spec();
  const Duration longest = duration_of(limits::duration_ticks, findings_->unit());
  for (std::size_t source = 0; source < spec.sources.size(); ++source) {
    if (drops_late_rows(spec, spec.sources[source])) continue;
    spec.sources[source].lag =
        duration_of(ticks_of(std::min(delay_quantile(source, 1), longest), findings_->unit()), findings_->unit());
  }
  return estimate_state(plan_of(Pipeline(std::move(spec))), findings_->seen);
}

}  // namespace weir
