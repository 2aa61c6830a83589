#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/program.hpp"

namespace {

/// The header, then the rows in sorted order.
std::vector<std::string> sorted_lines(std::istream&& text) {
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  if (!lines.empty()) std::sort(lines.begin() + 1, lines.end());
  return lines;
}

}  // namespace

TEST_CASE("every example writes its expected.csv") {
  const std::string shards = GENERATE("1", "3");
  int examples = 0;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator("examples")) {
    const std::filesystem::path& folder = entry.path();
    if (!exists(folder / "expected.csv")) continue;
    std::string command = "weir run pipeline.toml --shards " + shards;
    if (exists(folder / "second.toml")) command += " | weir run second.toml --shards " + shards;
    const weir::test::Outcome outcome = weir::test::run_shell(command, folder.string());
    CAPTURE(folder, command, outcome.err);
    CHECK(outcome.status == 0);
    CHECK(sorted_lines(std::istringstream(outcome.out)) == sorted_lines(std::ifstream(folder / "expected.csv")));
    ++examples;
  }
  CHECK(examples >= 7);
}
