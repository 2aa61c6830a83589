#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "support/catch.hpp"
#include "support/program.hpp"

// Each folder of tests/cases has a pipeline.toml or a job.sql, its inputs, and one or both of:
//   expected.csv   its standard output, in any order inside a window; with an `op` column, the net rows
//   expected.json  its exit `status`, words that standard error `mentions`, counts of its report's `sources`,
//                  and whether a SQL job's output has `changes`, that is, an `op` column

namespace weir::test {
namespace {

using Cells = std::vector<std::string>;

std::vector<Cells> split_csv(const std::string& text) {
  std::vector<Cells> rows;
  Cells cells(1);
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && at > 0 && text[at - 1] == '"') cells.back() += '"';
    } else if (!is_quoted && text[at] == ',') {
      cells.emplace_back();
    } else if (!is_quoted && text[at] == '\n') {
      rows.push_back(std::exchange(cells, Cells(1)));
    } else if (is_quoted || text[at] != '\r') {
      cells.back() += text[at];
    }
  }
  return rows;
}

/// The header, and each row with the number of times that it stands at the end.
std::vector<std::string> net_rows(const std::vector<Cells>& rows) {
  const Cells& header = rows.at(0);
  const bool has_op = header.front() == "op";
  std::map<std::string, int> counts;
  for (Cells row : std::span(rows).subspan(1)) {
    REQUIRE(row.size() == header.size());
    for (std::size_t i = 0; i < row.size(); ++i) {
      // The nudge keeps a mean that ends in 5 from rounding either way.
      if (header[i].starts_with("avg") && !row[i].empty())
        row[i] = fmt::format("{:.6e}", std::stod(row[i]) * (1 + 1e-9));
    }
    int& count = counts[fmt::format("{}", fmt::join(row.begin() + (has_op ? 1 : 0), row.end(), "|"))];
    count += has_op && row.front() == "-" ? -1 : 1;
    CHECK(count >= 0);
  }
  std::vector<std::string> net{fmt::format("{}", fmt::join(header, "|"))};
  for (const auto& [row, count] : counts) {
    if (count != 0) net.push_back(fmt::format("{} x{}", row, count));
  }
  return net;
}

void check_output(const std::string& output, const std::string& expected, bool may_add_op) {
  const std::vector<Cells> rows = split_csv(output);
  std::vector<std::string> net = net_rows(rows);
  if (may_add_op && rows[0][0] == "op" && !expected.starts_with("op,")) net.front().erase(0, 3);
  CHECK(net == net_rows(split_csv(expected)));
  const auto end = static_cast<std::size_t>(std::ranges::find(rows[0], "windowEnd") - rows[0].begin());
  if (end == rows[0].size() || rows[0][0] == "op") return;
  CHECK(
      std::ranges::is_sorted(std::span(rows).subspan(1), {}, [end](const Cells& row) { return std::stoll(row[end]); }));
}

void check_ending(const Outcome& outcome, const std::string& report, const std::string& expected) {
  simdjson::dom::parser expected_parser;
  simdjson::dom::parser report_parser;
  const simdjson::dom::object wanted = expected_parser.parse(expected.empty() ? "{}" : expected);
  CHECK(outcome.status == (wanted["status"].is_int64() ? std::int64_t{wanted["status"]} : 0));
  if (wanted["mentions"].is_array()) {
    for (const std::string_view word : simdjson::dom::array(wanted["mentions"])) {
      CHECK(outcome.err.find(word) != std::string::npos);
    }
  }
  if (wanted["changes"].is_bool()) CHECK(outcome.out.starts_with("op,") == bool{wanted["changes"]});
  if (!wanted["sources"].is_object()) return;
  const simdjson::dom::element reported = report_parser.parse(report);
  for (const auto [source, counts] : simdjson::dom::object(wanted["sources"])) {
    for (const auto [name, count] : simdjson::dom::object(counts)) {
      CHECK(std::int64_t{reported["sources"][source][name]} == std::int64_t{count});
    }
  }
}

TEST_CASE("Every case gives its expected answer", "[threads]") {
  std::size_t cases = 0;
  for (const auto& folder : std::filesystem::directory_iterator("tests/cases")) {
    ++cases;
    for (const std::string shards : {"1", "3"}) {
      const Scratch scratch;
      std::filesystem::copy(folder, scratch.path(""), std::filesystem::copy_options::recursive);
      const bool is_sql = std::filesystem::exists(scratch.path("job.sql"));
      const Outcome outcome = run_weir({"run", scratch.path(is_sql ? "job.sql" : "pipeline.toml"), "--shards", shards,
                                        "--report", scratch.path("report.json")});
      CAPTURE(folder.path().filename(), shards, outcome.err);
      check_ending(outcome, scratch.read("report.json"), scratch.read("expected.json"));
      if (const std::string expected = scratch.read("expected.csv"); !expected.empty())
        check_output(outcome.out, expected, is_sql);
    }
  }
  CHECK(cases > 0);
}

}  // namespace
}  // namespace weir::test
