#include "random/drive.hpp"

#include <weir/engine.hpp>

#include "support/scratch.hpp"

namespace weir::reference {
namespace {

Cells cells_of(const RowView& row) {
  Cells cells;
  for (const Value& value : row) cells.push_back(value.to_string());
  return cells;
}

std::vector<Cells> rows_below_header(const std::string& csv) {
  std::vector<Cells> rows;
  Cells row(1);
  bool in_quotes = false;
  for (std::size_t i = csv.find('\n') + 1; i < csv.size(); ++i) {
    if (csv[i] == '"') {
      if (in_quotes && csv[i + 1] == '"') {
        row.back() += csv[++i];
      } else {
        in_quotes = !in_quotes;
      }
    } else if (!in_quotes && csv[i] == ',') {
      row.emplace_back();
    } else if (!in_quotes && csv[i] == '\n') {
      rows.push_back(std::exchange(row, Cells(1)));
    } else {
      row.back() += csv[i];
    }
  }
  return rows;
}

/// Sources are named s0, s1 and so on.
std::size_t source_number(std::string_view name) { return static_cast<std::size_t>(name.back() - '0'); }

/// Each output goes to its file, to a row callback or to a window callback.
void listen(const Scenario& scenario, PipelineSpec& spec, Dice& dice, Outcome& outcome) {
  outcome.outputs.resize(spec.outputs.size());
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) {
    if (dice.chance(25) && !is_partitioned(outcome.way)) continue;
    const Output& output = scenario.outputs[i];
    std::vector<Cells>& rows = outcome.outputs[i].rows;
    spec.outputs[i].path.clear();
    const bool whole_windows = scenario.window && !scenario.grace && output.aggregates.empty() && !output.once &&
                               !output.distinct && !output.top;
    if (whole_windows && dice.chance(30)) {
      outcome.settings += " on_window";
      spec.outputs[i].on_window = [&rows](const WindowView& window) {
        for (const RowView& row : window.rows) rows.push_back(cells_of(row));
      };
    } else {
      spec.outputs[i].on_row = [&rows](const RowView& row) { rows.push_back(cells_of(row)); };
    }
  }
  outcome.late.resize(scenario.sources);
  outcome.rejected.resize(scenario.sources);
  spec.late.on_row = [&outcome](const LateRow& late) {
    outcome.late[source_number(late.source)].push_back(late.row[std::size_t{id}].to_string() + "@" +
                                                       std::to_string(late.watermark.ticks));
  };
  if (!scenario.drops_late_rows) spec.late = {};
  spec.rejects.on_row = [&outcome](const RejectedRow& row) { ++outcome.rejected[source_number(row.source)]; };
  if (scenario.window) {
    spec.on_window_close = [&outcome](const WindowBounds& bounds) { outcome.windows.push_back(bounds); };
  }
}

void unplug_files(const Scenario& scenario, PipelineSpec& spec, Dice& dice) {
  // In a pipeline file, a pushed table with a time would need a `wait`.
  spec.file.clear();
  for (std::size_t i = 0; i < scenario.sources; ++i) {
    const bool stays_a_file = scenario.event_time && scenario.inputs[i].producers == 1 && dice.chance(15);
    if (!stays_a_file) spec.sources[scenario.declared(i)].file.path.clear();
  }
  // A file would be joined to a pushed table before that was filled.
  if (reads_a_source(spec)) return;
  for (std::size_t i = 0; i < spec.tables.size(); ++i) {
    if (!scenario.inputs[scenario.sources + i].needs_file && dice.chance(60)) spec.tables[i].file.path.clear();
  }
}

void split_into_folders(const Scenario& scenario, const test::Scratch& scratch, PipelineSpec& spec) {
  for (std::size_t i = 0; i < scenario.sources; ++i) {
    const Input& source = scenario.inputs[i];
    std::filesystem::create_directory(spec.sources[scenario.declared(i)].file.path = scratch.path(source.name));
    for (std::size_t producer = 0; producer < source.producers; ++producer) {
      Input part = source;
      std::erase_if(part.rows, [&](const Row& row) { return row.producer != producer; });
      scratch.write(source.name + "/part-" + std::to_string(producer) + ".csv", csv_text(part));
    }
  }
}

void plug_in_topics(PipelineSpec& spec) {
  for (SourceSpec& source : spec.sources) {
    source.file = {};
    source.kafka = {.brokers = "unused", .topic = source.name, .group = "group", .until_end = true};
  }
}

Options any_options(const Scenario& scenario, Way way, PipelineSpec& spec, Dice& dice, std::string& settings) {
  Options options;
  options.mode = way == Way::files_inline || way == Way::pushed_inline ? Mode::inlined : Mode::sharded;
  options.push_budget = dice.pick({1, 3, 256});
  // Every turn goes to every shard, and each of those looks into a ring from every other.
  options.chunk_bytes = scenario.on_many_shards ? dice.pick({1000, 5000}) : dice.pick({1, 60, 300, 5000, 128 * 1024});
  options.ring_batches = dice.pick({1, 1, 2, 8});
  options.measure = dice.chance(30);
  spec.engine.shards = scenario.on_many_shards ? dice.pick({7, 16, 33, 64, 64}) : dice.pick({1, 2, 2, 3, 4});
  spec.engine.max_pending = dice.pick({1, 7, 65536});
  spec.engine.pin = false;
  settings += " shards=" + std::to_string(*spec.engine.shards) + " chunk_bytes=" + std::to_string(options.chunk_bytes) +
              " ring_batches=" + std::to_string(options.ring_batches) +
              " push_budget=" + std::to_string(options.push_budget) +
              " max_pending=" + std::to_string(spec.engine.max_pending);
  return options;
}

Stats run(const Scenario& scenario, Way way, const PipelineSpec& spec, const Options& options, Dice& dice,
          Outcome& outcome) {
  if (is_pushed(way)) return push_rows(scenario, spec, options, dice, outcome);
  if (way == Way::files_stepped) return step_workers(spec, options, dice);
  if (way == Way::files_resumed) return stop_and_resume(scenario, spec, options, dice);
  if (is_partitioned(way)) return share_partitions(scenario, spec, options, way == Way::partitions_shared, dice);
  Engine engine(Pipeline(spec), options);
  engine.finish();
  return engine.stats();
}

}  // namespace

std::optional<Scenario> shareable(Scenario scenario) {
  if (scenario.has_several_keys || (scenario.window && scenario.window->counts())) return std::nullopt;
  std::erase_if(scenario.outputs,
                [](const Output& output) { return !output.aggregates.empty() || output.distinct || output.top; });
  if (scenario.outputs.empty()) {
    Output& ids = scenario.outputs.emplace_back();
    for (std::size_t input = 0; input < scenario.inputs.size(); ++input)
      ids.columns.push_back(scenario.field(input, id));
  }
  const Column column = scenario.sources == 1 ? id : key1;
  for (std::size_t source = 0; source < scenario.sources; ++source) {
    scenario.inputs[source].producers = 3;
    for (Row& row : scenario.inputs[source].rows) {
      const Datum& key = row.cells[column];
      row.producer = std::hash<std::string>()(
                         !key.known || key.domain.kind == Kind::text ? key.text : std::to_string(key.as_real() + 0.0)) %
                     3;
    }
  }
  return scenario;
}

std::optional<Scenario> without_lag(Scenario scenario) {
  scenario.drops_late_rows = false;
  scenario.lag = 0;
  scenario.grace.reset();
  for (Input& input : scenario.inputs) input.lag.reset();
  return scenario;
}

std::optional<Scenario> in_folders(Scenario scenario) {
  scenario.in_folders = true;
  for (std::size_t source = 0; source < scenario.sources; ++source) {
    Input& input = scenario.inputs[source];
    // Files share their dedup keys, where producers do not, and a key far ahead is no duplicate there.
    const auto [first, last] = std::ranges::minmax_element(input.rows, {}, &Row::time);
    if (input.producers > 1 || input.rows.empty() || last->time - first->time > 3'600'000) input.key.clear();
    if (input.producers < 3) continue;
    // More than are open at a time.
    input.producers = 30;
    for (Row& row : input.rows) row.producer = row.arrival % input.producers;
  }
  return scenario;
}

std::optional<Scenario> on_many_shards(Scenario scenario) {
  scenario.on_many_shards = true;
  return scenario;
}

void drive(const Scenario& scenario, Way way, Dice& dice, Outcome& outcome) {
  const test::Scratch scratch;
  for (const Input& input : scenario.inputs) scratch.write(input.name + ".csv", csv_text(input));
  PipelineSpec spec = load_spec(scratch.write("pipeline.toml", pipeline_text(scenario)));
  outcome.way = way;
  listen(scenario, spec, dice, outcome);
  if (scenario.in_folders) split_into_folders(scenario, scratch, spec);
  if (is_partitioned(way)) plug_in_topics(spec);
  if (is_pushed(way)) unplug_files(scenario, spec, dice);
  Options options = any_options(scenario, way, spec, dice, outcome.settings);
  if (way == Way::files_resumed) options.checkpoint_folder = spec.file + ".checkpoints";

  outcome.stats = run(scenario, way, spec, options, dice, outcome);

  const Pipeline pipeline(spec);
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) {
    const OutputSpec& output = spec.outputs[i];
    const std::span<const Field> columns = pipeline.columns(output.name);
    outcome.outputs[i].columns.assign(columns.begin(), columns.end());
    if (!output.path.empty()) outcome.outputs[i].rows = rows_below_header(scratch.read(output.name + ".csv"));
  }
}

}  // namespace weir::reference
