#include "reconcile/offline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <weir/engine.hpp>
#include <weir/error.hpp>
#include <weir/files.hpp>

#include "lab/common.hpp"
#include "reconcile/packing.hpp"
#include "reconcile/reading.hpp"
#include "timing.hpp"

// Each source is read in its own order, which settles what is rejected and what is a duplicate. The rest is sorted by
// time and pushed through the pipeline itself. In that order no row is late, and state is as small as it can be.
// A SQL job's tables cannot all be pushed, so it is run on its own input, with a watermark that no row lies below.

namespace weir::reconcile {
namespace {

constexpr FieldType int_type{Type::integer};

/// With nothing that depends on the clock, and nothing that is written.
PipelineSpec at_rest(PipelineSpec spec) {
  lab::discard_outputs(spec);
  spec.time.grace.reset();
  spec.time.idle.reset();
  for (TableSpec& table : spec.tables) {
    if (!table.lookup) table.live = false;
  }
  for (JoinSpec& join : spec.joins) join.wait.reset();
  return spec;
}

/// The other outputs stay where one of them reads a field more, whose bad values would have a row rejected.
void drop_other_outputs(PipelineSpec& spec, std::size_t output, std::size_t first_input_read) {
  PipelineSpec reduced = spec;
  reduced.outputs = {spec.outputs[output]};
  const std::vector<InputLayout> before = Pipeline(spec).inputs();
  const std::vector<InputLayout> after = Pipeline(reduced).inputs();
  for (std::size_t input = first_input_read; spec.rejects.on_row && input < before.size(); ++input) {
    if (before[input].used != after[input].used) return;
  }
  spec = std::move(reduced);
}

/// Among the used ones.
std::ptrdiff_t time_field_of(const SourceSpec& source, const InputLayout& layout) {
  auto time = std::ranges::find(layout.used, source.time);
  if (time == layout.used.end()) time = std::ranges::find(layout.used, source.time.substr(source.name.size() + 1));
  return time - layout.used.begin();
}

/// For a `select` with `database.latest`: each source's time, as a further column.
std::vector<std::string> ranking_columns(const Pipeline& pipeline, std::size_t output) {
  const PipelineSpec& spec = pipeline.spec();
  const OutputSpec& own = spec.outputs[output];
  std::vector<std::string> columns;
  if (!own.database || !own.database->latest || own.select.empty()) return columns;
  const std::vector<InputLayout> layouts = pipeline.inputs();
  for (std::size_t source = 0; source < spec.sources.size(); ++source) {
    const InputLayout& layout = layouts[source];
    const std::string& time = layout.used[time_field_of(spec.sources[source], layout)];
    columns.push_back(fmt::format("{} as weir_time_{}", as_quoted_name(layout.name + "." + time), source));
  }
  return columns;
}

/// Adds each row as its time, source and arrival, which is the order that counts go by, and then its used fields.
PipelineSpec sorting_reader(const PipelineSpec& spec, std::size_t index, const InputLayout& layout, Sorter& sorter) {
  const SourceSpec& source = spec.sources[index];
  // The computed ones come last, and the replay works them out again.
  const auto is_used = [&](const Field& field) { return std::ranges::count(layout.used, field.name) > 0; };
  const auto pushed = static_cast<std::size_t>(std::ranges::count_if(layout.fields, is_used));
  const auto on_row = [&sorter, index, pushed, time = time_field_of(source, layout),
                       record = std::string()](const RowView& row) mutable {
    record.clear();
    for (const Value& part : {row.begin()[time], Value(index), row.values().back()}) pack(record, part);
    for (const Value& value : row.values().first(pushed)) pack(record, value);
    sorter.add(record);
  };
  PipelineSpec reader = reader_of(source, layout.used, spec.time.resolution, on_row);
  reader.time.lag = spec.time.lag;
  reader.time.max_ahead = spec.time.max_ahead;
  reader.rejects = spec.rejects;
  reader.file = spec.file;
  reader.engine.retry_for = spec.engine.retry_for;
  return reader;
}

/// By turns, so that one writer can feed several pipes.
std::vector<SourceStats> read_sources(const PipelineSpec& spec, std::span<const InputLayout> layouts, Sorter& sorter) {
  std::vector<Engine> engines;
  for (std::size_t source = 0; source < spec.sources.size(); ++source) {
    engines.emplace_back(Pipeline(sorting_reader(spec, source, layouts[source], sorter)), reading_options());
  }
  for (bool have_ended = false; !std::exchange(have_ended, true);) {
    for (Engine& engine : engines) have_ended &= engine.wait_for(std::chrono::milliseconds(2));
  }
  std::vector<SourceStats> counts;
  for (const Engine& engine : engines) counts.push_back(engine.stats().sources.front());
  return counts;
}

/// Pushes sorted rows through a pipeline, a batch at a time.
class Replay {
 public:
  Replay(const PipelineSpec& spec, std::span<const InputLayout> layouts, Coverage* coverage)
      : engine_(Pipeline(spec), reading_options()), coverage_(coverage), resolution_(spec.time.resolution) {
    for (const InputLayout& layout : layouts.first(spec.sources.size())) {
      Source& source = sources_.emplace_back(engine_.producer(layout.name));
      for (const Field& field : layout.fields) {
        const bool is_used = std::ranges::find(layout.used, field.name) != layout.used.end();
        source.types.push_back(is_used ? field.type : FieldType());
      }
    }
  }

  void add(std::string_view record) {
    constexpr std::size_t batch_bytes = 32768;
    batch_ += record;
    if (batch_.size() >= batch_bytes) push_batch();
  }

  void finish() {
    if (!batch_.empty()) push_batch();
    engine_.finish();
  }

 private:
  struct Source {
    explicit Source(Producer own) : producer(std::move(own)) {}

    Producer producer;
    /// By declared field. One that is not used has the null type, and is not in the record.
    std::vector<FieldType> types;
    std::vector<Value> rows;
  };

  void push_batch() {
    Unpacker batch(std::exchange(batch_, {}));
    std::int64_t time = 0;
    while (!batch.is_done()) {
      time = batch.take(int_type).raw_bits();
      const auto index = static_cast<std::size_t>(batch.take(int_type).raw_bits());
      const std::int64_t arrival = batch.take(int_type).raw_bits();
      if (coverage_ != nullptr) coverage_->add_input(index, time, arrival);
      Source& source = sources_[index];
      for (const FieldType type : source.types)
        source.rows.push_back(type.type == Type::null ? Value() : batch.take(type));
    }
    for (Source& source : sources_) {
      source.producer.push_batch(source.rows);
      source.rows.clear();
    }
    // A source with few rows must not keep windows open.
    engine_.advance_time(Timestamp{time, resolution_});
    engine_.flush();
  }

  Engine engine_;
  Coverage* coverage_;
  TimeUnit resolution_;
  std::vector<Source> sources_;
  std::string batch_;
};

PipelineSpec for_replay(PipelineSpec spec, std::span<const InputLayout> layouts, std::size_t output) {
  lab::set_lag(spec, Duration::zero());
  spec.time.max_ahead.reset();
  for (std::size_t index = 0; SourceSpec & source : spec.sources) {
    source = {.name = source.name,
              .fields = source_with(layouts[index++].fields).fields,
              .time = source.time,
              .computed = source.computed};
  }
  drop_other_outputs(spec, output, spec.sources.size());
  return spec;
}

/// With no lag stated, a file gives the whole answer in any order. Other input is held until it has ended.
void keep_all_rows(PipelineSpec& spec) {
  const Duration longest = std::chrono::days(spec.time.resolution == TimeUnit::ns ? 3650 : 36'500);
  spec.time.lag.reset();
  spec.late = {};
  for (SourceSpec& source : spec.sources) {
    const bool is_read_once = source.kafka || source.file.path == "-" || is_pipe(source.file.path);
    source.lag = is_read_once && !source.time.empty() ? std::optional(longest) : std::nullopt;
  }
}

std::vector<SourceStats> compute_job(PipelineSpec spec, std::size_t output, const ResultCallback& on_result) {
  keep_all_rows(spec);
  bool has_changes = false;
  std::int64_t rows = 0;
  spec.outputs[output].on_row = [&](const RowView& row) {
    if (!has_changes) return on_result(row.values(), {.window = ++rows}, 1);
    on_result(row.values().subspan(1), {}, row[0].raw_text() == "-" ? -1 : 1);
  };
  const Pipeline job(std::move(spec));
  has_changes = job.output(job.spec().outputs[output].name).has_changes;
  Engine engine(job, reading_options());
  engine.finish();
  for (const SourceStats& source : engine.stats().sources) {
    if (source.late == 0) continue;
    throw Error(ErrorKind::data,
                fmt::format("The times of \"{}\" lie too many years apart to be read in one pass. Save "
                            "its rows to a file, and reconcile with that.",
                            source.name));
  }
  return engine.stats().sources;
}

}  // namespace

void refuse_processing_time(const PipelineSpec& spec) {
  if (!spec.sql.empty() && spec.time.processing) {
    lab::refuse(
        fmt::format("{}: a window or a bound goes by PROCTIME(), so the result depends on when each row arrived, "
                    "and there is no offline answer. Use a column with a WATERMARK.",
                    spec.file));
  }
  if (!spec.sql.empty()) return;
  if (cli::has_event_time(spec)) return;
  const auto counts_rows = [](const Extent& extent) { return std::holds_alternative<Count>(extent); };
  const SourceSpec& first = spec.sources.front();
  // The rows of one file have their numbers whenever they are read.
  const bool is_numbered = spec.window && counts_rows(spec.window->length) &&
                           counts_rows(spec.window->slide.value_or(Count())) && !first.kafka;
  if (spec.sources.size() == 1 && !first.dedup && (!spec.window || is_numbered)) return;
  lab::refuse(
      fmt::format("{}: in processing time, the result depends on when each row arrived, so there is no offline "
                  "answer. Set `time` on the sources.",
                  spec.file));
}

std::vector<SourceStats> compute_offline(const Pipeline& pipeline, std::size_t output, const Workspace& workspace,
                                         const ResultCallback& on_result, Coverage* coverage) {
  PipelineSpec spec = at_rest(pipeline.spec());
  if (!spec.sql.empty()) return compute_job(std::move(spec), output, on_result);
  std::int64_t window = 0;
  // Nothing tells when a session closes, but they are written in that order.
  const bool has_sessions = spec.window && spec.window->gap;
  const bool has_windows = spec.outputs[output].emit != Emit::once;
  if (has_windows && !has_sessions) spec.on_window_close = [&window](const WindowBounds&) { ++window; };
  const std::vector<std::string> times = ranking_columns(pipeline, output);
  std::ranges::copy(times, std::back_inserter(spec.outputs[output].select));
  spec.outputs[output].on_row = [&](const RowView& row) {
    if (has_windows && has_sessions) ++window;
    std::optional<std::int64_t> latest;
    for (const Value& time : row.values().last(times.size())) {
      if (!time.is_null()) latest = std::max(latest, std::optional(time.raw_bits()));
    }
    on_result(row.values().first(row.size() - times.size()), {latest.value_or(0), window}, 1);
  };

  if (!pipeline.judges_lateness()) {
    drop_other_outputs(spec, output, 0);
    Engine engine(Pipeline(std::move(spec)), reading_options());
    engine.finish();
    return engine.stats().sources;
  }
  const std::vector<InputLayout> layouts = pipeline.inputs();
  Sorter sorter(workspace);
  std::vector<SourceStats> counts = read_sources(spec, layouts, sorter);
  Replay replay(for_replay(spec, layouts, output), layouts, coverage);
  sorter.drain([&replay](std::string_view record) { replay.add(record); });
  replay.finish();
  return counts;
}

}  // namespace weir::reconcile
