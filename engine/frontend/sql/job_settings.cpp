#include "frontend/sql/job_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <weir/error.hpp>

#include "plan/place.hpp"
#include "types/text.hpp"
#include "types/time_unit.hpp"
#include "types/time_zone.hpp"

namespace weir {
namespace {

/// The starts of settings that say how fast or where Flink runs a job, and not what it answers.
constexpr std::array tuning_settings = std::to_array<std::string_view>({
    "cluster.",
    "env.",
    "execution.attached",
    "execution.buffer-timeout",
    "execution.checkpointing.",
    "execution.target",
    "heartbeat.",
    "high-availability",
    "jobmanager.",
    "kubernetes.",
    "metrics.",
    "pipeline.",
    "python.",
    "rest.",
    "restart-strategy",
    "sql-client.",
    "state.",
    "table.display.",
    "table.dml-sync",
    "table.dynamic-table-options.",
    "table.exec.async-",
    "table.exec.deduplicate.",
    "table.exec.disabled-operators",
    "table.exec.interval-join.",
    "table.exec.local-hash-agg.",
    "table.exec.mini-batch.",
    "table.exec.operator-fusion-",
    "table.exec.rank.",
    "table.exec.resource.",
    "table.exec.sink.keyed-shuffle",
    "table.exec.sink.upsert-materialize",
    "table.exec.spill-compression.",
    "table.exec.uid.",
    "table.exec.window-agg.",
    "table.generated-code.",
    "table.optimizer.",
    "table.plan.",
    "taskmanager.",
    "web.",
    "yarn.",
});

/// A setting of which weir has only Flink's default.
struct FixedSetting {
  std::string_view key;
  std::string_view value;
  std::string_view reason;
};

constexpr std::array<FixedSetting, 7> fixed_settings{{
    {"execution.runtime-mode", "streaming", "weir streams, and the net rows of a result are the batch answer"},
    {"table.exec.emit.early-fire.enabled", "false", "a window is written when it closes. CUMULATE gives early results"},
    {"table.exec.emit.late-fire.enabled", "false", "a window is written once. 'weir.late.path' keeps late rows"},
    {"table.exec.legacy-cast-behaviour", "disabled", "a CAST that fails is an error. TRY_CAST gives null"},
    {"table.exec.sink.not-null-enforcer", "error", "no row is dropped for a null. Filter such rows in WHERE"},
    {"table.exec.sink.type-length-enforcer", "ignore", "text is written whole. CAST cuts it to a length"},
    {"table.sql-dialect", "default", "weir has Flink's own dialect only"},
}};

/// Finds the most digits after the second in the types that a job spells out.
class FinestTime {
 public:
  int digits = 0;

  void add(const ColumnDefinition& column) {
    add(column.type);
    add(column.members);
    add(column.computed);
  }
  void add(const QuerySyntax& query) {
    for (const ViewSyntax& view : query.with) add(*view.query);
    for (const ColumnSyntax& column : query.select.columns) add(column.expression);
    add(query.select.from);
    add(query.select.where);
    add(query.select.group_by);
    add(query.select.having);
    add(query.operands);
  }
  template <typename Part>
  void add(const std::vector<Part>& parts) {
    for (const Part& part : parts) add(part);
  }

 private:
  template <typename Part>
  void add(const std::optional<Part>& part) {
    if (part) add(*part);
  }
  void add(SqlType type) { digits = std::max(digits, type.is_time() ? type.precision : 0); }
  void add(const Syntax& syntax) {
    add(syntax.type);
    add(syntax.arguments);
    if (syntax.query) add(*syntax.query);
  }
  void add(const FromSyntax& from) {
    if (from.query) add(*from.query);
    add(from.inputs);
    add(from.on);
  }
};

TimeUnit declared_resolution(std::span<const Statement> statements) {
  FinestTime finest;
  for (const Statement& statement : statements) {
    if (const auto* table = std::get_if<TableSyntax>(&statement)) finest.add(table->columns);
    if (const auto* view = std::get_if<ViewSyntax>(&statement)) finest.add(*view->query);
    if (const auto* insert = std::get_if<InsertSyntax>(&statement)) finest.add(insert->query);
  }
  return finest.digits > 6 ? TimeUnit::ns : finest.digits > 3 ? TimeUnit::us : TimeUnit::ms;
}

TimeUnit stated_resolution(const JobText& job, const Option& setting) {
  for (const TimeUnit unit : {TimeUnit::ms, TimeUnit::us, TimeUnit::ns}) {
    if (setting.value.text == unit_name(unit)) return unit;
  }
  job.refuse(setting.value.written, "the resolution is 'ms', 'us' or 'ns'.");
}

std::string stated_zone(const JobText& job, const Option& setting) {
  std::string_view name = setting.value.text;
  if (name.starts_with("GMT+") || name.starts_with("GMT-")) name.remove_prefix(3);
  if (name == "default" || name == "GMT" || parse_utc_offset(name) == 0) return "";
  try {
    const TimeZone known{std::string(name)};
  } catch (const Error&) {
    job.refuse(setting.value.written,
               fmt::format("unknown zone {}. Write one such as 'Europe/Berlin' or 'GMT+08:00'.", in_quotes(name)));
  }
  return std::string(name);
}

void check_other_setting(const JobText& job, const Option& setting) {
  const std::string& key = setting.key.text;
  if (const auto* fixed = std::ranges::find(fixed_settings, key, &FixedSetting::key); fixed != fixed_settings.end()) {
    if (equal_in_any_case(setting.value.text, fixed->value)) return;
    job.refuse(setting.value.written, fmt::format("'{}' can only be '{}': {}.", key, fixed->value, fixed->reason));
  }
  if (std::ranges::any_of(tuning_settings, [&](std::string_view start) { return key.starts_with(start); })) return;
  const std::vector<std::string> known{"table.local-time-zone",
                                       "table.exec.state.ttl",
                                       "table.exec.source.idle-timeout",
                                       "table.exec.source.cdc-events-duplicate",
                                       "parallelism.default",
                                       "execution.checkpointing.interval"};
  job.refuse(setting.key.written, fmt::format("unknown setting {}. {} The keys of a pipeline file begin with 'weir.'.",
                                              in_quotes(key), suggest(key, known)));
}

void add_job_setting(const JobText& job, const Option& setting, JobSettings& to) {
  const std::string& key = setting.key.text;
  const auto set_period = [&](const char* name) {
    std::erase_if(to.keys.entries, [&](const SpecKeys::Entry& entry) { return entry.key == name; });
    const Duration period = option_duration(job, setting);
    if (period != Duration()) to.keys.set_duration(name, period, setting.value.written);
  };
  if (key == "weir.time.resolution") {
    to.resolution = stated_resolution(job, setting);
  } else if (key.starts_with("weir.")) {
    to.own.push_back(setting);
  } else if (key == "table.local-time-zone") {
    to.zone = stated_zone(job, setting);
  } else if (key == "table.exec.state.ttl") {
    to.state_ttl = option_duration(job, setting);
    if (to.state_ttl == Duration()) to.state_ttl.reset();
  } else if (key == "table.exec.source.cdc-events-duplicate") {
    to.has_repeated_events = option_flag(job, setting);
  } else if (key == "table.exec.source.idle-timeout") {
    set_period("time.idle");
  } else if (key == "execution.checkpointing.interval") {
    set_period("checkpoint.every");
  } else if (key == "parallelism.default") {
    to.keys.set("engine.shards", option_integer(job, setting), setting.value.written);
  } else {
    check_other_setting(job, setting);
  }
}

}  // namespace

JobSettings::JobSettings(const JobText& job, std::span<const Statement> statements)
    : resolution(declared_resolution(statements)) {
  bool follows_query = false;
  for (const Statement& statement : statements) {
    follows_query = follows_query || std::holds_alternative<InsertSyntax>(statement);
    const Option* setting = std::get_if<Option>(&statement);
    if (setting == nullptr) continue;
    const auto before = std::tuple(zone, state_ttl, has_repeated_events);
    add_job_setting(job, *setting, *this);
    if (!follows_query || before == std::tuple(zone, state_ttl, has_repeated_events)) continue;
    job.refuse(setting->key.written,
               "a setting holds for the whole job, and this one would change the query before it. Move it to the "
               "top, or run the queries as two jobs.");
  }
}

}  // namespace weir
