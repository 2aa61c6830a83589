#include "commands/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "console.hpp"
#include "endpoints.hpp"
#include "status/monitor.hpp"
#include "wording.hpp"

namespace weir::cli {
namespace {

using namespace std::chrono_literals;

bool may_show_progress(const PipelineSpec& spec) {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || !logs(LogLevel::info)) return false;
  if (terminal != nullptr && std::string_view(terminal) == "dumb") return false;
  // Results, or rows that someone types, would run into the bar.
  const auto is_typed = [](const SourceSpec& source) { return source.file.path == "-"; };
  return !(isatty(STDOUT_FILENO) == 1 && std::ranges::any_of(spec.outputs, is_standard_output)) &&
         !(isatty(STDIN_FILENO) == 1 && std::ranges::any_of(spec.sources, is_typed));
}

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string progress_line(const Stats& stats, double seconds) {
  constexpr std::size_t bar_width = 20;
  std::uint64_t rows = 0;
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_total = 0;
  bool has_total = true;
  for (const SourceStats& source : stats.sources) {
    rows += source.read;
    bytes_read += source.bytes_read;
    bytes_total += source.bytes_total.value_or(0);
    has_total = has_total && source.bytes_total;
  }
  const auto new_rows = static_cast<double>(rows - std::min(rows, stats.resumed_rows));
  std::string line = fmt::format("{} rows  {}/s  state {}", rounded_count(static_cast<double>(rows)),
                                 rounded_count(new_rows / seconds), format_size(stats.state.bytes));
  if (!has_total || bytes_total == 0) return fmt::format("{}  {:.0f} s", line, seconds);

  const double share = std::min(1.0, static_cast<double>(bytes_read) / static_cast<double>(bytes_total));
  if (share > 0 && new_rows > 0) {
    const double rows_left = static_cast<double>(rows) * (1 - share) / share;
    line += fmt::format("  {:.0f} s left", seconds * rows_left / new_rows);
  }
  const std::string done(static_cast<std::size_t>(share * bar_width), '#');
  return fmt::format("[{:-<{}}] {:3}%  {}", done, bar_width, static_cast<int>(share * 100), line);
}

}  // namespace

void run_with_progress(Engine& engine, const PipelineSpec& spec, Monitor* monitor) {
  const bool shows_progress = may_show_progress(spec);
  const auto start = std::chrono::steady_clock::now();
  while (!engine.wait_for(shows_progress ? 100ms : Monitor::sample_interval)) {
    if (monitor != nullptr) monitor->sample();
    if (!shows_progress) continue;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    // A line that wrapped could not be drawn over.
    show_status(progress_line(engine.stats(), elapsed.count()).substr(0, terminal_columns() - 1));
  }
  show_status("");
}

}  // namespace weir::cli
