#include <fmt/format.h>

#include <array>

#include "run_summary.hpp"
#include "wording.hpp"

namespace weir::cli {
namespace {

std::string members(const SourceStats& source) {
  return fmt::format(R"("read": {}, "accepted": {}, "late": {}, "duplicate": {}, "rejected": {}, "lag_needed_ms": {})",
                     source.read, source.accepted, source.late, source.duplicate, source.rejected,
                     std::chrono::ceil<std::chrono::milliseconds>(source.lag_needed).count());
}

std::string members(const TableStats& table) {
  return fmt::format(R"("read": {}, "rejected": {}, "keys": {})", table.read, table.rejected, table.rows);
}

std::string members(const JoinStats& join) {
  return fmt::format(R"("matched": {}, "unmatched": {})", join.matched, join.unmatched);
}

std::string members(const OutputStats& output) { return fmt::format(R"("rows": {})", output.rows); }

template <typename Item>
std::string by_name(const std::vector<Item>& items) {
  std::vector<std::string> lines;
  for (const Item& item : items)
    lines.push_back(fmt::format("\n    {}: {{{}}}", json_string(item.name), members(item)));
  return fmt::format("{{{}{}}}", fmt::join(lines, ","), lines.empty() ? "" : "\n  ");
}

}  // namespace

std::string report_of(const Outcome& outcome) {
  constexpr std::array<std::string_view, 4> endings{"done", "stopped", "output_closed", "failed"};
  const Stats& stats = outcome.stats;
  return fmt::format(R"({{
  "version": 1,
  "status": "{}",
  "error": {},
  "sources": {},
  "tables": {},
  "joins": {},
  "outputs": {},
  "state": {{"peak_rows": {}, "peak_bytes": {}}},
  "windows_closed": {},
  "shards": {},
  "resumed_rows": {},
  "seconds": {:.6f}
}}
)",
                     endings[static_cast<std::size_t>(outcome.ending)],
                     outcome.ending == Ending::failed ? json_string(outcome.error_message) : "null",
                     by_name(stats.sources), by_name(stats.tables), by_name(stats.joins), by_name(stats.outputs),
                     stats.state.peak_rows, stats.state.peak_bytes, stats.windows_closed, stats.shards,
                     stats.resumed_rows, outcome.seconds);
}

}  // namespace weir::cli
