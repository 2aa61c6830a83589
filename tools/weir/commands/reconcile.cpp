#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <tuple>
#include <weir/database.hpp>

#include "commands/commands.hpp"
#include "commands/format_option.hpp"
#include "commands/pipeline_argument.hpp"
#include "console.hpp"
#include "endpoints.hpp"
#include "lab/common.hpp"
#include "reconcile/against.hpp"
#include "reconcile/comparison.hpp"
#include "reconcile/corrections.hpp"
#include "reconcile/offline.hpp"
#include "reconcile/reading.hpp"
#include "wording.hpp"

namespace weir::cli {
namespace {

using namespace reconcile;

constexpr int status_differs = 3;

double tolerance_of(std::string_view option, const std::string& text, bool is_share) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const std::string_view rest = end;
  const bool is_percent = is_share && rest == "%";
  if (end == text.c_str() || (!rest.empty() && !is_percent) || !std::isfinite(number) || number < 0) {
    lab::refuse(fmt::format("{}: \"{}\" is not a number of zero or more. Write it as in {}.", option, text,
                            is_share ? "0.01 or 1%" : "0.5"));
  }
  return is_percent ? number / 100 : number;
}

void tell_sources(const PipelineSpec& spec, std::span<const SourceStats> sources) {
  for (const SourceStats& source : sources) {
    tell(fmt::format("source {}: {} read, {} used, {} duplicate, {} rejected\n", source.name, source.read,
                     source.accepted, source.duplicate, source.rejected));
  }
  for (const TableSpec& table : spec.tables) {
    if (!table.time.empty() || (!table.lookup && !table.kafka && table.live != true)) continue;
    log(LogLevel::info, fmt::format("Table \"{}\" was joined as it is now. Where it has changed since the run, that "
                                    "shows as a difference.",
                                    table.name));
  }
}

/// After the input, which tells what is covered.
void read_table(DatabaseTable& table, std::span<const SourceStats> sources, Comparison& comparison,
                Coverage* coverage) {
  std::uint64_t rows = 0;
  for (const SourceStats& source : sources) rows += source.accepted;
  if (coverage != nullptr) coverage->end_input(rows);
  table.read([&](const RowView& row) {
    if (coverage != nullptr) coverage->add_written(row.values());
    comparison.add_written(row.values(), 1);
  });
}

class Reconcile final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "reconcile",
        .summary = "Compare a run's output with the answer over all rows, late ones too",
        .options =
            {pipeline_.path_option(),
             {"--output", "NAME", "The output to check; needed if there are several", &output_name_},
             {"--against", "FILE|URL", "What the run wrote (default: the output's own file or database)", &against_},
             {"--tolerance", "SHARE", "The relative error that an aggregate may have, as 0.01 or 1%", &relative_},
             {"--absolute-tolerance", "NUMBER", "The absolute error that it may have instead", &absolute_},
             {"--apply", "", "Also put the corrections into the database", &applies_},
             {"--whole-input", "", "The input is all that the database was made from", &is_whole_input_},
             {"--from", "FORMAT", "Of the --against file, where its extension does not say", &from_, format_names()},
             {"--to", "FORMAT", "Of the corrections (default: CSV)", &to_, format_names()},
             {"--memory", "SIZE", "For sorting; the rest goes to temporary files", &memory_},
             {"--temp-dir", "FOLDER", "For those files (default: TMPDIR, or /tmp)", &folder_},
             pipeline_.set_option()},
        .examples = {"weir reconcile pipeline.toml --output dashboard --against dashboard.csv > corrections.csv",
                     "weir reconcile job.sql --output select --against results.csv",
                     "weir reconcile pipeline.toml --output dashboard --tolerance 1% --apply"}};
  }

  int run() override {
    const Tolerance tolerance{tolerance_of("--tolerance", relative_, true),
                              tolerance_of("--absolute-tolerance", absolute_, false)};
    PipelineSpec spec = pipeline_.load();
    const std::size_t output = chosen_output(Pipeline(spec));
    refuse_processing_time(spec);
    const std::optional<FileSpec> file = find_written(spec, output, against_, format_named(from_));
    if (file && applies_) {
      lab::refuse(
          "--apply corrects a database output, and this is a file. Leave it out, and keep the corrections "
          "from standard output.");
    }
    const Pipeline pipeline(std::move(spec));
    const OutputSpec& own = pipeline.spec().outputs[output];
    const TimeUnit resolution = pipeline.spec().time.resolution;
    const Columns columns(pipeline, output, !file);
    const Workspace workspace = make_workspace();

    std::optional<DatabaseTable> table;
    std::optional<Coverage> coverage;
    if (!file) {
      table.emplace(pipeline, own.name, reading_options());
      if (!is_whole_input_) coverage.emplace(pipeline, output, columns);
    }
    Coverage* const covers = coverage ? &*coverage : nullptr;
    Comparison comparison(columns, tolerance, workspace, covers);
    const auto add_written = [&](std::span<const Value> row, int sign) { comparison.add_written(row, sign); };
    if (file) read_written(*file, pipeline, output, columns, workspace, add_written);
    std::vector<Value> picked;
    std::vector<std::string> partitions;
    const auto add_offline = [&](std::span<const Value> row, Rank rank, int sign) {
      columns.pick(row, picked, partitions);
      comparison.add_offline(picked, rank, sign);
    };
    const std::vector<SourceStats> sources = compute_offline(pipeline, output, workspace, add_offline, covers);
    if (table) read_table(*table, sources, comparison, covers);

    Corrections corrections(columns.fields, resolution, {.format = format_named(to_), .times = own.times},
                            applies_ ? &*table : nullptr);
    const Report report = comparison.finish([&](std::span<const Value> row, int sign) { corrections.add(row, sign); });
    corrections.finish();
    tell(report.text());
    tell_sources(pipeline.spec(), sources);
    tell_ending(own, report.corrections());
    return report.corrections() == 0 ? status_done : status_differs;
  }

 private:
  [[nodiscard]] std::size_t chosen_output(const Pipeline& pipeline) const {
    std::vector<std::string> names;
    for (const OutputSpec& output : pipeline.spec().outputs) names.push_back(output.name);
    if (output_name_.empty() && names.size() > 1) {
      lab::refuse(fmt::format("The pipeline has several outputs. Give --output one of: {}.", fmt::join(names, ", ")));
    }
    const std::string& name = output_name_.empty() ? names.front() : output_name_;
    const bool has_own_op =
        std::ranges::count(pipeline.columns(name), "op", &Field::name) > 0 && !pipeline.output(name).has_changes;
    if (has_own_op && pipeline.spec().sql.empty()) {
      lab::refuse(
          fmt::format("Output \"{}\" has a column \"op\", which is the name of a correction's first column. "
                      "Rename it with `as`.",
                      name));
    }
    return std::ranges::find(names, name) - names.begin();
  }

  /// For each of the two sorts: of the input, and of the results.
  [[nodiscard]] Workspace make_workspace() const {
    constexpr std::size_t least_bytes = std::size_t{64} * 1024;
    const std::size_t bytes = lab::size_option("--memory", memory_);
    if (bytes < least_bytes) lab::refuse(fmt::format("--memory: {} is too little. Give 64KiB or more.", memory_));
    Workspace workspace{bytes / 2, folder_.empty() ? temporary_folder() : folder_};
    // A wrong folder shows now, and not when memory runs out.
    if (!folder_.empty()) std::ignore = workspace.new_file();
    return workspace;
  }

  void tell_ending(const OutputSpec& output, std::uint64_t corrections) const {
    if (corrections == 0) return tell(fmt::format("Output \"{}\" needs no corrections.\n", output.name));
    const std::string count = counted(corrections, "correction");
    tell(applies_ ? fmt::format("Applied {} to {}.\n", count, destination_of(output))
                  : fmt::format("Output \"{}\" needs {}.\n", output.name, count));
  }

  PipelineArgument pipeline_;
  std::string output_name_, against_, from_, to_, folder_;
  std::string relative_ = "0";
  std::string absolute_ = "0";
  std::string memory_ = "64MiB";
  bool applies_ = false;
  bool is_whole_input_ = false;
};

}  // namespace

std::unique_ptr<Command> make_reconcile() { return std::make_unique<Reconcile>(); }

}  // namespace weir::cli
