#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <numbers>

#include "random/drive.hpp"

namespace weir::reference {
namespace {

using Lines = std::vector<std::string>;

/// Float sums may differ by rounding. The odd shift keeps tidy values off the edge between two roundings, and zero
/// away from the noise around it.
std::string rounded(const std::string& cell) {
  std::array<char, 40> text{};
  const double shifted = std::stod(cell) + (std::numbers::pi / 100);
  return {text.data(), std::to_chars(text.begin(), text.end(), shifted, std::chars_format::general, 7).ptr};
}

/// `columns` may begin with `op`, which the cells lack.
std::string line_of(const Cells& cells, const std::vector<Field>& columns) {
  std::string line;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const bool is_float = columns.at(i + columns.size() - cells.size()).type.type == Type::floating;
    line += (is_float && !cells[i].empty() ? "~" + rounded(cells[i]) : cells[i]) + "|";
  }
  return line;
}

Lines lines_of(const std::vector<Data>& rows, const std::vector<Field>& columns) {
  Lines lines;
  for (const Data& row : rows) {
    Cells cells;
    for (const Datum& value : row) cells.push_back(value.print());
    lines.push_back(line_of(cells, columns));
  }
  return lines;
}

std::string listed(const std::string& title, const Lines& lines) {
  std::string text;
  for (std::size_t i = 0; i < std::min<std::size_t>(lines.size(), 8); ++i) text += "  " + title + lines[i] + "\n";
  return text;
}

/// In any order.
std::string compare_lines(const std::string& what, Lines wanted, Lines got) {
  std::ranges::sort(wanted);
  std::ranges::sort(got);
  if (wanted == got) return {};
  Lines missing;
  Lines extra;
  std::ranges::set_difference(wanted, got, std::back_inserter(missing));
  std::ranges::set_difference(got, wanted, std::back_inserter(extra));
  return what + ": wanted " + std::to_string(wanted.size()) + ", got " + std::to_string(got.size()) + "\n" +
         listed("missing ", missing) + listed("extra   ", extra);
}

std::string compare_counts(const std::string& what, std::uint64_t wanted, std::uint64_t got) {
  return wanted == got ? "" : what + ": wanted " + std::to_string(wanted) + ", got " + std::to_string(got) + "\n";
}

/// Adds up the `+` and `-` rows. Returns the first row that was taken back without having been written, if any.
std::optional<Cells> add_up(std::vector<Cells>& rows) {
  std::map<Cells, std::size_t> standing;
  for (const Cells& row : rows) {
    std::size_t& count = standing[Cells(row.begin() + 1, row.end())];
    if (row.front() != "+" && (row.front() != "-" || count == 0)) return row;
    count = row.front() == "+" ? count + 1 : count - 1;
  }
  rows.clear();
  for (const auto& [row, count] : standing) rows.insert(rows.end(), count, row);
  return std::nullopt;
}

std::string compare_output(const std::string& name, const std::vector<std::vector<Data>>& runs, Written written,
                           bool corrects, bool is_in_order) {
  if (const auto stray = corrects ? add_up(written.rows) : std::nullopt) {
    return name + ": took back what it had not written: " + line_of(*stray, written.columns) + "\n";
  }
  Lines got;
  for (const Cells& row : written.rows) got.push_back(line_of(row, written.columns));
  Lines wanted;
  for (const std::vector<Data>& run : runs)
    std::ranges::move(lines_of(run, written.columns), std::back_inserter(wanted));
  if (std::string found = compare_lines(name + " rows", wanted, got); !found.empty() || !is_in_order) return found;

  std::ptrdiff_t from = 0;
  for (const std::vector<Data>& run : runs) {
    const std::ptrdiff_t to = from + std::ssize(run);
    std::string found = compare_lines(name + " window order", Lines(wanted.begin() + from, wanted.begin() + to),
                                      Lines(got.begin() + from, got.begin() + to));
    if (!found.empty()) return found;
    from = to;
  }
  return {};
}

std::string compare_source(const Input& source, const Verdicts& verdicts, const SourceStats& stats) {
  return compare_counts(source.name + " read", source.rows.size(), stats.read) +
         compare_counts(source.name + " accepted", verdicts.accepted.size(), stats.accepted) +
         compare_counts(source.name + " late", verdicts.late.size(), stats.late) +
         compare_counts(source.name + " duplicate", verdicts.duplicate, stats.duplicate) +
         compare_counts(source.name + " rejected", verdicts.rejected, stats.rejected);
}

std::string compare_closes(const std::vector<Range>& windows, const std::vector<WindowBounds>& closes) {
  Lines wanted;
  Lines got;
  for (const auto& [start, end] : windows) wanted.push_back(std::to_string(start) + " to " + std::to_string(end));
  for (const auto& [start, end] : closes) got.push_back(std::to_string(start) + " to " + std::to_string(end));
  const std::string found = compare_lines("closed windows", wanted, got);
  return found.empty() && wanted != got ? "windows closed out of order\n" : found;
}

}  // namespace

std::string difference(const Scenario& scenario, const Answer& answer, const Outcome& outcome) {
  std::string found;
  for (std::size_t i = 0; i < scenario.sources; ++i) {
    const Input& source = scenario.inputs[i];
    found += compare_source(source, answer.sources[i], outcome.stats.sources.at(scenario.declared(i)));
    found += compare_lines(source.name + " late rows", answer.sources[i].late, outcome.late[i]);
    found += compare_counts(source.name + " rejected rows", answer.sources[i].rejected, outcome.rejected[i]);
  }
  for (std::size_t i = 0; i < scenario.outputs.size(); ++i) {
    const OutputStats& stats = outcome.stats.outputs.at(i);
    found += compare_output(stats.name, answer.outputs[i], outcome.outputs[i], scenario.grace.has_value(),
                            !scenario.grace && outcome.way != Way::partitions_shared);
    found += compare_counts(stats.name + " counter", outcome.outputs[i].rows.size(), stats.rows);
  }
  // Under grace, whether a window held a row when it closed depends on how the sources interleave.
  if (!scenario.grace && outcome.way != Way::partitions_shared)
    found += compare_closes(answer.windows, outcome.windows);
  if (!scenario.grace && answer.closed_early && outcome.closed_early) {
    found += compare_counts("windows closed before the finish", *answer.closed_early, *outcome.closed_early);
  }
  if (answer.matches && !is_partitioned(outcome.way)) {
    found += compare_counts("matched", answer.matches->matched, outcome.stats.joins.at(0).matched);
    found += compare_counts("unmatched", answer.matches->unmatched, outcome.stats.joins.at(0).unmatched);
  }
  return found;
}

}  // namespace weir::reference
