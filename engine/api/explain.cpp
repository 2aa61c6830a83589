#include <fmt/core.h>

#include <array>
#include <weir/pipeline.hpp>

#include "plan/logical/outside.hpp"
#include "plan/place.hpp"
#include "plan/plan.hpp"
#include "plan/url.hpp"
#include "types/numbers.hpp"

namespace weir {
namespace {

constexpr std::size_t index_bytes = 32;

std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text.empty() ? "nothing" : text;
}

std::string typed(std::span<const Field> fields) {
  std::vector<std::string> words;
  for (const Field& field : fields) words.push_back(field.name + ":" + to_string(field.type));
  return joined(words);
}

std::string line(std::string_view label, std::string_view text) { return fmt::format("  {:<13}{}\n", label, text); }

std::string describe(const Extent& extent) {
  const Count* count = std::get_if<Count>(&extent);
  if (count == nullptr) return format_duration(std::get<Duration>(extent));
  return fmt::format("{} row{}", count->rows, count->rows == 1 ? "" : "s");
}

std::string describe(const WindowSpec& window) {
  std::string text = describe(window.length);
  text += window.slide && *window.slide != window.length ? ", sliding by " + describe(*window.slide) : ", tumbling";
  if (window.closed == Closed::right) text += ", closed on the right";
  if (window.offset != Duration::zero()) text += ", offset " + format_duration(window.offset);
  return text;
}

/// A cell is a size byte, then its text or the 1 to 8 bytes that its number needs.
std::string row_bytes(std::span<const Field> cells, std::size_t least, std::size_t most) {
  bool has_text = false;
  for (const Field& cell : cells) {
    const Type type = cell.type.type;
    has_text |= type == Type::string;
    least += type == Type::string ? 1 : 2;
    most += type == Type::string ? 1 : type == Type::boolean ? 2 : 9;
  }
  const std::string range = least == most ? std::to_string(least) : fmt::format("{} to {}", least, most);
  return has_text ? range + ", plus its text" : range;
}

std::string explain_pipeline(const Plan& plan, const std::vector<InputLayout>& inputs) {
  const PipelineSpec& spec = plan.spec;
  std::string time = plan.event_time ? "event time" : "processing time";
  time +=
      ", in ticks of " + format_duration(Duration(powers_of_ten[9 - static_cast<std::size_t>(spec.time.resolution)]));
  if (spec.time.grace) time += ", grace " + format_duration(*spec.time.grace);
  std::string key;
  for (const StreamPlan& stream : plan.streams) {
    const InputLayout& layout = inputs[stream.source];
    if (!layout.key.empty()) key += fmt::format("{}{}({})", key.empty() ? "" : " = ", layout.name, joined(layout.key));
  }
  return "pipeline\n" + line("time", time) + line("window", spec.window ? describe(*spec.window) : "none") +
         line("shard key", key.empty() ? "none: any shard takes any row" : key);
}

/// The values of options are left out: any of them may be a secret.
std::string explain_topic(std::string_view label, const KafkaSpec& kafka, Format format) {
  const char* format_name = format == Format::csv ? "CSV" : format == Format::tsv ? "TSV" : "JSON";
  std::string text = line(label, fmt::format("Kafka topic {} at {}, in {}{}", kafka.topic, kafka.brokers, format_name,
                                             kafka.until_end ? ", until its end" : ""));
  if (!kafka.group.empty()) text += line("group", kafka.group);
  std::vector<std::string> names;
  for (const auto& option : kafka.options) names.push_back(option.first);
  return names.empty() ? text : text + line("options", joined(names));
}

std::string explain_origin(const FileSpec& file, const std::optional<KafkaSpec>& kafka) {
  if (kafka) return explain_topic("from", *kafka, file.format);
  return line("from", file.path.empty() ? "the program" : file.path == "-" ? "standard input" : file.path);
}

std::string explain_lookup(const LookupSpec& lookup, const CacheSpec& cache) {
  std::string kept = fmt::format("{} keys", cache.size);
  kept += fmt::format(", expiring after {}, misses after {}", format_duration(*cache.expire),
                      format_duration(*cache.expire_misses));
  if (cache.refresh) kept += ", refreshed after " + format_duration(*cache.refresh);
  if (cache.prewarm) kept += ", prewarmed";
  const std::string rows = lookup.table.empty() ? "hashes " + lookup.key : "table " + lookup.table;
  return line("from", fmt::format("lookups of {} at {}", rows, without_secrets(lookup.url))) + line("cache", kept);
}

std::string explain_dedup(const DedupSpec& dedup) {
  std::string store = dedup.url.empty() ? "" : ", shared at " + without_secrets(dedup.url);
  if (!dedup.scope.empty()) store += " in the scope " + dedup.scope;
  return line("dedup", fmt::format("{} for {}{}", joined(dedup.key), format_duration(dedup.ttl), store));
}

std::string explain_input(const Plan& plan, const InputLayout& layout, const std::string& origin) {
  std::string text = fmt::format("{} {}\n{}", layout.is_table ? "table" : "source", layout.name, origin);
  text += line("fields read", joined(layout.used));
  if (layout.is_table) {
    return text + line("key", joined(layout.key)) + line("fields kept", typed(layout.kept)) +
           line("bytes a row", fmt::format("{}, and about {} in the index", row_bytes(layout.kept, 0, 0), index_bytes));
  }
  if (!plan.stores_rows()) return text + line("fields kept", "none") + line("bytes a row", "0: no row is stored");
  // Before its cells, a row has a size byte, 2 to 4 bytes of time, and in a join a flag byte.
  const bool is_joined = plan.streams.size() > 1;
  std::string bytes = row_bytes(layout.kept, is_joined ? 4 : 3, is_joined ? 6 : 5);
  if (is_joined) bytes += fmt::format(", and about {} more while it is indexed", index_bytes);
  return text + line("fields kept", typed(layout.kept)) + line("bytes a row", bytes);
}

std::string explain_join(const JoinSpec& join) {
  constexpr std::array<std::string_view, 4> kinds{"inner", "left", "right", "full"};
  std::string text =
      fmt::format("{} join {}\n", kinds[static_cast<std::size_t>(join.kind)], join.with) + line("on", join.on);
  if (join.within) {
    text += line("within", format_duration(join.within->lower) + " to " + format_duration(join.within->upper));
  }
  return join.wait ? text + line("wait", format_duration(*join.wait)) : text;
}

std::string explain_destination(const OutputSpec& spec) {
  if (spec.on_row || spec.on_window) return line("to", "a callback");
  if (spec.kafka) return explain_topic("to", *spec.kafka, spec.format);
  if (!spec.database) return line("to", spec.path == "-" ? "standard output" : spec.path);
  return line("to", fmt::format("table {} at {}", spec.database->table, without_secrets(spec.database->url))) +
         line("upserted on", joined(spec.database->key) + (spec.database->latest ? ", keeping the latest" : ""));
}

std::string explain_output(const OutputSpec& spec, const OutputPlan& output) {
  std::string text = fmt::format("output {}\n", output.name);
  text += explain_destination(spec);
  text += line("columns", typed(output.columns));
  if (!spec.where.empty()) text += line("where", spec.where + (output.where ? "" : " (tested as rows are read)"));
  return text + line("written", output.shape == Shape::at_once ? "as rows are found" : "as each window closes");
}

}  // namespace

std::string Pipeline::explain() const {
  const Plan& plan = *plan_;
  const PipelineSpec& spec = plan.spec;
  const std::vector<InputLayout> layouts = inputs();
  std::string text = explain_pipeline(plan, layouts);
  for (std::size_t i = 0; i < spec.sources.size(); ++i) {
    const SourceSpec& source = spec.sources[i];
    text += explain_input(plan, layouts[i], explain_origin(source.file, source.kafka));
    if (plan.event_time && plan.judges_lateness) {
      text += line("lag", drops_late_rows(spec, source)
                              ? format_duration(lag_of(spec, source))
                              : "none: files may be in any order, and other input has to be in time order");
    }
    if (source.dedup) text += explain_dedup(*source.dedup);
  }
  for (std::size_t i = 0; i < spec.tables.size(); ++i) {
    const TableSpec& table = spec.tables[i];
    text += explain_input(
        plan, layouts[spec.sources.size() + i],
        table.lookup ? explain_lookup(*table.lookup, cache_in_effect(table)) : explain_origin(table.file, table.kafka));
  }
  for (const JoinSpec& join : spec.joins) text += explain_join(join);
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) text += explain_output(spec.outputs[i], plan.outputs[i]);
  if (spec.late.kafka) text += "late rows\n" + explain_topic("to", *spec.late.kafka, spec.late.format);
  return text;
}

}  // namespace weir
