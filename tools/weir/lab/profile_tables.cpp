#include <fmt/format.h>

#include <algorithm>

#include "json.hpp"
#include "lab/profile.hpp"
#include "wording.hpp"

namespace weir::lab {
namespace {

/// Names and numbers. An empty number is unknown.
using Cells = std::vector<std::pair<std::string, std::string>>;

void add_extent(Cells& cells, const std::string& name, const std::optional<Extent>& extent) {
  const Duration* time = extent ? std::get_if<Duration>(&*extent) : nullptr;
  const Count* count = extent ? std::get_if<Count>(&*extent) : nullptr;
  cells.emplace_back(name + "_ms", time != nullptr ? in_milliseconds(*time) : "");
  cells.emplace_back(name + "_rows", count != nullptr ? fmt::to_string(count->rows) : "");
}

void add_state(Cells& cells, std::string_view when, const Snapshot* snapshot) {
  const StateStats state = snapshot != nullptr ? snapshot->state : StateStats();
  const std::initializer_list<std::pair<const char*, std::uint64_t>> parts{{"rows", state.rows},
                                                                           {"state_bytes", state.bytes},
                                                                           {"slab_bytes", state.slab_bytes},
                                                                           {"join_table_bytes", state.join_table_bytes},
                                                                           {"aggregate_bytes", state.aggregate_bytes},
                                                                           {"dedup_bytes", state.dedup_bytes},
                                                                           {"table_bytes", state.table_bytes},
                                                                           {"slack_bytes", state.slack_bytes}};
  for (const auto& [name, amount] : parts) {
    cells.emplace_back(fmt::format("{}_{}", when, name), snapshot != nullptr ? fmt::to_string(amount) : "");
  }
}

std::string wait_ms(std::optional<Duration> wait) { return wait ? in_milliseconds(*wait) : ""; }

Cells cells_of(const Point& point) {
  const Setting& setting = point.setting;
  const Totals& totals = point.measured.totals;
  Cells cells{{"lag_ms", in_milliseconds(setting.lag)}};
  add_extent(cells, "length", setting.length);
  add_extent(cells, "slide", setting.slide);
  cells.emplace_back("ratio", setting.ratio ? fmt::format("{:g}", *setting.ratio) : "");
  cells.emplace_back("grace_ms", setting.grace ? in_milliseconds(*setting.grace) : "");
  const std::optional<StateEstimate>& predicted = point.predicted;
  cells.emplace_back("predicted_rows", predicted ? fmt::to_string(predicted->rows) : "");
  cells.emplace_back("predicted_state_bytes", predicted ? fmt::to_string(predicted->bytes) : "");
  cells.emplace_back("rows_if_copied", predicted ? fmt::to_string(predicted->rows_if_copied) : "");
  add_state(cells, "peak", point.has_run() ? &point.measured.peak : nullptr);
  add_state(cells, "steady", point.steady ? &*point.steady : nullptr);
  const Cells measured{{"peak_allocator_bytes", totals.allocator_bytes ? fmt::to_string(*totals.allocator_bytes) : ""},
                       {"peak_rss_bytes", fmt::to_string(totals.peak_rss_bytes)},
                       {"rows_read", fmt::to_string(totals.rows_read)},
                       {"late_rows", fmt::to_string(totals.late_rows)},
                       {"late_share", fmt::format("{:.6g}", point.late_share())},
                       {"result_rows", fmt::to_string(totals.result_rows)},
                       {"mean_wait_ms", wait_ms(setting.wait(0.5))},
                       {"longest_wait_ms", wait_ms(setting.wait(1))},
                       {"seconds", fmt::format("{:.6f}", totals.seconds)},
                       {"rows_per_second", fmt::format("{:.0f}", point.rows_per_second())}};
  for (const auto& [name, number] : measured) cells.emplace_back(name, point.has_run() ? number : "");
  return cells;
}

Cells cells_of(const Point& point, std::size_t source) {
  const SourceState* peak = point.has_run() ? &point.measured.peak.sources[source] : nullptr;
  const SourceState* steady = point.steady ? &point.steady->sources[source] : nullptr;
  Cells cells;
  for (const auto& [when, state] : {std::pair("peak", peak), std::pair("steady", steady)}) {
    cells.emplace_back(fmt::format("{}_rows", when), state != nullptr ? fmt::to_string(state->rows) : "");
    cells.emplace_back(fmt::format("{}_bytes", when), state != nullptr ? fmt::to_string(state->bytes) : "");
  }
  return cells;
}

std::string csv_cell(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

cli::Json json_members(const Cells& cells) {
  cli::Json json;
  for (const auto& [name, number] : cells) json[name] = cli::Json::parse(number.empty() ? "null" : number);
  return json;
}

cli::Json json_of(const Profile& profile, const Point& point) {
  cli::Json json = json_members(cells_of(point));
  json["error"] = point.has_run() ? std::nullopt : std::optional(point.measured.error);
  for (std::size_t i = 0; i < profile.sources.size(); ++i)
    json["sources"][profile.sources[i]] = json_members(cells_of(point, i));
  json["curve"] = cli::Json::array();
  for (const Snapshot& at : point.measured.curve)
    json["curve"].push_back({std::round(at.time * 1000), at.state.rows, at.state.bytes});
  return json;
}

std::string rough_count(std::uint64_t count) { return cli::rounded_count(static_cast<double>(count)); }

/// Headings and texts.
Cells summary_of(const Point& point, bool shows_grace) {
  const Setting& setting = point.setting;
  const Totals& totals = point.measured.totals;
  const auto measured = [&](std::string text) { return point.has_run() ? std::move(text) : "-"; };
  Cells cells{{"lag", format_duration(setting.lag)},
              {"length", describe(setting.length)},
              {"slide", describe(setting.slide)},
              {"peak rows", measured(rough_count(point.measured.peak.state.rows))},
              {"peak state", point.has_run() ? format_size(point.measured.peak.state.bytes) : "no room"},
              {"predicted", point.predicted ? format_size(point.predicted->bytes) : "-"},
              {"steady", point.steady ? format_size(point.steady->state.bytes) : "-"},
              {"resident", measured(format_size(totals.peak_rss_bytes))},
              {"late", measured(cli::percent(point.late_share()))},
              {"results", measured(rough_count(totals.result_rows))},
              {"wait", setting.wait(0.5) ? cli::rough_duration(cli::seconds_of(*setting.wait(0.5))) : "-"},
              {"rows/s", measured(cli::rounded_count(point.rows_per_second()))},
              {"if copied", point.predicted ? rough_count(point.predicted->rows_if_copied) : "-"}};
  if (shows_grace) cells.emplace(cells.begin() + 1, "grace", format_duration(*setting.grace));
  return cells;
}

void add_row(Table& table, const Cells& cells) {
  if (table.empty()) std::ranges::transform(cells, std::back_inserter(table.emplace_back()), &Cells::value_type::first);
  std::ranges::transform(cells, std::back_inserter(table.emplace_back()), &Cells::value_type::second);
}

}  // namespace

Table summary_of(const Profile& profile) {
  Table table;
  for (const Point& point : profile.points) add_row(table, summary_of(point, point.setting.grace.has_value()));
  return table;
}

std::string csv_of(const Profile& profile) {
  Table table;
  for (const Point& point : profile.points) {
    Cells cells = cells_of(point);
    for (std::size_t source = 0; source < profile.sources.size(); ++source) {
      for (const auto& [name, number] : cells_of(point, source)) {
        cells.emplace_back(csv_cell(fmt::format("sources.{}.{}", profile.sources[source], name)), number);
      }
    }
    add_row(table, cells);
  }
  std::string text;
  for (const auto& row : table) text += fmt::format("{}\n", fmt::join(row, ","));
  return text;
}

std::string json_of(const Profile& profile) {
  std::vector<cli::Json> points;
  for (const Point& point : profile.points) points.push_back(json_of(profile, point));
  return cli::document_of({{"version", 1}, {"shards", profile.shards}, {"notes", profile.notes}, {"points", points}});
}

}  // namespace weir::lab
