#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <weir/error.hpp>
#include <weir/files.hpp>

#include "commands/commands.hpp"
#include "commands/convert_files.hpp"
#include "commands/format_option.hpp"
#include "console.hpp"
#include "outcome.hpp"
#include "wording.hpp"

namespace weir::cli {
namespace {

const std::vector<std::string> unit_names{"s", "ms", "us", "ns"};

/// In the order of `RepeatedHour`.
const std::vector<std::string> readings{"earlier", "later", "in_order"};

TimeUnit unit_named(const std::string& name) {
  return static_cast<TimeUnit>(3 * (std::ranges::find(unit_names, name) - unit_names.begin()));
}

void set_character(std::optional<char>& key, std::string_view option, const std::string& text) {
  if (text.empty()) return;
  if (text.size() > 1 && text != "\\t") throw Error(ErrorKind::usage, fmt::format("{} takes one character.", option));
  key = text == "\\t" ? '\t' : text.front();
}

/// Such a name promises a format that the file would not have.
bool has_foreign_extension(std::string_view path) {
  constexpr std::array extensions{".parquet", ".avro", ".orc", ".arrow", ".xlsx", ".xls", ".zip"};
  return std::ranges::any_of(extensions, [path](const char* extension) { return path.ends_with(extension); });
}

class Convert final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "convert",
        .summary = "Convert between CSV, TSV, JSON Lines and .weir",
        .options =
            {{"IN", "", "The file to read, or - for standard input", &in_},
             {"OUT", "", "The file to write, or - for standard output", &out_},
             {"--from", "FORMAT", "Of IN, where its extension does not say", &from_, format_names()},
             {"--to", "FORMAT", "Of OUT, where its extension does not say", &to_, format_names()},
             {"--fields", "NAME:TYPE,...", "The columns to keep, and their types (default: all)", &fields_, {}, true},
             {"--pipeline", "FILE", "Read IN with the fields and keys of a source in this pipeline", &pipeline_path_},
             {"--source", "NAME", "That source or table (default: the one whose path is IN)", &source_name_},
             {"--times", "STYLE", "How to write timestamps as text", &times_, {"epoch", "iso"}},
             {"--spreadsheet", "", "Keep text from being run as a formula when OUT is opened", &is_for_spreadsheet_},
             {"--resolution", "UNIT", "Of the timestamps written", &resolution_, {"ms", "us", "ns"}},
             {"--rejects", "FILE", "Set bad rows aside here, and go on", &rejects_path_},
             {"--no-header", "", "IN has no header: --fields lists its columns in order", &has_no_header_},
             {"--null", "TEXT", "A further spelling of null; may be repeated", &nulls_},
             {"--epoch-unit", "UNIT", "Of the numbers that are read as timestamps", &epoch_unit_, unit_names},
             {"--separator", "CHAR", "Between the cells of IN", &separator_},
             {"--quote", "yes|no", "Whether quotes enclose the cells of IN", &quote_, {"yes", "no"}},
             {"--escape", "yes|no", "Whether backslashes escape, as in a MySQL dump", &escape_, {"yes", "no"}},
             {"--decimal-mark", "CHAR", "In the numbers of IN", &decimal_mark_},
             {"--thousands-mark", "CHAR", "In the numbers of IN", &thousands_mark_},
             {"--encoding", "NAME", "Of IN, such as windows-1252", &encoding_},
             {"--time-format", "PATTERN", "Of the times in IN, such as '%d/%m/%Y %H:%M'", &time_format_},
             {"--repeated-hour", "WHICH", "Of a local time that the clocks showed twice", &repeated_hour_, readings},
             {"--time-zone", "ZONE", "Of the times in IN that have no offset", &time_zone_}},
        .examples = {"weir convert orders.csv orders.weir",
                     "weir convert orders.csv orders.weir --pipeline pipeline.toml --source orders",
                     "weir convert orders.csv - --to jsonl --fields 'id:string,amount:decimal(2),at:timestamp'"}};
  }

  int run() override {
    const Pipeline pipeline(make_spec());
    const Outcome outcome = run_to_end(pipeline, {.mode = Mode::inlined, .hold_back_files = true});
    if (outcome.ending == Ending::done) tell_summary(pipeline, outcome.stats);
    return outcome.status();
  }

 private:
  /// A pipeline with no window, which writes each row at once. Inline, it keeps their order.
  [[nodiscard]] PipelineSpec make_spec() const {
    if (in_.empty() || out_.empty()) throw Error(ErrorKind::usage, "IN or OUT is empty. Name a file, or -.");
    if (to_.empty() && out_.ends_with(".json")) {
      throw Error(ErrorKind::usage,
                  out_ + ": weir writes JSON Lines, not one document. Name it .jsonl, or add --to jsonl.");
    }
    if (to_.empty() && has_foreign_extension(out_)) {
      throw Error(ErrorKind::usage,
                  out_ + ": weir writes CSV, TSV, JSON Lines and .weir. Name it so, or add --to FORMAT.");
    }
    PipelineSpec spec{.sources = {{.name = "IN"}}, .rejects = {.path = rejects_path_}};
    SourceSpec& source = spec.sources.front();
    if (!pipeline_path_.empty()) {
      const PipelineSpec model = load_spec(pipeline_path_);
      copy_reading_keys(model, source_name_, in_, source);
      spec.time.resolution = model.time.resolution;
      spec.file = pipeline_path_;
    } else if (!source_name_.empty()) {
      throw Error(ErrorKind::usage, "--source names a source of a pipeline file. Add --pipeline FILE.");
    }
    apply_reading_options(source.file);
    const TimeStyle times = times_.empty() ? TimeStyle::automatic : times_ == "iso" ? TimeStyle::iso : TimeStyle::epoch;
    spec.outputs = {{.name = "OUT",
                     .select = {"*"},
                     .path = out_,
                     .format = format_named(to_),
                     .times = times,
                     .spreadsheet = is_for_spreadsheet_}};
    if (is_for_spreadsheet_) spec.places["output.0.spreadsheet"] = "--spreadsheet";
    refuse_overwrites(spec);

    if (!fields_.empty()) source.fields = fields_;
    if (source.fields.empty()) take_own_fields(spec);
    if (!resolution_.empty()) spec.time.resolution = unit_named(resolution_);
    return spec;
  }

  void apply_reading_options(FileSpec& file) const {
    file.path = in_;
    if (!from_.empty()) file.format = format_named(from_);
    if (has_no_header_) file.header = false;
    if (!nulls_.empty()) file.null = nulls_;
    if (!epoch_unit_.empty()) file.epoch_unit = unit_named(epoch_unit_);
    set_character(file.separator, "--separator", separator_);
    set_character(file.decimal_mark, "--decimal-mark", decimal_mark_);
    set_character(file.thousands_mark, "--thousands-mark", thousands_mark_);
    if (!encoding_.empty()) file.encoding = encoding_;
    if (!time_format_.empty()) file.time_format = time_format_;
    if (!time_zone_.empty()) file.time_zone = time_zone_;
    if (!quote_.empty()) file.quote = quote_ == "yes";
    if (!escape_.empty()) file.escape = escape_ == "yes";
    if (!repeated_hour_.empty()) {
      file.repeated_hour = static_cast<RepeatedHour>(std::ranges::find(readings, repeated_hour_) - readings.begin());
    }
  }

  static void take_own_fields(PipelineSpec& spec) {
    SourceSpec& source = spec.sources.front();
    const std::string place = source.file.path == "-" ? "standard input" : source.file.path;
    make_readable_twice(source.file);
    for (const Field& field : read_fields(source.file)) {
      source.fields.push_back(fmt::format("{}:{}", field.name, to_string(field.type)));
      if (field.type.type != Type::timestamp) continue;
      spec.time.resolution = std::max(spec.time.resolution, static_cast<TimeUnit>(field.type.scale));
    }
    if (source.fields.empty())
      throw Error(ErrorKind::data, place + ": it has no header or row to take the columns from. Give --fields.");
  }

  void tell_summary(const Pipeline& pipeline, const Stats& stats) const {
    constexpr std::size_t most_listed = 12;
    const std::vector<std::string>& fields = pipeline.spec().sources.front().fields;
    tell(fmt::format("{} to {}, with {}: {}{}\n", counted(stats.outputs.front().rows, "row"),
                     out_ == "-" ? "standard output" : out_, counted(fields.size(), "column"),
                     fmt::join(std::span(fields).first(std::min(fields.size(), most_listed)), ", "),
                     fields.size() > most_listed ? ", ..." : ""));
    if (const std::uint64_t rejected = stats.sources.front().rejected; rejected > 0) {
      log(LogLevel::warning, fmt::format("{} went to {}.", counted(rejected, "rejected row"), rejects_path_));
    }
  }

  std::string in_, out_, from_, to_;
  std::vector<std::string> fields_, nulls_;
  std::string pipeline_path_, source_name_, times_, resolution_, rejects_path_;
  bool has_no_header_ = false;
  bool is_for_spreadsheet_ = false;
  std::string epoch_unit_, separator_, decimal_mark_, thousands_mark_, encoding_, time_format_, time_zone_;
  std::string quote_, escape_, repeated_hour_;
};

}  // namespace

std::unique_ptr<Command> make_convert() { return std::make_unique<Convert>(); }

}  // namespace weir::cli
