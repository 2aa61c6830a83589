#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lab/chart.hpp"
#include "lab/profile.hpp"
#include "wording.hpp"

namespace weir::lab {
namespace {

constexpr std::string_view style = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 1320px; margin: 0 auto; padding: 16px 24px }
h1 { font-size: 24px; margin-bottom: 4px; overflow-wrap: anywhere }
h2 { font-size: 18px; margin: 28px 0 6px }
p, figcaption { color: #555 }
.note { background: #fff6e0; border-left: 4px solid #e69f00; padding: 8px 12px; color: #222 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 520px), 1fr)); gap: 20px }
figure { margin: 0; border: 1px solid #e4e4e4; border-radius: 6px; overflow: hidden }
figcaption { font-size: 13px; padding: 0 16px 12px }
svg { display: block; width: 100%; height: auto }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { text-align: right; padding: 4px 10px; border-bottom: 1px solid #e4e4e4 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
)";

/// What a chart's x axis varies, which its lines' names leave out.
enum class Along : std::uint8_t { lag, ratio, neither };

/// Names a point by the options that differ within the profile.
std::string name_of(const Profile& profile, const Setting& setting, Along along) {
  const auto varies = [&](auto member) {
    return std::ranges::any_of(profile.points, [&](const Point& at) { return at.setting.*member != setting.*member; });
  };
  std::vector<std::string> parts;
  if (along != Along::lag) parts.push_back("lag " + format_duration(setting.lag));
  if (varies(&Setting::grace)) parts.push_back("grace " + format_duration(*setting.grace));
  if (varies(&Setting::length)) parts.push_back("length " + describe(setting.length));
  if (along != Along::ratio && setting.ratio && varies(&Setting::ratio)) {
    parts.push_back(fmt::format("ratio {:g}", *setting.ratio));
  }
  return parts.empty() ? "measured" : fmt::format("{}", fmt::join(parts, ", "));
}

Line& line_named(Chart& chart, const std::string& name) {
  const auto found = std::ranges::find(chart.lines, name, &Line::name);
  return found != chart.lines.end() ? *found : chart.lines.emplace_back(Line{name});
}

Mark size_mark(const Point& point, double x, std::size_t bytes, std::string_view kind) {
  return {x, static_cast<double>(bytes), fmt::format("{}: {} {}", describe(point.setting), format_size(bytes), kind)};
}

Chart state_against(const Profile& profile, Along along) {
  const bool by_lag = along == Along::lag;
  Chart chart{.title = by_lag ? "State against lag" : "State against window ratio",
              .x = by_lag ? Axis{"lag", Quantity::seconds} : Axis{"length / slide", Quantity::ratio},
              .y = {"peak state"},
              .dashed_name = "predicted"};
  for (const Point& point : profile.points) {
    if (!by_lag && !point.setting.ratio) continue;
    const double x = by_lag ? cli::seconds_of(point.setting.lag) : *point.setting.ratio;
    Line& line = line_named(chart, name_of(profile, point.setting, along));
    if (point.has_run()) line.marks.push_back(size_mark(point, x, point.measured.peak.state.bytes, "measured"));
    if (point.predicted) line.dashed.push_back(size_mark(point, x, point.predicted->bytes, "predicted"));
  }
  return chart;
}

Chart late_against_state(const Profile& profile) {
  Chart chart{.title = "Late rows against memory", .x = {"peak state"}, .y = {"late rows", Quantity::share}};
  for (const Point& point : profile.points) {
    if (!point.has_run()) continue;
    const std::size_t bytes = point.measured.peak.state.bytes;
    const std::string tip =
        fmt::format("{}: {} late, {}", describe(point.setting), cli::percent(point.late_share()), format_size(bytes));
    line_named(chart, name_of(profile, point.setting, Along::lag))
        .marks.push_back({static_cast<double>(bytes), point.late_share(), tip, format_duration(point.setting.lag)});
  }
  return chart;
}

Chart state_over_time(const Profile& profile) {
  constexpr std::size_t most_lines = 8;
  Chart chart{.title = "State over event time",
              .x = {"time since the first rows", Quantity::seconds},
              .y = {"state"},
              .has_dots = false};
  std::optional<Duration> last_lag;
  for (const Point& point : profile.points) {
    const bool is_first_of_lag = std::exchange(last_lag, point.setting.lag) != point.setting.lag;
    if (!point.has_run() || (profile.points.size() > most_lines && !is_first_of_lag)) continue;
    Line& line = chart.lines.emplace_back(Line{name_of(profile, point.setting, Along::neither)});
    for (const Snapshot& at : point.measured.curve) {
      line.marks.push_back({at.time - point.measured.curve.front().time, static_cast<double>(at.state.bytes)});
    }
  }
  return chart;
}

std::string figure(const Chart& chart, std::string_view caption) {
  if (chart.lines.empty()) return "";
  return fmt::format("<figure>\n{}<figcaption>{}</figcaption>\n</figure>\n", svg_of(chart), caption);
}

std::string html_table(const Table& table) {
  std::string html = "<div class=\"wide\"><table>\n";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == table.data() ? "th" : "td", escaped(cell));
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

Table parts_of(const Profile& profile) {
  Table table{{"point", "slabs", "join tables", "aggregates", "dedup", "tables", "slack", "jemalloc"}};
  for (const std::string& source : profile.sources) table.front().push_back("of " + source);
  for (const Point& point : profile.points) {
    if (!point.has_run()) continue;
    const StateStats& state = point.measured.peak.state;
    auto& row = table.emplace_back(1, name_of(profile, point.setting, Along::neither));
    for (const std::size_t bytes : {state.slab_bytes, state.join_table_bytes, state.aggregate_bytes, state.dedup_bytes,
                                    state.table_bytes, state.slack_bytes}) {
      row.push_back(format_size(bytes));
    }
    const auto allocated = point.measured.totals.allocator_bytes;
    row.push_back(allocated ? format_size(*allocated) : "-");
    for (const SourceState& source : point.measured.peak.sources) row.push_back(format_size(source.bytes));
  }
  return table;
}

}  // namespace

std::string html_of(const Profile& profile) {
  std::string notes;
  for (const std::string& note : profile.notes) notes += fmt::format("<p class=\"note\">{}</p>\n", escaped(note));
  const std::string charts =
      figure(state_against(profile, Along::lag), profile.points.front().predicted
                                                     ? "Dots are measured peaks. Rings come from the formula alone."
                                                     : "Dots are measured peaks.") +
      figure(late_against_state(profile), "Each dot is one lag. Choose the leftmost whose late share you can accept.") +
      figure(state_against(profile, Along::ratio), "A row is stored once, however many windows hold it.") +
      figure(state_over_time(profile),
             "State grows for the lag plus the length. A line that never levels needs more input.");
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>weir profile: {0}</title>
<style>{1}</style>
</head>
<body>
<h1>weir profile: {0}</h1>
<p>{2} on the same rows, each with {3}.</p>
{4}<div class="charts">
{5}</div>
<h2>Every point</h2>
<p><b>wait</b> is the event time from a row to the close of its first window, on average.
<b>if copied</b> is the rows that an engine would hold if it copied each row into every window.</p>
{6}<h2>What the peak is made of</h2>
<p><b>jemalloc</b> is the allocator's own count, which also covers buffers that are not state.</p>
{7}</body>
</html>
)",
                     escaped(profile.pipeline_file), style, cli::counted(profile.points.size(), "run"),
                     cli::counted(profile.shards, "shard"), notes, charts, html_table(summary_of(profile)),
                     html_table(parts_of(profile)));
}

}  // namespace weir::lab
